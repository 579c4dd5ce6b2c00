import { expect, test } from "vitest";
import { InvalidInputError } from "../../src/errors.js";
import { suggestion } from "../../src/util/suggestion.js";
import { expectError, rejectionOf, tableWith } from "../support/tables.js";

test.each([
  ["nmae", " Did you mean name?"],
  ["customerid", " Did you mean Customer_Id?"],
  ["cust", " Did you mean Customer_Id?"],
  ["di", " Did you mean id?"],
  ["ts", ""],
  ["name", ""],
  ["n".repeat(1e6), ""],
])("suggestion %#", (typed, sentence) => {
  expect(suggestion(typed, ["id", "name", "Customer_Id"])).toBe(sentence);
});

test("a mistyped column or option gets a suggestion, wherever it stands", async () => {
  const { table, run, query } = await tableWith("delta", "id INT, email VARCHAR");
  const source = [{ id: 1, email: "a", region: "north" }];
  const cases: [() => Promise<unknown>, string][] = [
    [() => query("SELECT emial FROM t"), "email"],
    [() => query("SELECT x.emial FROM t x"), "email"],
    [() => run("UPDATE t SET emial = 'a'"), "email"],
    [() => run("DELETE FROM t WHERE t.emial = 'a'"), "email"],
    [() => table.upsert(source, { key: ["emial"] }), "email"],
    [() => table.upsert(source, { key: ["id"], deleteWhen: "s.regoin = 'x'" }), "region"],
    [() => table.compact({ sortBy: ["emial DESC"] }), "email"],
    [() => table.alter({ dropColumns: ["emial"] }), "email"],
  ];
  for (const [call, name] of cases)
    expectError(
      await rejectionOf(call()),
      InvalidInputError,
      "UNKNOWN_COLUMN",
      RegExp(`\\. Did you mean ${name}\\?`),
    );
  expect((await rejectionOf(run("DELETE FROM t WHERE t.unlike = 1"))).message).not.toContain("Did you mean");
  expect((await rejectionOf(table.vacuum({ dryrun: true } as object))).message).toContain(
    "Did you mean dryRun?",
  );
});

test("errors show a catalog's table, and a past version, as they were written", async () => {
  const { lake, run, query } = await tableWith("delta", "id INT");
  const cases: [() => Promise<unknown>, RegExp][] = [
    [() => run("DELETE FROM t WHERE id IN (FROM dev.shop.orders WHERE)"), /FROM dev\.shop\.orders /],
    [() => query("SELECT * FROM t VERSION AS OF 1 WHERE"), /FROM t VERSION AS OF 1/],
  ];
  for (const [call, shown] of cases)
    expectError(await rejectionOf(call()), InvalidInputError, "SYNTAX", shown);
  expect((await rejectionOf(lake.openTable("dev.shop.orders"))).message).toContain("--catalog");
});

test("a stream names the fields that it ignored, but not those that it used or was told to leave", async () => {
  const { table } = await tableWith("delta", "id INT, email VARCHAR");
  const events = [
    { id: 1, trace: "a", op: "u", at: 0, secret: "x" },
    { id: 2, email: "b", op: "u", at: 1, extra: true },
  ];
  const options = { key: ["id"], deleteWhen: "s.op = 'd'", appId: "job", offset: "at", exclude: ["secret"] };
  expect((await table.upsertStream(events, { ...options, batchSize: 1 })).ignoredColumns).toEqual([
    "trace",
    "extra",
  ]);
});

test("a column that a subquery's table lacks is told from that table's own", async () => {
  const { run } = await tableWith("delta", "id INT");
  const tables = { list: [{ customer: 1 }] };
  const { message } = await rejectionOf(run("DELETE FROM t WHERE id IN (SELECT id FROM list)", { tables }));
  expect(message).toMatch(/customer[^]*Only if the outer row's is meant/);
});
