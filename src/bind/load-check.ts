import { quoteName } from "../duckdb/quote.js";
import type { Session } from "../duckdb/session.js";
import { storedValue } from "../duckdb/strict-cast.js";
import { InvalidInputError } from "../errors.js";
import { blameCell } from "../sources/blame-cell.js";
import type { StagedSource } from "../sources/staged.js";
import { typeSource } from "../sources/typing/typed.js";
import { fillsItself, findNamed } from "../table/schema.js";
import { SOURCE_ROW } from "../tasks/plan.js";
import { defaultSql } from "./defaults.js";
import { rowSteps, type RowRules } from "./row-rules.js";
import { describeColumnsSql, numberedQuery } from "./upsert/upsert-rows.js";

/** Every later upsert would keep both rows. */
async function refuseRepeatedKey(
  session: Session,
  typed: StagedSource,
  key: readonly string[],
): Promise<void> {
  const columns = key.flatMap((name) => findNamed(typed.columns, name) ?? []);
  if (key.length === 0 || columns.length < key.length) return;
  const [repeated] = await session.rows<{ words: string }>(
    `SELECT ${describeColumnsSql(typed, key)} AS words FROM ${typed.table}
     GROUP BY ${columns.map((column) => `c${typed.columns.indexOf(column)}`).join(", ")} HAVING count(*) > 1 LIMIT 1`,
  );
  if (!repeated) return;
  throw new InvalidInputError(
    "DUPLICATE_KEY",
    `The key ${repeated.words} is repeated in ${typed.label}. Create the table without rows, and upsert them with orderBy (--order-by) to say which row wins`,
  );
}

/** Makes every row once, so that bad input is found before there is a table to leave behind. */
export async function checkLoad(
  session: Session,
  staged: StagedSource,
  table: RowRules,
  key: readonly string[],
): Promise<void> {
  const { schema } = table;
  if (staged.columns.length === 0) return;
  const typed = await typeSource(session, staged, ({ name, guess }) =>
    guess ? findNamed(schema, name) : undefined,
  );
  const stored = schema.map((field) => {
    const column = findNamed(typed.columns, field.name);
    if (!column && !fillsItself(field))
      throw new InvalidInputError(
        "MISSING_COLUMN",
        `"${field.name}" is not among the columns of ${staged.label}`,
      );
    if (!column) return field.identity ? String(field.identity.start) : defaultSql(field);
    const value = { sql: `c${typed.columns.indexOf(column)}`, type: column.type };
    const isComputed = field.generatedAs !== undefined || field.identity;
    return storedValue(value, isComputed ? { ...field, required: false } : field, {
      path: [field.name],
      skipsRanges: column.wasText,
    });
  });
  const names = schema.map(({ name }) => quoteName(name)).join(", ");
  const rows = [stored, ...rowSteps(table, [])].reduce(
    (from, step) => `(SELECT ${step.join(", ")} FROM ${from}) step(${names})`,
    typed.table,
  );
  await session.run(`SELECT max(hash(${names})) FROM ${rows}`).catch(async (error: unknown) => {
    throw await blameCell(error, session, {
      source: typed,
      schema,
      from: `(${numberedQuery(typed)})`,
      row: SOURCE_ROW,
    });
  });
  const isGiven = (name: string): boolean => !findNamed(schema, name)?.identity;
  await refuseRepeatedKey(session, typed, key.every(isGiven) ? key : []);
}
