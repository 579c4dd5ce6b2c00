export type { Catalog } from "./api/catalog.js";
export { connect, type Lake } from "./api/lake.js";
export type { MergeBuilder } from "./api/merge-builder.js";
export type { Table } from "./api/table.js";
export type {
  Alteration,
  AlterOptions,
  Assignments,
  CatalogTableOptions,
  Change,
  ChangesOptions,
  ConnectOptions,
  CreateTableOptions,
  DeleteOptions,
  DescribeOptions,
  FileSource,
  HistoryOptions,
  OpenTableOptions,
  OverwriteOptions,
  QueryOptions,
  RestoreOptions,
  Row,
  ScanOptions,
  Source,
  SqlText,
  StagedWrite,
  StreamOptions,
  UpdateOptions,
  UpsertOptions,
  Version,
  WriteOptions,
} from "./api/types.js";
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
export type { Phase, Progress } from "./executors/progress.js";
export type { CatalogOptions } from "./formats/catalog.js";
export type {
  CompactOptions,
  CompactResult,
  Leftover,
  RestoreResult,
  TableDescription,
  VacuumOptions,
  VacuumResult,
} from "./maintenance/types.js";
export type { PreviewRow, WriteResult } from "./merge/result.js";
export { sql, type Sql } from "./statement/sql.js";
export type { S3Credentials, S3Options } from "./storage/s3/access.js";
export type { StreamEvent, StreamResult } from "./streaming/types.js";
export type { Txn } from "./table/change-set.js";
export type { Duration } from "./table/durations.js";
export type { ChangeType } from "./table/feed.js";
export type { HistoryEntry, TableFormat, WriteMode } from "./table/snapshot.js";
