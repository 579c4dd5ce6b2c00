export type { Catalog } from "./api/catalog.js";
export { connect, type Lake } from "./api/lake.js";
export type { MergeBuilder } from "./api/merge-builder.js";
export type { Table } from "./api/table.js";
export type {
  Alteration,
  AlterOptions,
  Assignments,
  CatalogOptions,
  CatalogTableOptions,
  Change,
  ChangesOptions,
  CommitMark,
  CompactOptions,
  CompactResult,
  ConnectOptions,
  CreateTableOptions,
  DeleteOptions,
  FileSource,
  OpenTableOptions,
  OverwriteOptions,
  Progress,
  QueryOptions,
  RestoreOptions,
  RestoreResult,
  Row,
  S3Options,
  ScanOptions,
  Source,
  SqlText,
  StagedWrite,
  StreamEvent,
  StreamOptions,
  StreamResult,
  TableDescription,
  UpdateOptions,
  UpsertOptions,
  VacuumOptions,
  VacuumResult,
  Version,
  WriteOptions,
  WriteResult,
} from "./api/types.js";
export {
  CommitUnknownError,
  ConflictError,
  CorruptTableError,
  InvalidInputError,
  LakemergeError,
  StorageError,
  UnsupportedFeatureError,
} from "./errors.js";
export { sql, type Sql } from "./statement/sql.js";
export type { HistoryEntry } from "./table/snapshot.js";
