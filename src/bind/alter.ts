// Binds the steps of an ALTER TABLE to one snapshot.
import { isDeepStrictEqual } from "node:util";
import { checkCommitProperties } from "../commit/commit-properties.js";
import type { Session } from "../duckdb/session.js";
import { invalidOption, invalidSchema, UnsupportedFeatureError } from "../errors.js";
import { checkNames, namesOf } from "../sql/ddl.js";
import { checkPartitioning, parseSortField, partitionField } from "../sql/partition-by.js";
import type { AlterStep, Clause } from "../sql/tree.js";
import { indexableNames } from "../table/index-key.js";
import { type PartitionField, partitionName, partitionText } from "../table/partitioning.js";
import { isRenamed, isRetyped, pairFields, type Revision, withChanges } from "../table/revision.js";
import {
  childrenOf,
  dottedName,
  type Field,
  findNamed,
  foldName,
  isPrimitive,
  repeatedName,
  requireNamed,
  type Schema,
  withChildren,
} from "../table/schema.js";
import type { Snapshot } from "../table/snapshot.js";
import { settleDefault } from "./defaults.js";
import { checkTest, ruledColumns, tested } from "./row-rules.js";

type ColumnStep = Extract<AlterStep, { path: unknown }>;

/** Rebuilds a schema with other fields in the place of those that lie side by side under `parents`. */
async function withSiblings(
  fields: Schema,
  [name, ...parents]: readonly string[],
  change: (siblings: Schema, owner: Field | undefined) => Promise<Schema>,
  owner?: Field,
): Promise<Schema> {
  if (name === undefined) return change(fields, owner);
  const parent = requireNamed(fields, name, owner ? `"${owner.name}"` : "The table");
  const children = await withSiblings(childrenOf(parent.type), parents, change, parent);
  return fields.map((field) => (field === parent ? withChildren(field, children) : field));
}

function retyped(field: Field, { type, textLength }: Field): Field {
  if (!isPrimitive(field.type) || !isPrimitive(type))
    throw invalidSchema(`Only a primitive type can be widened; name the field within "${field.name}"`);
  if (field.storedAs)
    throw new UnsupportedFeatureError(
      `Changing the type of the ${field.storedAs} column "${field.name}" is not supported`,
    );
  const old = field.textLength;
  if (old?.isPadded || (textLength && (textLength.isPadded || textLength.limit < (old?.limit ?? Infinity))))
    throw invalidSchema(`Only a VARCHAR's length can change, and only upwards: "${field.name}"`);
  return { ...field, type, textLength };
}

/** A nested field's new name may repeat the way to it. */
function renamed(siblings: Schema, field: Field, given: string, parents: readonly string[]): Schema {
  const prefix = parents.map((parent) => `${parent}.`).join("");
  const name = foldName(given).startsWith(foldName(prefix)) ? given.slice(prefix.length) : given;
  if ((findNamed(siblings, name) ?? field) !== field)
    throw invalidSchema(
      `Cannot rename "${field.name}" to "${name}": there is such a column already. Rename that one first`,
    );
  return siblings.with(siblings.indexOf(field), { ...field, name });
}

/** The fields that take the place of the one that the step names. */
async function replacement(
  session: Session,
  field: Field,
  step: Exclude<ColumnStep, { kind: "add" | "rename" }>,
): Promise<Field[]> {
  switch (step.kind) {
    case "drop":
      return [];
    case "retype":
      return [retyped(field, step.field)];
    case "annotate":
      return [{ ...field, ...step.change }];
    case "default":
      if (field.generatedAs !== undefined || field.identity)
        throw invalidSchema(`"${field.name}" is a generated or an identity column, and takes no default`);
      return [await settleDefault(session, { ...field, ...step.given })];
  }
}

function afterStep(session: Session, schema: Schema, step: ColumnStep): Promise<Schema> {
  const names = namesOf(schema, step.path);
  const name = names.at(-1) ?? "";
  return withSiblings(schema, names.slice(0, -1), async (siblings, owner) => {
    const isOptional = "isOptional" in step && step.isOptional;
    const exists = findNamed(siblings, name) !== undefined;
    if (owner && owner.type.kind !== "struct" && step.kind !== "retype")
      throw invalidSchema(`"${owner.name}" is no struct, so it has no field "${name}" to change`);
    if (step.kind === "add") {
      if (exists && !isOptional) throw invalidSchema(`There is a column "${names.join(".")}" already`);
      return exists ? siblings : [...siblings, await settleDefault(session, step.field)];
    }
    if (!exists && isOptional) return siblings;
    const field = requireNamed(siblings, name, owner ? `"${owner.name}"` : "The table");
    if (step.kind === "drop" && siblings.length === 1)
      throw invalidSchema(`Cannot drop "${names.join(".")}", which is the only column or field there`);
    if (step.kind === "rename") return renamed(siblings, field, step.name, names.slice(0, -1));
    return siblings.toSpliced(siblings.indexOf(field), 1, ...(await replacement(session, field, step)));
  });
}

/** A rule names its columns in text that we do not rewrite, and its value depends on their types. */
function refuseChangesUnderRules(snapshot: Snapshot, schema: Schema): void {
  const changes = pairFields(snapshot.schema, schema).filter(
    (change) => !change.after || isRenamed(change) || isRetyped(change),
  );
  if (changes.length === 0) return;
  const leaves = changes.filter((change) => !isRetyped(change)).map(({ before }) => before);
  const ruled = ruledColumns({
    ...snapshot,
    // A generated column may itself be renamed or dropped, unless a constraint reads it.
    schema: snapshot.schema.map((column) =>
      leaves.includes(column) ? { ...column, generatedAs: undefined } : column,
    ),
  });
  const used = changes.find(({ path }) => [...ruled].some(({ id }) => id === path[0]?.id));
  if (used)
    throw invalidSchema(
      `Cannot change "${dottedName(used.path)}", since a constraint or a generated column uses it`,
    );
}

/** The key's own columns are refused by the format, in its words. */
function refuseDroppedIndexColumn({ indexKey, key }: Snapshot, schema: Schema): void {
  const dropped = indexKey.find(
    ({ id, name }) => !key.includes(name) && !schema.some((own) => own.id === id),
  );
  if (dropped)
    throw invalidSchema(`Cannot drop "${dropped.name}", by which the table is indexed. Change indexBy too`);
}

function repartitioned(
  schema: Schema,
  before: readonly PartitionField[],
  { drop, add, name }: Extract<AlterStep, { kind: "partitioning" }>,
): PartitionField[] {
  const texts = before.map(partitionText);
  const named = before.find((field) => foldName(field.name ?? partitionName(field)) === foldName(drop ?? ""));
  const dropped = drop === undefined ? undefined : partitionText(named ?? partitionField(schema, drop));
  if (dropped !== undefined && !texts.includes(dropped))
    throw invalidSchema(
      `The table is not partitioned by ${dropped}${texts.length > 0 ? `, but by ${texts.join(", ")}` : ""}`,
    );
  const kept = before.filter((field) => partitionText(field) !== dropped);
  if (add === undefined) return kept;
  const taken = [...schema, ...kept.map((field) => ({ name: field.name ?? partitionName(field) }))];
  if (name !== undefined && foldName(name) !== foldName(add) && findNamed(taken, name))
    throw invalidSchema(`A column or a partition field is named "${name}" already`);
  return checkPartitioning([...kept, { ...partitionField(schema, add), name }]);
}

/** Returns nothing if the table is as the steps would leave it. */
export async function bindAlteration(
  session: Session,
  steps: readonly AlterStep[],
  snapshot: Snapshot,
  seed: string,
): Promise<Revision | undefined> {
  let { schema } = snapshot;
  let rest: Pick<Revision, "key" | "indexBy" | "ref" | "partitioning" | "sortBy"> = {};
  const [properties, checks] = [new Map<string, string | null>(), new Map<string, string | null>()];
  for (const step of steps) {
    if ("path" in step) {
      schema = await afterStep(session, schema, step);
    } else if ("names" in step && step.kind === "index") {
      rest = { ...rest, indexBy: indexableNames(schema, step.names) };
    } else if ("names" in step) {
      const twice = repeatedName(step.names);
      if (twice !== undefined) throw invalidSchema(`The key names "${twice}" twice`);
      rest = { ...rest, key: step.names.map((name) => requireNamed(schema, name, "The table").name) };
    } else if (step.kind === "ref") {
      if (rest.ref)
        throw new UnsupportedFeatureError("Changing two branches or tags at once is not supported");
      if (step.change.name === "") throw invalidOption("A branch or a tag needs a name");
      rest = { ...rest, ref: step.change };
    } else if (step.kind === "partitioning") {
      rest = {
        ...rest,
        partitioning: repartitioned(schema, rest.partitioning ?? snapshot.partitioning, step),
      };
    } else if (step.kind === "order") {
      rest = { ...rest, sortBy: step.fields.map((text) => parseSortField(schema, text)) };
    } else if (step.kind === "property") {
      properties.set(step.name, step.value);
    } else if (snapshot.checks.some(({ name }) => foldName(name) === step.name) === (step.value === null)) {
      checks.set(step.name, step.value);
    } else if (!step.isOptional) {
      throw invalidSchema(`There is ${step.value === null ? "no" : "already a"} constraint "${step.name}"`);
    }
  }
  checkNames(schema);
  checkCommitProperties(withChanges(new Map(), properties));
  refuseChangesUnderRules(snapshot, schema);
  if (!rest.indexBy && !rest.key) refuseDroppedIndexColumn(snapshot, schema);
  const changesSchema = !isDeepStrictEqual(schema, snapshot.schema);
  // Delta takes a key in any case, so the format decides whether one in another case is removed.
  const storedKeys = new Set([...snapshot.properties.keys()].map(foldName));
  const changesProperties = [...properties].some(([key, value]) =>
    value === null ? storedKeys.has(foldName(key)) : value !== snapshot.properties.get(key),
  );
  if (!changesSchema && !changesProperties && checks.size === 0 && Object.keys(rest).length === 0)
    return undefined;
  return { ...rest, seed, schema: changesSchema ? schema : undefined, properties, checks };
}

/** A clause that takes no row, but fails on one that breaks a new constraint. So a lost race checks the winner's rows too. */
export function clausesForNewChecks(before: Snapshot, after: Snapshot): Clause[] {
  const tests = after.checks
    .filter((check) => !before.checks.some(({ expression }) => expression === check.expression))
    .map((check) => checkTest(after.schema, check));
  if (tests.length === 0) return [];
  return [
    {
      kind: "notMatchedBySource",
      condition: tested("false", tests),
      isGenerated: true,
      action: { kind: "delete" },
    },
  ];
}
