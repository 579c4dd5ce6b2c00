import { addAbortSignal } from "node:stream";
import { text as readText } from "node:stream/consumers";
import type { Command } from "../command.js";
import { UsageError } from "../failures.js";
import { COMMON_FLAGS, PARAMETER_FLAGS, parameters, WRITE_FLAGS, writeOptions } from "../options.js";
import { printFacts, printRows } from "../output/rows.js";
import { printAlterResult, printWriteResult } from "../output/write-result.js";

export const sql: Command = {
  name: "sql",
  summary: "Run SELECT, INSERT, MERGE, UPDATE, DELETE, ALTER TABLE or EXPLAIN",
  operands: ["STATEMENT"],
  details: [
    "Name a table or a file by its quoted path, or bind a name to it with --table.",
    "If STATEMENT is -, it is read from standard input.",
  ],
  flags: {
    table: { value: "NAME=TABLE", repeats: true, help: "Lets the statement call a table or a file NAME" },
    ...PARAMETER_FLAGS,
    ...WRITE_FLAGS,
    ...COMMON_FLAGS,
  },
  examples: [
    `sql "SELECT status, count(*) FROM 'lake/orders' GROUP BY status"`,
    `sql --table orders=lake/orders "UPDATE orders SET status = ? WHERE id = ?" --param paid --param 7`,
    `sql "MERGE INTO 'lake/orders' t USING 'changes.csv' s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *"`,
  ],

  async run(invocation) {
    const { args, signal, openLake } = invocation;
    const query = { tables: args.pairs("table"), params: parameters(args), signal };
    const write = { ...writeOptions(invocation), ...query };
    const operand = args.operand(0);
    const statement = operand === "-" ? await readText(addAbortSignal(signal, process.stdin)) : operand;
    const lake = await openLake();
    const { isWriteStatement } = await import("../../statement/parser.js");

    if (/^\s*explain\b/i.test(statement)) {
      for (const facts of await lake.query(statement, query)) await printFacts(invocation, facts);
    } else if (isWriteStatement(statement)) {
      const print = /^\s*alter\b/i.test(statement) ? printAlterResult : printWriteResult;
      await print(invocation, await lake.execute(statement, write));
    } else if (args.has("branch")) {
      throw new UsageError("--branch names the target of a write. A query reads TABLE VERSION AS OF 'NAME'.");
    } else {
      invocation.terminal.showProgress("running the query");
      await printRows(invocation, lake.streamQuery(statement, query));
    }
  },
};
