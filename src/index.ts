export type { Catalog } from "./api/catalog.js";
export { connect, type Lake } from "./api/lake.js";
export type { MergeBuilder } from "./api/merge-builder.js";
export type { Table } from "./api/table.js";
export type {
  CatalogTableOptions,
  ConnectOptions,
  CreateTableOptions,
  OpenTableOptions,
} from "./api/types/opening.js";
export type {
  Change,
  ChangesOptions,
  DescribeOptions,
  HistoryOptions,
  QueryOptions,
  ScanOptions,
  VerifyOptions,
} from "./api/types/reading.js";
export type { ArrowBatch, FileSource, Row, Source, SqlText, Version } from "./api/types/values.js";
export type {
  AlterOptions,
  Alteration,
  Assignments,
  DeleteOptions,
  EraseOptions,
  OverwriteOptions,
  RestoreOptions,
  ScriptOptions,
  ScriptStep,
  StagedWrite,
  StreamOptions,
  UpdateOptions,
  UpsertOptions,
  WriteOptions,
} from "./api/types/writing.js";
export type { WorkDone } from "./duckdb/meter.js";
export type { CommitMark } from "./changes/feed.js";
export {
  CommitUnknownError,
  ConflictError,
  CorruptTableError,
  InvalidInputError,
  LakemergeError,
  StorageError,
  UnsupportedFeatureError,
} from "./errors.js";
export type { Phase, Progress } from "./tasks/progress.js";
export type { CatalogOptions } from "./catalogs/catalog.js";
export type { Kms, KmsOption } from "./kms/options.js";
export type {
  CompactOptions,
  CompactResult,
  DropOptions,
  DropResult,
  EraseResult,
  Leftover,
  RestoreResult,
  TableDescription,
  VacuumOptions,
  VacuumResult,
  VerifyProblem,
  VerifyResult,
} from "./maintenance/types.js";
export type {
  MirrorChecksum,
  MirrorJob,
  MirrorMode,
  MirrorOptions,
  MirrorResult,
  MirrorStatus,
  MirrorTableOptions,
  MirrorTableStatus,
  MirrorWarning,
} from "./mirror/types.js";
export type { PreviewRow, WriteResult } from "./write/result.js";
export { sql, type Sql } from "./sql/sql.js";
export type { Dialect } from "./sql/tokens.js";
export type { AzureCredential, AzureOptions } from "./storage/azure/options.js";
export type { GcsOptions } from "./storage/gcs/options.js";
export type { S3Credentials, S3Options } from "./storage/s3/options.js";
export type { StreamEvent, StreamResult, StreamWarning } from "./streaming/types.js";
export type { Txn } from "./table/change-set.js";
export type { Duration } from "./util/durations.js";
export type { ChangeType } from "./table/feed.js";
export type { HistoryEntry, TableFormat, WriteMode } from "./table/snapshot.js";
