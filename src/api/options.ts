// The options of every call. The library checks its arguments against them, and the command line reads its flags by them.
// JavaScript callers have no compiler, and an option that is silently ignored can cost rows.
import * as v from "valibot";
import { isPlainObject } from "../duckdb/js-values.js";
import { invalidOption } from "../errors.js";
import type { Kms } from "../kms/options.js";
import { FILE_FORMATS } from "../sources/read-options.js";
import { encodingNamed } from "../sources/text/decoders.js";
import { durationMsOf } from "../util/durations.js";
import { bytesOf, isSize } from "../util/sizes.js";
import { suggestion } from "../util/suggestion.js";
import {
  anything,
  appId,
  callback,
  count,
  countFromZero,
  device,
  duration,
  flag,
  mode,
  names,
  object,
  oneOf,
  params,
  recordOf,
  required,
  type Rule,
  rule,
  type Rules,
  share,
  signal,
  size,
  spelling,
  sqlText,
  text,
  textOrTexts,
  textRule,
  texts,
  textsByName,
} from "./option-rules.js";

const txnVersion = v.union([countFromZero.schema, v.pipe(v.bigint(), v.minValue(0n), v.ltValue(2n ** 63n))]);
const txn = rule(
  "{ appId, version }: a name, and a whole number from 0",
  v.object({ appId: appId.schema, version: txnVersion }),
);
const version = required(rule("a version", v.any()));
const sizeAboveZero = textRule(
  'a size above zero, such as "16MB"',
  (value) => isSize(value) && bytesOf(value) > 0,
);
const mark = textRule('one punctuation mark, or "" for none', (value) => /^[!-/:-@[-`{-~]?$/.test(value));

const maintenance = { signal, dryRun: flag };
const tasks = {
  executor: textRule('"local", or a Spark Connect address such as "sc://host:15002"', (value) =>
    /^(local$|sc:\/\/)/.test(value),
  ),
  onProgress: callback,
};
const dialect = oneOf("duckdb", "spark");
const kms = rule(
  '"aws", { wrapKey, unwrapKey }, or { module } with the path of a module that exports those',
  v.union([
    v.literal("aws"),
    v.custom<Kms>((value) => v.is(v.object({ wrapKey: v.function(), unwrapKey: v.function() }), value)),
    v.strictObject({ module: v.string() }),
  ]),
);
const settings = { dialect, catalogs: object, s3: object, azure: object, gcs: object, kms };
const endpoint = textRule(
  'a URL such as "http://localhost:9000"',
  (value) => /^https?:\/\/[^@?]+$/i.test(value) && URL.canParse(value),
);
const tableFormat = oneOf("iceberg", "delta");
const opening = { allowMoved: flag, format: tableFormat };
const newTable = {
  schema: text,
  from: anything,
  partitionBy: texts,
  formatVersion: count,
  properties: textsByName,
  changeFeed: flag,
  clusterBy: texts,
  indexBy: texts,
  ifNotExists: flag,
  replace: flag,
  dialect,
  onProgress: callback,
  signal,
};
const query = { dialect, catalog: text, params, tables: object, signal };
const alter = { dialect, signal, branch: text, onConflict: oneOf("repair", "fail"), dryRun: flag };
const script = {
  ...query,
  ...tasks,
  branch: alter.branch,
  onConflict: alter.onConflict,
  device,
  mode,
  evolveSchema: flag,
  maxDeleted: countFromZero,
  allowEmpty: flag,
  dynamicPartitions: flag,
};
const write = { ...script, dryRun: flag, txn };
const stream = {
  key: names,
  deleteWhen: sqlText,
  params,
  dialect,
  partial: flag,
  guard: text,
  softDelete: text,
  exclude: texts,
  evolveSchema: flag,
  mode,
  device,
  eventFormat: oneOf("rows", "debezium"),
  envelopeColumns: textsByName,
  unavailableValue: textRule(
    'some text, or bytes as in "hex:ff00"',
    (value) => value !== "" && (!value.startsWith("hex:") || /^hex:([\da-fA-F]{2})+$/.test(value)),
  ),
  toastedNulls: oneOf("refuse", "keep", "store"),
  epochUnits: rule('an object whose values are "ms", "us" or "ns"', recordOf(v.picklist(["ms", "us", "ns"]))),
  truncateNanos: flag,
  ...spelling,
  appId,
  offset: text,
  partition: text,
  topic: rule("a field's name, or false", v.union([v.string(), v.literal(false)])),
  batchSize: count,
  batchBytes: sizeAboveZero,
  batchTime: textRule(
    'a duration such as "1s", below 24 days',
    (value) => (durationMsOf(value) ?? Infinity) < 2 ** 31,
  ),
  deadLetter: text,
  maxRejectedShare: share,
  fromDeadLetters: flag,
  maxMetadataSize: sizeAboveZero,
  compact: flag,
  retain: duration,
  retainVersions: count,
  signal,
  onBatch: callback,
  onWarning: callback,
};

const mirrorMode = oneOf("upsert", "append", "soft-delete");
const patterns = rule("an array of one or more patterns", names.schema);
const mirrorJob = {
  source: text,
  password: text,
  tables: patterns,
  topics: patterns,
  except: texts,
  into: text,
  format: tableFormat,
  catalog: text,
  name: textRule("up to 55 small letters, digits and underscores", (value) => /^[a-z\d_]{1,55}$/.test(value)),
  mode: mirrorMode,
  key: names,
  keyless: oneOf("refuse", "append"),
  perTable: object,
  eventFormat: stream.eventFormat,
  toastedNulls: stream.toastedNulls,
  schemaRegistry: text,
  deadLetter: text,
  batchTime: stream.batchTime,
  retain: duration,
  slotWarning: sizeAboveZero,
  metrics: text,
};

export const OPTION_RULES = {
  connect: {
    ...settings,
    config: text,
    cacheSize: size,
    keyIndexSize: size,
    gpuMemory: size,
    memoryLimit: size,
    threads: count,
    tempDir: text,
    ...opening,
  },
  openTable: opening,
  "a config": { ...settings, mirrors: object },
  "a catalog": {
    type: oneOf("iceberg", "unity"),
    uri: text,
    warehouse: text,
    token: text,
    clientId: text,
    clientSecret: text,
    tokenUri: text,
    scope: text,
    signingName: text,
    signingRegion: text,
    headers: textsByName,
    catalogName: text,
    password: text,
  },
  s3: {
    endpoint,
    region: text,
    pathStyle: flag,
    credentials: rule(
      "{ accessKeyId, secretAccessKey }, or a function that gives them",
      v.union([v.function(), v.object({ accessKeyId: v.string(), secretAccessKey: v.string() })]),
    ),
    kmsKeyId: text,
    requesterPays: flag,
    accessPoints: textsByName,
  },
  azure: {
    account: text,
    accountKey: text,
    sasToken: text,
    connectionString: text,
    credential: rule("a credential of @azure/identity", v.looseObject({ getToken: v.function() })),
    endpoint,
  },
  gcs: {
    endpoint,
    token: rule("a string, or a function that gives one", v.union([v.string(), v.function()])),
    userProject: text,
    kmsKeyName: text,
  },
  createTable: { format: required(tableFormat), ...newTable },
  "a catalog's createTable": { format: tableFormat, location: text, ...newTable },
  "a file source": {
    path: required(text),
    format: oneOf(...FILE_FORMATS),
    delimiter: textRule('a separator such as ";"', (value) => /^[^"\r\n\0]+$/.test(value)),
    quote: mark,
    escape: mark,
    header: flag,
    columns: names,
    nullText: rule("a string, or an array of strings", textOrTexts),
    skipLines: countFromZero,
    encoding: textRule('an encoding such as "windows-1252"', (value) => encodingNamed(value) !== undefined),
    ...spelling,
  },
  query: { ...query, device },
  scan: { ...query, where: sqlText, columns: names, version: anything, branch: text },
  changes: {
    from: version,
    to: anything,
    key: names,
    columns: names,
    branch: text,
    follow: flag,
    pollInterval: textRule('a duration such as "1s", above zero', (value) => (durationMsOf(value) ?? 0) > 0),
    onCommit: callback,
    signal,
  },
  describe: { version: anything, branch: text },
  verify: { version: anything, branch: text, signal, onProgress: callback },
  history: { limit: count, branch: text },
  compact: {
    ...maintenance,
    ...tasks,
    targetFileSize: size,
    deletedShare: share,
    purge: flag,
    index: flag,
    sortBy: names,
    zorderBy: names,
    where: sqlText,
    dialect,
    branch: text,
  },
  vacuum: { ...maintenance, retain: duration, retainVersions: count, orphanGrace: duration },
  restore: { ...maintenance, version, branch: text },
  erase: {
    ...query,
    ...tasks,
    where: required(sqlText),
    maxDeleted: countFromZero,
    orphanGrace: duration,
    dryRun: flag,
  },
  dropTable: { purge: flag, ifExists: flag },
  script: { ...script, onStep: callback },
  "a write": write,
  upsert: {
    ...write,
    key: names,
    orderBy: texts,
    guard: text,
    softDelete: text,
    deleteWhen: sqlText,
    partial: flag,
    skipUnchanged: rule(
      "true, false or { ignore: column names }",
      v.union([v.boolean(), v.strictObject({ ignore: texts.schema })]),
    ),
    deleteMissing: rule("true, false or a condition", v.union([v.boolean(), sqlText.schema])),
    exclude: texts,
  },
  upsertStream: stream,
  "a mirror's job": mirrorJob,
  "a mirror's table": {
    key: names,
    columns: names,
    exclude: texts,
    asText: texts,
    schema: text,
    partitionBy: texts,
    properties: textsByName,
    mode: mirrorMode,
    into: text,
  },
  mirror: {
    ...mirrorJob,
    job: text,
    once: flag,
    check: flag,
    verify: flag,
    drop: flag,
    recopy: patterns,
    skipExpired: flag,
    signal,
    onStatus: callback,
    onWarning: callback,
  },
  overwrite: { ...write, where: sqlText },
  alter,
  "an alteration": {
    addColumns: rule("a string or an array of strings", textOrTexts),
    renameColumns: textsByName,
    dropColumns: texts,
    widenColumns: textsByName,
    setProperties: textsByName,
    unsetProperties: texts,
    indexBy: texts,
    formatVersion: count,
    addPartitionFields: texts,
    dropPartitionFields: texts,
    sortBy: texts,
    createTag: text,
    tagVersion: anything,
    dropTag: text,
    createBranch: text,
    dropBranch: text,
    fastForwardTo: text,
  },
  update: { ...write, set: required(object), where: sqlText },
  delete: { ...write, where: required(sqlText) },
} satisfies Record<string, Rules>;

export type Call = keyof typeof OPTION_RULES;

type ValuesOf<R> = {
  [Name in keyof R]: R[Name] extends Rule<infer T>
    ? T | (R[Name] extends { required: true } ? never : undefined)
    : never;
};

/** What the rules of a call accept. The command line passes it on, so the compiler holds it to the public types. */
export type OptionsOf<C extends Call> = ValuesOf<(typeof OPTION_RULES)[C]>;

export function optionNames(call: Call): string[] {
  return Object.keys(OPTION_RULES[call]);
}

export function checkOptions(call: Call, options: unknown): void {
  const rules: Rules = OPTION_RULES[call];
  if (!isPlainObject(options)) throw invalidOption(`The options of ${call} must be an object`);
  const unknown = Object.keys(options).find((name) => !Object.hasOwn(rules, name));
  if (unknown !== undefined) {
    const known = optionNames(call);
    throw invalidOption(
      `"${unknown}" is not an option of ${call}.${suggestion(unknown, known)} It takes: ${known.join(", ")}`,
    );
  }
  if ((call === "update" || call === "overwrite") && "where" in options && options.where === undefined) {
    throw invalidOption(`The option "where" of ${call} is undefined. To ${call} every row, leave it out`);
  }
  for (const [name, { expected, schema, required: isRequired }] of Object.entries(rules)) {
    const value = options[name];
    if (value === undefined ? isRequired : !v.is(schema, value))
      throw invalidOption(`The option "${name}" of ${call} must be ${expected}`);
  }
}
