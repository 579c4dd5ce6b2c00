import { readFile } from "node:fs/promises";
import { addAbortSignal } from "node:stream";
import { text as readText } from "node:stream/consumers";
import { RUNNER } from "../../api/in-batches.js";
import type { Source } from "../../api/types/values.js";
import type { ScriptStep } from "../../api/types/writing.js";
import { LakemergeError, messageOf, present } from "../../errors.js";
import { hasFileExtension } from "../../sources/file-kinds.js";
import type { Command as SqlCommand } from "../../sql/command.js";
import type { WriteResult } from "../../write/result.js";
import type { Command, Invocation } from "../command.js";
import { UsageError } from "../failures.js";
import { DYNAMIC_FLAGS, PARAMETER_FLAGS, TABLE_FLAGS, taskOptions, WRITE_FLAGS } from "../options.js";
import { fileTarget, OUTPUT_FLAGS } from "../output/file-target.js";
import { compactLines, dropLines, restoreLines, vacuumLines } from "../output/reports.js";
import { printFacts, printRows } from "../output/rows.js";
import { jsonText } from "../output/values.js";
import { printAlterResult, printWriteResult } from "../output/write-result.js";
import { readOptions, SOURCE_FLAGS } from "../source.js";

/** With --catalog, what has a slash or a file's extension stays a location. */
async function boundSources({ args, openLake }: Invocation): Promise<Record<string, Source>> {
  const [bound, options, catalog] = [args.pairs("table"), readOptions(args), args.text("catalog")];
  const isTable = async (location: string): Promise<boolean> =>
    (await openLake()).openTable(location).then(
      () => true,
      (error: unknown) => !(error instanceof LakemergeError && error.code === "TABLE_NOT_FOUND"),
    );
  const sourceOf = async (text: string): Promise<Source> => {
    const isFile = hasFileExtension(text);
    if (!isFile && catalog !== undefined && !/[/\\]/.test(text))
      return (await openLake()).catalog(catalog).openTable(text);
    return options && (isFile || !(await isTable(text))) ? { path: text, ...options } : text;
  };
  const sources: [string, Source][] = [];
  for (const [name, text] of Object.entries(bound)) sources.push([name, await sourceOf(text)]);
  if (options && !sources.some(([, source]) => typeof source === "object" && "path" in source))
    throw new UsageError("The flags for reading a file need one: --table NAME=FILE.");
  return Object.fromEntries(sources);
}

async function scriptText({ args, signal }: Invocation): Promise<string> {
  const [file, operand] = [args.text("file"), args.optionalOperand(0)];
  if ((file === undefined) === (operand === undefined))
    throw new UsageError("Give either a STATEMENT or --file.");
  if ((file ?? operand) === "-") return readText(addAbortSignal(signal, process.stdin));
  if (file === undefined) return operand ?? "";
  const bytes = await readFile(file).catch((error: unknown) => {
    throw new UsageError(`Cannot read --file: ${messageOf(error)}`);
  });
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new UsageError(`${file} is not UTF-8. Save it as that.`);
  }
}

async function printResult(invocation: Invocation, command: SqlCommand, result: WriteResult): Promise<void> {
  const { args, terminal } = invocation;
  const { rows: [report] = [], ...rest } = result;
  const isDryRun = args.has("dry-run");
  if (
    command.kind === "write" ||
    (command.kind === "createTable" && command.query !== undefined && result.bytesWritten > 0)
  ) {
    const print =
      command.kind === "write" && command.statement.alteration ? printAlterResult : printWriteResult;
    if (result.rows) await printRows(invocation, [result.rows]);
    return print(invocation, rest);
  }
  if (args.has("json")) return terminal.print([jsonText(report ?? rest)]);
  const words: Partial<Record<SqlCommand["kind"], (report: never) => string[]>> = {
    optimize: (own) => compactLines(own, isDryRun),
    vacuum: vacuumLines,
    restore: (own) => restoreLines(own, isDryRun),
    dropTable: dropLines,
  };
  return terminal.print(words[command.kind]?.(report as never) ?? ["Done."]);
}

export const sql: Command = {
  name: "sql",
  summary: "Run SQL: queries, writes, and all of a table's life",
  operands: ["[STATEMENT]"],
  details: [
    "Name a table or a file by its quoted path, or bind a name to it with --table.",
    "A table in a catalog is CATALOG.NAMESPACE.TABLE, or NAMESPACE.TABLE with --catalog.",
    "The flags for reading a file apply to each one that --table binds.",
    "If STATEMENT is -, it is read from standard input.",
    "Semicolons part the statements of a script. All are parsed first, and each is a commit of its own.",
  ],
  flags: {
    file: { value: "FILE", option: false, help: "A script to run, in the place of STATEMENT" },
    table: {
      value: "NAME=TABLE",
      option: false,
      repeats: true,
      help: "Lets the statement call a table or a file NAME",
    },
    ...OUTPUT_FLAGS,
    ...PARAMETER_FLAGS,
    ...SOURCE_FLAGS,
    ...WRITE_FLAGS,
    ...DYNAMIC_FLAGS,
    ...TABLE_FLAGS,
  },
  examples: [
    `sql "SELECT status, count(*) FROM 'lake/orders' GROUP BY status"`,
    `sql --table orders=lake/orders "UPDATE orders SET status = ? WHERE id = ?" --param paid --param 7`,
    `sql "MERGE INTO 'lake/orders' t USING 'changes.csv' s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *"`,
    `sql "FROM 'lake/orders' WHERE status = 'paid'" --output paid.parquet`,
    "sql --dialect spark --file job.sql",
  ],

  async run(invocation) {
    const { args, terminal, openLake } = invocation;
    const given = { ...args.options("a write"), ...taskOptions(invocation) };
    const target = fileTarget(args);
    const text = await scriptText(invocation);
    const options = { ...given, tables: await boundSources(invocation), catalog: args.text("catalog") };
    const runner = (await openLake())[RUNNER];
    const [{ parseScript, runScript }, { readBatches, readChunks }, { onlyReads }] = [
      await import("../../api/sql/statements.js"),
      await import("../../api/queries.js"),
      await import("../../sql/command.js"),
    ];
    const statements = parseScript(runner, text, options);
    const alone = ["txn", "dry-run"].find((flag) => args.has(flag));
    if (alone !== undefined && statements.length > 1)
      throw new UsageError(`--${alone} is for a single statement.`);
    if (args.has("branch") && statements.every(({ command }) => command.kind === "query"))
      throw new UsageError("--branch names the target of a write. A query reads TABLE VERSION AS OF 'NAME'.");
    if (target && statements.filter(({ command }) => onlyReads(command)).length !== 1)
      throw new UsageError("--output takes the rows of exactly one query.");

    let place = 0;
    const heading = async (): Promise<void> => {
      const { line, statement } = present(statements[place]);
      if (statements.length > 1 && !args.has("json")) await terminal.print([`-- line ${line}: ${statement}`]);
    };
    const onStep = async ({ result }: ScriptStep): Promise<void> => {
      if (result)
        await heading().then(() => printResult(invocation, present(statements[place]).command, result));
      place++;
    };
    await runScript(runner, statements, { ...options, onStep }, async (read) => {
      await heading();
      terminal.showProgress("running the query");
      if (target) {
        await (await import("../output/files.js")).writeResult(invocation, target, readChunks(runner, read));
        return undefined;
      }
      const batches = readBatches(runner, read);
      const isOneRow =
        read.command.kind === "explain" ||
        (read.command.kind === "describe" && read.command.what === "detail");
      if (!isOneRow) await printRows(invocation, batches);
      else for await (const rows of batches) for (const facts of rows) await printFacts(invocation, facts);
      return undefined;
    });
  },
};
