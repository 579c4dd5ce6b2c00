// From a call's SQL to its commands: one statement, or a script of them.
import { parseQueries } from "../../duckdb/syntax.js";
import {
  InvalidInputError,
  LakemergeError,
  messageOf,
  present,
  UnsupportedFeatureError,
} from "../../errors.js";
import { asWritten } from "../../sql/as-written.js";
import { type Command, duckDbQueriesOf, onlyReads, type ReadCommand } from "../../sql/command.js";
import { parseCommand } from "../../sql/parser.js";
import { Sql } from "../../sql/sql.js";
import { render, type Token } from "../../sql/tokens.js";
import { foldName } from "../../table/schema.js";
import type { WriteResult } from "../../write/result.js";
import { type Read, readRows } from "../queries.js";
import { boundInputs, type Runner } from "../runner.js";
import type { SqlText } from "../types/values.js";
import type { ScriptOptions, ScriptStep, StagedWrite, WriteOptions } from "../types/writing.js";
import { checkHonoured, runChange } from "./commands.js";
import { refuseOneShot, type SqlSession, type StatementContext } from "./session.js";

interface Parsed {
  readonly command: Command;
  readonly context: StatementContext;
}

export interface ScriptStatement extends Parsed, Pick<ScriptStep, "line" | "statement"> {}

/** A stored view would outlive the lake, and other engines would see it. */
function refuseStoredView(command: Command, later: readonly Command[]): void {
  if (command.kind !== "createView" || command.isTemporary) return;
  if (later.some((other) => other.kind === "dropView" && foldName(other.name) === foldName(command.name)))
    return;
  throw new UnsupportedFeatureError(
    "A stored view is not supported, unless the same script drops it again. Write CREATE TEMPORARY VIEW",
  );
}

function parseOne(runner: Runner, text: SqlText, options: WriteOptions): Parsed {
  const parameters = runner.parameters(options);
  const tokens = parameters.tokens(text);
  const command = parseCommand(tokens, parameters.dialect);
  const bound = boundInputs(options, parameters);
  if (!onlyReads(command)) parameters.assertDialectIsClear();
  refuseStoredView(command, []);
  return { command, context: { tokens, bound, catalog: options.catalog, signal: options.signal } };
}

function readOf(
  session: SqlSession,
  command: ReadCommand,
  context: StatementContext,
  given: WriteOptions,
): Read {
  const own =
    command.kind === "explain" && command.command.kind === "write" ? command.command.namedQueries : [];
  const options = session.optionsOf(given);
  return { command, scope: session.scopeOf(context, own), options, views: session.viewNames };
}

export function parseRead(runner: Runner, text: SqlText, options: WriteOptions): Read {
  const { command, context } = parseOne(runner, text, options);
  if (onlyReads(command)) return readOf(runner.session, command, context, options);
  throw new InvalidInputError("INVALID_STATEMENT", "This statement writes; run it with execute()");
}

export function execute(runner: Runner, text: SqlText, options: WriteOptions): Promise<WriteResult> {
  const { command, context } = parseOne(runner, text, options);
  if (!onlyReads(command)) return runChange(runner, runner.session, command, context, options);
  throw new InvalidInputError("INVALID_STATEMENT", "This statement returns rows; run it with query()");
}

export function stage(runner: Runner, text: SqlText, given: WriteOptions): Promise<StagedWrite> {
  const { session } = runner;
  const { command, context } = parseOne(runner, text, given);
  if (command.kind !== "write")
    throw new InvalidInputError(
      "INVALID_STATEMENT",
      "Only a statement that changes a table's rows or columns can be staged",
    );
  const options = session.optionsOf(given);
  return runner.stage(options, () => session.writeOf(command, context));
}

/** No number, and no text but a table's location, since values may be what a statement erases. */
function openingWords(tokens: readonly Token[]): string {
  const end = tokens.findIndex(
    ({ kind, text }, place) =>
      place >= 12 ||
      kind === "number" ||
      kind === "value" ||
      (kind === "symbol" && text !== ".") ||
      (place > 0 && /^(WHERE|VALUES|SET|AS|USING|SELECT)$/i.test(text)),
  );
  const shown = end < 0 ? tokens : tokens.slice(0, end);
  return render(/^SELECT$/i.test(tokens[0]?.text ?? "") ? shown.slice(0, 1) : shown)
    .replace(/\s+/g, " ")
    .slice(0, 120);
}

function withWords(error: unknown, before: string, after: string): unknown {
  if (error instanceof LakemergeError) error.message = `${before}: ${messageOf(error)}${after}`;
  return error;
}

/** Parses all of it, so that a slip at its end stops it before its start. */
export function parseScript(runner: Runner, text: SqlText, options: WriteOptions): ScriptStatement[] {
  const parameters = runner.parameters(options);
  const source = text instanceof Sql ? text.parts.join(" ") : text;
  let [line, counted] = [1, 0];
  const parsed = parameters.statements(text).map((tokens, _, all) => {
    for (const end = tokens[0]?.offset ?? 0; counted < end; counted++)
      line += Number(source[counted] === "\n");
    try {
      const command = parseCommand(tokens, parameters.dialect);
      if (!onlyReads(command)) checkHonoured(command, options);
      return { line, statement: openingWords(tokens), tokens, command };
    } catch (error) {
      throw all.length > 1 ? withWords(error, `Line ${line}`, "\nNo statement was run") : error;
    }
  });
  if (parsed.length === 0) throw new InvalidInputError("SYNTAX", "The SQL is empty");
  const bound = boundInputs(options, parameters);
  const commands = parsed.map(({ command }) => command);
  if (!commands.every(onlyReads)) parameters.assertDialectIsClear();
  for (const [place, command] of commands.entries())
    refuseStoredView(command, command.kind === "createView" ? commands.slice(place) : []);
  if (parsed.length > 1) refuseOneShot(bound, "a script");
  return parsed.map(({ tokens, ...rest }) => ({
    ...rest,
    context: { tokens, bound, catalog: options.catalog, signal: options.signal },
  }));
}

/** DuckDB's own parser reads its expressions and queries. */
async function checkSyntax(
  { services }: Runner,
  statements: readonly ScriptStatement[],
  signal?: AbortSignal,
): Promise<void> {
  await services.engine.withSession(async (session) => {
    for (const { line, command } of statements) {
      const queries = duckDbQueriesOf(command);
      if (queries.length === 0) continue;
      await parseQueries(session, queries).catch((error: unknown) => {
        if (error instanceof LakemergeError) error.message = asWritten(error.message);
        throw withWords(error, `Line ${line}`, "\nNo statement was run");
      });
    }
  }, signal);
}

function changesTable({ kind }: Command): boolean {
  return !["createView", "dropView", "use", "set", "refresh"].includes(kind);
}

/** `read` runs a statement that only reads. The error of a statement says which ones were committed before it. */
export async function runScript(
  runner: Runner,
  statements: readonly ScriptStatement[],
  { onStep, ...options }: ScriptOptions & Pick<WriteOptions, "txn" | "dryRun">,
  read: (read: Read) => Promise<ScriptStep["rows"]> = (own) => readRows(runner, own),
): Promise<ScriptStep[]> {
  if (statements.length > 1)
    await runner.track(() => checkSyntax(runner, statements, options.signal), options.signal);
  const session = runner.session.copy();
  const steps: ScriptStep[] = [];
  const committed: number[] = [];
  for (const { line, statement, command, context } of statements) {
    try {
      const outcome = onlyReads(command)
        ? { rows: await read(readOf(session, command, context, options)) }
        : { result: await runChange(runner, session, command, context, options) };
      if (!onlyReads(command) && changesTable(command)) committed.push(line);
      steps.push({ line, statement, ...outcome });
    } catch (error) {
      const done =
        committed.length > 0
          ? `${committed.length} statement(s) were committed, at line ${[...new Set(committed)].join(", ")}`
          : "No statement before it changed a table";
      throw statements.length > 1
        ? withWords(error, `Line ${line} (${statement})`, `\n${done}, and none after it was run`)
        : error;
    }
    await onStep?.(present(steps.at(-1)));
  }
  return steps;
}
