// Which `delta.*` properties a user may set or remove.
import { UnsupportedFeatureError } from "../../errors.js";
import { asksForEncryption, type Properties } from "../../table/properties.js";
import { findRule, isDeltaKey } from "./property-rules.js";
import { CHECK_PREFIX } from "./settings.js";

const FEATURE_PREFIX = /^delta\.feature\./i;

/** Those that a table may be given before it uses them. */
const OFFERED_FEATURES = [
  "allowColumnDefaults",
  "appendOnly",
  "changeDataFeed",
  "checkConstraints",
  "columnMapping",
  "deletionVectors",
  "domainMetadata",
  "generatedColumns",
  "identityColumns",
  "inCommitTimestamp",
  "invariants",
  "rowTracking",
  "timestampNtz",
  "typeWidening",
  "v2Checkpoint",
];

/** Without them, the table's files would be misread, or its commits would pass by those who must see them. */
const INDISPENSABLE =
  /^delta\.(columnMapping\.|rowTracking\.|inCommitTimestampEnablement|requireCheckpointProtection|coordinatedCommits\.|managedCommit\.|redirect)/;

function unsupported(key: string, value: string): UnsupportedFeatureError {
  return new UnsupportedFeatureError(`The table property ${key} = "${value}" is not supported`);
}

function featureOf(key: string, value: string): string {
  const name = key.replace(FEATURE_PREFIX, "").toLowerCase();
  const feature = OFFERED_FEATURES.find((offered) => offered.toLowerCase() === name);
  if (feature === undefined || !/^(supported|enabled)$/i.test(value)) throw unsupported(key, value);
  return feature;
}

function checkSettable(key: string, value: string): void {
  const rule = findRule(key)?.rule;
  const alone = new Map([[key, value]]);
  // What we refuse may be turned off.
  if (rule?.kind === "refused" && !INDISPENSABLE.test(key) && !rule.isInForce(alone, key)) return;
  // Open-source Spark takes no other level, and no other spelling of this one.
  if (!rule?.validate || (key === "delta.isolationLevel" && value !== "Serializable"))
    throw unsupported(key, value);
  rule.validate(alone, key);
}

/**
 * Checks what is set, or removed with null. `delta.feature.*` is not stored, but asks for a feature.
 * As in Spark, a key may be given in any case, and is stored in the one that engines look for.
 */
export function readPropertyChanges(
  given: ReadonlyMap<string, string | null>,
  stored: Properties = new Map(),
): { changes: Map<string, string | null>; features: string[] } {
  const changes = new Map<string, string | null>();
  const features: string[] = [];
  for (const [spelled, value] of given) {
    if (value !== null && asksForEncryption(spelled))
      throw new UnsupportedFeatureError(
        `Delta has no encryption, so ${spelled} would leave its files in the clear`,
      );
    if (!isDeltaKey(spelled)) {
      changes.set(spelled, value);
      continue;
    }
    const key = CHECK_PREFIX.test(spelled) ? spelled.toLowerCase() : (findRule(spelled)?.key ?? spelled);
    const isFeature = FEATURE_PREFIX.test(key);
    if (value !== null && isFeature) {
      features.push(featureOf(key, value));
      continue;
    }
    if (value === null && spelled !== key && stored.has(spelled)) {
      changes.set(spelled, null);
      continue;
    }
    if (value !== null) checkSettable(key, value);
    else if (INDISPENSABLE.test(key) || isFeature)
      throw new UnsupportedFeatureError(`Removing the table property ${key} is not supported`);
    for (const other of stored.keys())
      if (other.toLowerCase() === key.toLowerCase()) changes.set(other, null);
    changes.set(key, value);
  }
  return { changes, features };
}
