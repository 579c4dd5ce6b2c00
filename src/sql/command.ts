// Every kind of SQL statement. A table's name is as `InputNames` takes it.
import type { TableFormat } from "../table/snapshot.js";
import type { VersionSelector } from "../table/versions.js";
import type { Columns } from "./ddl.js";
import { expressionsOf, type Input, type SqlExpression, type SqlQuery, type Statement } from "./tree.js";

export interface WriteCommand {
  readonly kind: "write";
  readonly target: string;
  readonly statement: Statement;
  /** From a leading WITH. */
  readonly namedQueries: readonly (readonly [string, Input])[];
}

export interface QueryCommand {
  readonly kind: "query";
  readonly sql: SqlQuery;
}

export interface CreateTableCommand {
  readonly kind: "createTable";
  readonly table: string;
  readonly ifExists: "fail" | "keep" | "replace";
  /** REPLACE TABLE, as against CREATE OR REPLACE TABLE. */
  readonly mustExist: boolean;
  readonly isSpark: boolean;
  readonly columns?: Columns;
  readonly query?: SqlQuery;
  readonly format?: TableFormat;
  readonly location?: string;
  readonly partitionBy: readonly string[];
  readonly clusterBy: readonly string[];
  readonly properties: Readonly<Record<string, string>>;
}

export interface SessionSettings {
  readonly dynamicPartitions?: boolean;
  readonly userMetadata?: string;
}

/** What changes the names that later statements see, or how they run. */
export type SessionCommand =
  | {
      readonly kind: "createView";
      readonly name: string;
      readonly sql: SqlQuery;
      readonly ifExists: CreateTableCommand["ifExists"];
      readonly isTemporary: boolean;
      /** Known once it is bound. */
      readonly columns?: readonly string[];
    }
  | { readonly kind: "dropView"; readonly name: string; readonly isOptional: boolean }
  | { readonly kind: "use"; readonly parts: readonly string[]; readonly isCatalog: boolean }
  | { readonly kind: "set"; readonly settings: SessionSettings };

export type CatalogCommand =
  | {
      readonly kind: "dropTable";
      readonly table: string;
      readonly isOptional: boolean;
      readonly purges: boolean;
    }
  | { readonly kind: "renameTable"; readonly table: string; readonly to: readonly string[] }
  | {
      readonly kind: "createNamespace" | "dropNamespace";
      readonly parts: readonly string[];
      readonly isOptional: boolean;
    };

export type MaintenanceCommand = { readonly table: string } & (
  | {
      readonly kind: "optimize";
      readonly where?: SqlExpression;
      readonly zorderBy?: readonly string[];
      readonly purge?: boolean;
    }
  | { readonly kind: "vacuum"; readonly retain: string | undefined; readonly dryRun: boolean }
  | { readonly kind: "restore"; readonly at: VersionSelector; readonly isSpark: boolean }
  /** Spark's cache of a table, which we lack. */
  | { readonly kind: "refresh" }
);

/** What gives rows of metadata. */
export type ShowCommand =
  | {
      readonly kind: "showTables" | "showNamespaces";
      readonly parts: readonly string[];
      readonly like: string | undefined;
      /** Whether each table is described too. */
      readonly isExtended: boolean;
    }
  | { readonly kind: "describe"; readonly table: string; readonly what: "columns" | "detail" | "properties" }
  | { readonly kind: "history"; readonly table: string; readonly limit: number | undefined };

export type ReadCommand =
  QueryCommand | ShowCommand | { readonly kind: "explain"; readonly command: WriteCommand | QueryCommand };

export type Command =
  ReadCommand | WriteCommand | CreateTableCommand | SessionCommand | CatalogCommand | MaintenanceCommand;

export function onlyReads(command: Command): command is ReadCommand {
  return ["query", "explain", "showTables", "showNamespaces", "describe", "history"].includes(command.kind);
}

function piecesOf(command: Command): (SqlQuery | undefined)[] {
  if (command.kind === "explain") return piecesOf(command.command);
  if (command.kind === "createTable") return [command.query];
  if (command.kind !== "write") return "sql" in command ? [command.sql] : [];
  const { statement, namedQueries } = command;
  if (statement.isSpark) return [];
  const { source, joined, returning } = statement;
  const inputs = [source?.input, ...namedQueries.map(([, input]) => input)];
  const cells = source?.input.kind === "values" ? source.input.rows.flat() : [];
  const expressions = [...expressionsOf(statement), ...cells.filter((cell) => typeof cell === "string")];
  return [
    ...inputs.map((input) => (input?.kind === "query" ? input.sql : undefined)),
    ...expressions.filter((text) => text !== "DEFAULT").map((text) => `SELECT (${text})`),
    joined?.from,
    returning && `SELECT ${returning}`,
  ];
}

/** What of a command only DuckDB can parse, each piece as a query. */
export function duckDbQueriesOf(command: Command): string[] {
  return piecesOf(command).filter((sql) => typeof sql === "string");
}
