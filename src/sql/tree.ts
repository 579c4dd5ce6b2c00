// The one form of a write, whether it came from SQL, the builder or an upsert. Parameters are already in place.
import type { Session } from "../duckdb/session.js";
import type { FileInput } from "../sources/files.js";
import type { StagedSource } from "../sources/staged.js";
import type { ClauseKind, Operation } from "../table/change-set.js";
import type { TableDefinition } from "../table/definition.js";
import type { RefChange } from "../table/revision.js";
import type { Field } from "../table/schema.js";
import type { TableStore } from "../table/snapshot.js";
import type { VersionSelector } from "../table/versions.js";
import type { SparkExpression, SparkQuery } from "./spark/syntax/tree.js";

/** DuckDB's SQL, or Spark's, which becomes that once the types of its columns are known. */
export type SqlExpression = string | SparkExpression;
export type SqlQuery = string | SparkQuery;

/** What can be asked of a table beside its rows. */
export type TableRelation =
  | { readonly kind: "files" | "partitions" | "snapshots" | "refs" }
  | { readonly kind: "changes"; readonly from: VersionSelector; readonly to: VersionSelector | undefined };

export type Input =
  | { readonly kind: "rows"; readonly rows: Iterable<unknown> | AsyncIterable<unknown> }
  | { readonly kind: "file"; readonly file: FileInput }
  | {
      readonly kind: "table";
      readonly store: TableStore;
      readonly at?: VersionSelector;
      readonly namesBranch?: boolean;
    }
  /** A view has the `columns` that its query had when it was created. */
  | { readonly kind: "query"; readonly sql: SqlQuery; readonly columns?: readonly string[] }
  | { readonly kind: "relation"; readonly store: TableStore; readonly relation: TableRelation }
  | { readonly kind: "staged"; readonly source: StagedSource }
  /** Staged by its maker, in the statement's session. `stage` reads any other input that it needs. */
  | {
      readonly kind: "deferred";
      readonly read: (
        session: Session,
        stage: (input: Input) => Promise<StagedSource>,
      ) => Promise<StagedSource>;
    }
  /** A table's folder, or else a file. */
  | { readonly kind: "location"; readonly location: string }
  /** A bound name, or else a location. */
  | { readonly kind: "name"; readonly name: string };

/** The VALUES of an INSERT, whose cells get their types from the columns that they go to. */
export interface ValuesList {
  readonly kind: "values";
  readonly rows: readonly (readonly SqlExpression[])[];
  readonly columns: readonly string[] | undefined;
}

/** A column and maybe fields within it. Or one name, which may hold dots. */
export type ColumnPath = readonly string[] | string;

export interface Assignment {
  /** It may start with the target's alias. */
  readonly target: ColumnPath;
  readonly value: SqlExpression;
}

export type Action =
  | { readonly kind: "delete" }
  /** For a clause whose condition is never true. */
  | { readonly kind: "none" }
  /** `SET *` and `INSERT *`: every column from the source's of its name. */
  | { readonly kind: "star" }
  /** `INSERT … BY NAME`: the source's columns into the table's of their names. */
  | { readonly kind: "byName" }
  | { readonly kind: "assign"; readonly assignments: readonly Assignment[] }
  /** Into the listed columns or else all of them, from the values or else the source's columns. */
  | {
      readonly kind: "byPosition";
      readonly columns?: readonly string[];
      readonly values?: readonly SqlExpression[];
    };

export interface Clause {
  readonly kind: ClauseKind;
  readonly condition?: SqlExpression;
  /** Whether we wrote the condition ourselves, so that it needs no checking. */
  readonly isGenerated?: boolean;
  readonly action: Action;
}

/** NULLs of a partial stream that may stand for a long value which did not change. Their rows lack the column. */
export interface DoubtedNulls {
  /** By column: a field that is true in such a row, and false in one that gives the column. */
  readonly fields: ReadonlyMap<string, string>;
  /** A value whose text is shorter gives way to the NULL. */
  readonly minLength: number;
  /** The error for a longer one, after the column's name. Without it, that value is kept. */
  readonly refusal: string | undefined;
}

export interface UpsertRule {
  /** Empty for the table's own. */
  readonly key: readonly string[];
  readonly orderBy: readonly string[];
  /** Whether a key may repeat without `orderBy`, its last row winning. */
  readonly lastWins: boolean;
  /** A column of both sides, and the first of `orderBy`. A row with a lower value than the table's is left out. */
  readonly guard?: string;
  /** The flag that a `deleteWhen` row sets, in the place of deleting. */
  readonly softDelete?: string;
  readonly deleteWhen?: SqlExpression;
  readonly isPartial: boolean;
  /** Whether the rows are a stream's events, which fall into batches by chance. */
  readonly isStreamed?: boolean;
  /** Columns that a partial row may lack only if there is a value to keep. */
  readonly mustKeep?: readonly string[];
  /** A field that is true in a partial stream's deletes that have no value for the guard, and so are never late. */
  readonly unguardedField?: string;
  readonly doubtedNulls?: DoubtedNulls;
  /** Present if a row that would stay the same, but for these columns, is left alone. */
  readonly skipUnchanged?: { readonly ignore: readonly string[] };
  /** The condition under which a row is deleted if the source lacks its key. */
  readonly deleteMissing?: SqlExpression;
  /** The flag that such a row gets, in the place of being deleted. */
  readonly missingFlag?: string;
  readonly exclude: readonly string[];
}

/** A default as it was written: a quoted text that the column's type is to read, or else Spark SQL. */
export type GivenDefault = Pick<Field, "writeDefault" | "defaultExpression">;

export type AlterStep =
  | {
      readonly kind: "add";
      readonly path: readonly string[];
      readonly field: Field;
      readonly isOptional?: boolean;
    }
  | { readonly kind: "drop"; readonly path: ColumnPath; readonly isOptional?: boolean }
  | { readonly kind: "rename"; readonly path: ColumnPath; readonly name: string }
  | { readonly kind: "retype"; readonly path: ColumnPath; readonly field: Field }
  | { readonly kind: "default"; readonly path: ColumnPath; readonly given: GivenDefault }
  | {
      readonly kind: "annotate";
      readonly path: ColumnPath;
      readonly change: { required: false } | { comment: string };
    }
  /** Null removes it. */
  | {
      readonly kind: "property" | "check";
      readonly name: string;
      readonly value: string | null;
      readonly isOptional?: boolean;
    }
  | { readonly kind: "key" | "index"; readonly names: readonly string[] }
  /** A field's text as `partitionBy` has it. One that is dropped may also go by its name. */
  | { readonly kind: "partitioning"; readonly drop?: string; readonly add?: string; readonly name?: string }
  /** Each as `partitionBy` has a field, with any ASC, DESC, NULLS FIRST or NULLS LAST. */
  | { readonly kind: "order"; readonly fields: readonly string[] }
  | { readonly kind: "ref"; readonly change: RefChange };

/** An INSERT's PARTITION, or its lack of one. */
export interface InsertedPartitions {
  /** The text of a value, null for NULL, or undefined if the rows bring it. */
  readonly columns: readonly {
    readonly name: string;
    readonly value: string | null | undefined;
    /** Whether it is a number or a moment that a cast to text would spell otherwise. */
    readonly isRespelled?: boolean;
  }[];
  /** Whether an overwrite takes only the partitions that get rows. */
  readonly isDynamic?: boolean;
}

/** An INSERT's ON CONFLICT. */
export interface Conflict {
  /** Empty for the table's own. */
  readonly key: readonly string[];
  /** Absent for DO NOTHING. `byName` sets every column that the INSERT gives. */
  readonly update?: Pick<Clause, "condition" | "action">;
}

export interface Statement {
  readonly operation: Operation;
  readonly targetAlias: string;
  readonly source?: {
    readonly input: Input | ValuesList;
    readonly alias: string;
    readonly columnAliases?: readonly string[];
  };
  readonly on?: SqlExpression;
  readonly clauses: readonly Clause[];
  /** Stands in for ON and the clauses, which follow from it once the source's columns are known. */
  readonly upsert?: UpsertRule;
  /** Stands in for the clauses, which follow from the constraints that it adds. */
  readonly alteration?: readonly AlterStep[];
  /** Stands in for the source: the several relations of an UPDATE … FROM or a DELETE … USING, from the word FROM on. */
  readonly joined?: { readonly from: string; readonly target: string };
  readonly partitions?: InsertedPartitions;
  readonly conflict?: Conflict;
  /** The columns whose bare names mean the target's, although the source has them too. */
  readonly targetNames?: readonly string[];
  /** A select list over the changed rows. */
  readonly returning?: string;
  /** Whether a source's columns are stored by Spark's casts. */
  readonly isSpark?: boolean;
  /** What the table becomes, without its old rows, in the commit that brings the source's. */
  readonly replacement?: TableDefinition;
  readonly evolvesSchema?: boolean;
  /** A note for Delta's history. */
  readonly userMetadata?: string;
  /** A table property that goes in the commit which brings the source's rows. */
  readonly unsetsProperty?: string;
}

/** DuckDB's SQL with the same columns, for all that is asked of SQL before its source has types. */
export function outlineOf(sql: SqlExpression | SqlQuery): string {
  return typeof sql === "string" ? sql : sql.outline;
}

function valuesOf(action: Action): readonly SqlExpression[] {
  if (action.kind === "assign") return action.assignments.map(({ value }) => value);
  return action.kind === "byPosition" ? (action.values ?? []) : [];
}

/** The outline of every expression in a statement. */
export function expressionsOf({ on, clauses, upsert, conflict }: Statement): string[] {
  const all = [...clauses, ...(conflict?.update ? [conflict.update] : [])];
  return [
    on,
    upsert?.deleteWhen,
    upsert?.deleteMissing,
    ...all.map(({ condition }) => condition),
    ...all.flatMap(({ action }) => valuesOf(action)),
  ]
    .filter((sql) => sql !== undefined)
    .map(outlineOf);
}
