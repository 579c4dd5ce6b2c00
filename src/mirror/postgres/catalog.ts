// What PostgreSQL's catalog says of the job's tables. It is read in one statement, which takes no lock on them.
import { quoteName } from "../../duckdb/quote.js";
import { present } from "../../errors.js";
import { likePattern } from "../patterns.js";
import type { Connection } from "./connection.js";

const TIMEOUT_MS = 120_000;

export interface SourceColumn {
  readonly number: number;
  readonly name: string;
  readonly type: number;
  readonly modifier: number;
  readonly dimensions: number;
  /** The transaction that last changed its definition. */
  readonly version: string;
  readonly isRequired: boolean;
  readonly isGenerated: boolean;
  readonly isReadable: boolean;
  /** Whether rows from before it was added have a value that is stored only in the catalog. */
  readonly hasMissing: boolean;
}

/** A table itself, or one of its partitions at any level. */
export interface TablePart {
  readonly oid: number;
  /** As SQL. */
  readonly name: string;
  /** 0 if it holds no rows itself. It changes whenever the rows are written anew. */
  readonly file: number;
  readonly isLogged: boolean;
  /** The columns by which the log names a changed row: null for none, and "all" under REPLICA IDENTITY FULL. */
  readonly identity: readonly string[] | "all" | null;
  /** Of a partition: the transaction that attached it. */
  readonly attachment: string | null;
  /** Whether it was made by PARTITION OF, and so has never had a row that the log lacks. */
  readonly isBornPartition: boolean;
}

export interface SourceTable {
  readonly oid: number;
  readonly schema: string;
  readonly name: string;
  readonly isPartitioned: boolean;
  readonly isOwned: boolean;
  readonly hidesRows: boolean;
  /** How many columns it has ever had. */
  readonly attributes: number;
  readonly columns: readonly SourceColumn[];
  /** Its unique keys that hold after every row's change, the primary one first. */
  readonly keys: readonly { readonly isPrimary: boolean; readonly columns: readonly string[] }[];
  readonly parts: readonly TablePart[];
  /** By publication: the id of its membership, which is new each time that it is added. */
  readonly memberships: Readonly<Record<string, number>>;
}

export interface SourceType {
  readonly oid: number;
  /** Of a domain. */
  readonly base: number | null;
  readonly modifier: number;
  readonly dimensions: number;
  /** Of an array whose text has commas between the elements. */
  readonly element: number | null;
  /** The types within it. */
  readonly inner: readonly number[];
  /** Digests of what its values' text depends on: an enum's labels, or a composite's fields. */
  readonly spellings: readonly string[];
}

export interface Catalog {
  readonly tables: readonly SourceTable[];
  readonly types: ReadonlyMap<number, SourceType>;
}

const INDEX_COLUMNS = `ARRAY(SELECT attname FROM unnest(indkey[:indnkeyatts - 1]) WITH ORDINALITY k (number, place)
  JOIN pg_attribute ON attrelid = indrelid AND attnum = number ORDER BY place)`;
const USABLE_INDEX = "indisunique AND indimmediate AND indisvalid AND indpred IS NULL AND indexprs IS NULL";

const INNER_TYPES = `ARRAY(SELECT t.typbasetype WHERE t.typbasetype <> 0 UNION SELECT t.typelem WHERE t.typelem <> 0
  UNION SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped
  UNION SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid))`;

const QUERY = `WITH RECURSIVE chosen AS (
  SELECT c.*, nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^pg_|^information_schema$'
    AND nspname || '.' || relname LIKE ANY ($1) AND NOT nspname || '.' || relname LIKE ANY ($2)
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
), tree (root, part) AS (
  SELECT oid, oid FROM chosen
  UNION ALL SELECT root, inhrelid FROM tree JOIN pg_inherits ON inhparent = part JOIN pg_class ON oid = inhrelid AND relispartition
), parts AS (
  SELECT root, json_agg(json_build_object('oid', part::int8, 'name', part::regclass, 'file', relfilenode::int8,
    'isLogged', relpersistence = 'p' AND relkind <> 'f',
    'identity', CASE relreplident WHEN 'f' THEN '"all"'::json ELSE (SELECT to_json(${INDEX_COLUMNS}) FROM pg_index
      WHERE indrelid = part AND ${USABLE_INDEX} AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END) END,
    'attachment', (SELECT xmin::text FROM pg_inherits WHERE inhrelid = part AND relispartition),
    -- ATTACH PARTITION updates every column's row but those of the system's.
    'isBornPartition', relispartition AND EXISTS (SELECT FROM pg_attribute own JOIN pg_attribute ctid USING (attrelid)
      WHERE attrelid = part AND own.attnum > 0 AND ctid.attnum = -1 AND own.xmin = ctid.xmin AND own.cmin = ctid.cmin)
  ) ORDER BY part) AS parts FROM tree JOIN pg_class ON oid = part GROUP BY root
), missing AS (
  SELECT root, array_agg(DISTINCT attname) AS missing FROM tree JOIN pg_attribute ON attrelid = part AND atthasmissing GROUP BY root
), used (oid) AS (
  SELECT atttypid FROM pg_attribute JOIN chosen ON attrelid = oid WHERE attnum > 0 AND NOT attisdropped
  UNION SELECT unnest(${INNER_TYPES}) FROM used JOIN pg_type t USING (oid)
)
SELECT (
  SELECT json_agg(json_build_object('oid', c.oid::int8, 'schema', nspname, 'name', relname, 'isPartitioned', relkind = 'p',
    'isOwned', pg_has_role(relowner, 'USAGE'), 'hidesRows', row_security_active(c.oid), 'attributes', relnatts, 'parts', parts,
    'columns', ARRAY(SELECT json_build_object('number', attnum, 'name', attname, 'type', atttypid::int8, 'modifier', atttypmod,
      'dimensions', attndims, 'version', xmin::text, 'isRequired', attnotnull, 'isGenerated', attgenerated <> '',
      'isReadable', has_schema_privilege(relnamespace, 'USAGE') AND has_column_privilege(c.oid, attnum, 'SELECT'),
      'hasMissing', (attname = ANY (missing)) IS TRUE)
      FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
    'keys', ARRAY(SELECT json_build_object('isPrimary', indisprimary, 'columns', ${INDEX_COLUMNS})
      FROM pg_index WHERE indrelid = c.oid AND ${USABLE_INDEX} ORDER BY NOT indisprimary, indexrelid),
    'memberships', (SELECT coalesce(json_object_agg(pubname, r.oid::int8), '{}') FROM pg_publication_rel r
      JOIN pg_publication p ON p.oid = prpubid WHERE prrelid = c.oid)
  ) ORDER BY nspname, relname) FROM chosen c JOIN parts ON parts.root = c.oid LEFT JOIN missing ON missing.root = c.oid
) AS tables, (
  SELECT json_agg(json_build_object('oid', t.oid::int8, 'base', nullif(typbasetype, 0)::int8, 'modifier', typtypmod,
    'dimensions', typndims, 'inner', ${INNER_TYPES}::int8[],
    'element', (SELECT e.oid::int8 FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid AND e.typdelim = ','),
    'spellings', ARRAY(SELECT left(md5(oid || ' ' || enumlabel), 8) FROM pg_enum WHERE enumtypid = t.oid
      UNION ALL SELECT left(md5(string_agg(attnum || ' ' || atttypid, ' ' ORDER BY attnum)), 8)
      FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 HAVING count(*) > 0 ORDER BY 1)
  )) FROM used JOIN pg_type t USING (oid)
) AS types`;

export function sourceName({ schema, name }: Pick<SourceTable, "schema" | "name">): string {
  return `${schema}.${name}`;
}

/** With ONLY, since a table that inherits from it is mirrored by itself. */
export function tableSql({ schema, name, isPartitioned }: SourceTable): string {
  return `${isPartitioned ? "" : "ONLY "}${quoteName(schema)}.${quoteName(name)}`;
}

export async function readCatalog(
  connection: Connection,
  { patterns, excluded }: { readonly patterns: readonly string[]; readonly excluded: readonly string[] },
): Promise<Catalog> {
  const [row] = await connection.rows<{ tables: SourceTable[] | null; types: SourceType[] | null }>(
    QUERY,
    [patterns.map(likePattern), excluded.map(likePattern)],
    TIMEOUT_MS,
  );
  const { tables, types } = present(row);
  return { tables: tables ?? [], types: new Map(types?.map((type) => [type.oid, type])) };
}
