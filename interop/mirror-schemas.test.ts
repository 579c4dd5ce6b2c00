// A mirror of PostgreSQL under DDL. Each change either is followed in place, or has the table copied again.
import { describe, expect, test } from "vitest";
import { inTurn } from "../test/support/turns.js";
import { eventually, SourceDatabase } from "./harness/mirror.js";
import { FORMATS } from "./harness/shared-table.js";

const TABLE = (
  name: string,
) => `CREATE TABLE ${name} (id int PRIMARY KEY, a varchar(9), b text, n int, m mood, d numeric(5,0));
  INSERT INTO ${name} SELECT i, 'a' || i, 'b' || i, i, 'calm', i FROM generate_series(1, 4) i`;
const PARTITIONED = (
  name: string,
) => `CREATE TABLE ${name} (id int PRIMARY KEY, a text, n int) PARTITION BY RANGE (id);
  CREATE TABLE ${name}_1 PARTITION OF ${name} FOR VALUES FROM (0) TO (3);
  CREATE TABLE ${name}_2 (n int, a text, id int NOT NULL); ALTER TABLE ${name} ATTACH PARTITION ${name}_2 FOR VALUES FROM (3) TO (100);
  INSERT INTO ${name} SELECT i, 'a' || i, i FROM generate_series(1, 4) i`;

/** By the table's name, for which `$` stands: whether it is copied again, and the statements. */
const CHANGES: Readonly<Record<string, readonly [copies: boolean | "on Delta", ...statements: string[]]>> = {
  added: [
    false,
    "ALTER TABLE $ ADD x text",
    "UPDATE $ SET x = 'x' WHERE id = 2",
    "ALTER TABLE $ ADD y int, ALTER x SET DEFAULT 'y'",
  ],
  added_in_a_transaction: [
    false,
    "INSERT INTO $ VALUES (8); ALTER TABLE $ ADD x text; INSERT INTO $ (id, x) VALUES (9, 'x')",
  ],
  renamed: [
    false,
    "ALTER TABLE $ RENAME a TO x",
    "UPDATE $ SET x = 'x' WHERE id = 2",
    "ALTER TABLE $ RENAME x TO y",
  ],
  key_renamed: [
    false,
    "ALTER TABLE $ REPLICA IDENTITY FULL",
    "ALTER TABLE $ RENAME id TO x",
    "UPDATE $ SET x = 20 WHERE x = 2",
    "ALTER TABLE $ RENAME x TO id",
  ],
  dropped: [
    false,
    "ALTER TABLE $ DROP a",
    "UPDATE $ SET b = 'x' WHERE id = 2",
    "ALTER TABLE $ DROP b, ADD x int",
  ],
  longer_text: [false, "ALTER TABLE $ ALTER a TYPE text"],
  vacuumed: [false, "VACUUM FULL $"],
  new_label: [
    false,
    "ALTER TYPE mood ADD VALUE IF NOT EXISTS 'glad'",
    "UPDATE $ SET m = 'glad' WHERE id = 2",
  ],
  label_mended: [
    true,
    "ALTER TYPE mood ADD VALUE 'tierd'",
    "UPDATE $ SET m = 'tierd' WHERE id = 2",
    "ALTER TYPE mood RENAME VALUE 'tierd' TO 'tired'",
  ],
  awkward_name: [false, `ALTER TABLE $ ADD "first name" text`, `UPDATE $ SET "first name" = 'x'`],
  more_digits: ["on Delta", "ALTER TABLE $ ALTER d TYPE numeric(20,0)", "UPDATE $ SET d = 1e15 WHERE id = 2"],
  swapped: [true, "ALTER TABLE $ RENAME a TO x; ALTER TABLE $ RENAME b TO a; ALTER TABLE $ RENAME x TO b"],
  made_again: [true, "ALTER TABLE $ DROP d", "ALTER TABLE $ ADD d numeric(5,0)"],
  taken_over: [true, "ALTER TABLE $ DROP a", "ALTER TABLE $ RENAME b TO a"],
  defaulted: [true, "ALTER TABLE $ ADD x int DEFAULT 7; ALTER TABLE $ ALTER x DROP DEFAULT"],
  numbered: [true, "ALTER TABLE $ ADD x serial"],
  wider_key: [true, "ALTER TABLE $ ALTER id TYPE bigint", "INSERT INTO $ VALUES (5000000000)"],
  recomputed: [true, "ALTER TABLE $ ALTER n TYPE int USING n * 10"],
  other_key: [true, "ALTER TABLE $ DROP CONSTRAINT $_pkey, ADD PRIMARY KEY (a)"],
  replaced: [
    true,
    "CREATE TABLE $_new (id int PRIMARY KEY, n int); INSERT INTO $_new VALUES (3, 3); DROP TABLE $; ALTER TABLE $_new RENAME TO $",
  ],
  p_moved: [
    false,
    "UPDATE $ SET id = 50 WHERE id = 2",
    "CREATE TABLE $_3 PARTITION OF $ FOR VALUES FROM (100) TO (200)",
    "INSERT INTO $ VALUES (100, 'x')",
  ],
  p_attached_empty: [
    false,
    "CREATE TABLE $_3 (LIKE $); ALTER TABLE $ ATTACH PARTITION $_3 FOR VALUES FROM (100) TO (200)",
    "ALTER TABLE $ ADD x int",
  ],
  p_attached: [
    true,
    "CREATE TABLE $_3 (LIKE $); INSERT INTO $_3 VALUES (100); ALTER TABLE $ ATTACH PARTITION $_3 FOR VALUES FROM (100) TO (200)",
  ],
  p_away_and_back: [
    true,
    "ALTER TABLE $ DETACH PARTITION $_1",
    "UPDATE $_1 SET a = 'mended'",
    "ALTER TABLE $ ATTACH PARTITION $_1 FOR VALUES FROM (0) TO (3)",
  ],
  p_filled_and_emptied: [
    true,
    "CREATE TABLE $_3 PARTITION OF $ FOR VALUES FROM (100) TO (200)",
    "INSERT INTO $ VALUES (100)",
    "TRUNCATE $_3",
  ],
  p_dropped: [true, "DROP TABLE $_1"],
  p_truncated: [true, "TRUNCATE $_1"],
  p_defaulted: [true, "ALTER TABLE $ ADD x int DEFAULT 7"],
  p_come_and_gone: [
    true,
    "CREATE TABLE $_3 PARTITION OF $ FOR VALUES FROM (100) TO (200)",
    "INSERT INTO $ VALUES (100)",
    "DROP TABLE $_3",
  ],
};

describe.each(FORMATS)("%s", (format) => {
  test("DDL between two runs, with changes of rows before and after it", async () => {
    const names = Object.keys(CHANGES);
    const source = await SourceDatabase.create(
      `CREATE TYPE mood AS ENUM ('calm'); ${names.map((name) => (name.startsWith("p_") ? PARTITIONED : TABLE)(name)).join("; ")}`,
    );
    const mirror = source.mirror(format);
    await mirror.sync();
    for (const [name, [, ...statements]] of Object.entries(CHANGES))
      await source.run(
        ...["UPDATE $ SET n = -1 WHERE id = 4", ...statements, "UPDATE $ SET n = -2 WHERE id = 3"].map(
          (own) => own.replaceAll("$", name),
        ),
      );
    await mirror.sync();
    const copied = mirror.takeWarnings("COPYING_AGAIN").map((message) => /^public\.(\w+)/.exec(message)?.[1]);
    const expected = names.filter((name) =>
      [true, format === "delta" && "on Delta"].filter(Boolean).includes(CHANGES[name]![0]),
    );
    expect(copied.sort()).toEqual(expected.sort());
    for (const name of names)
      await source.expectMirrored(mirror, name, {
        inSpark: ["renamed", "dropped", "wider_key"].includes(name),
      });

    await source.run("ALTER TYPE mood RENAME VALUE 'calm' TO 'quiet'");
    await mirror.sync({ tables: ["added"] });
    await source.expectMirrored(mirror, "added");
    // The slot has moved on without the others, so one that comes back is copied.
    await source.run("DELETE FROM p_moved WHERE id = 1");
    await mirror.sync({ tables: ["added"] });
    await mirror.sync({ tables: ["added", "p_moved"] });
    await source.expectMirrored(mirror, "p_moved");
  });
});

test.each(inTurn(FORMATS, 0))("%s: DDL while the job runs", async (format) => {
  const source = await SourceDatabase.create(
    `CREATE TYPE mood AS ENUM ('calm'); ${TABLE("t")}; ${TABLE("gone")}`,
  );
  const mirror = source.mirror(format);
  await mirror.sync();
  const running = mirror.start();
  for (const name of ["added", "dropped", "recomputed"]) {
    const statements = CHANGES[name]!.slice(1) as string[];
    await source.run(
      ...statements.map((own) => own.replaceAll("$", "t").replace(", ADD x int", "")),
      "UPDATE t SET n = n + 1",
    );
    await eventually(() => source.expectMirrored(mirror, "t"));
  }
  await source.run("DROP TABLE gone; CREATE TABLE later AS SELECT 1 AS id; UPDATE t SET n = 0");
  await eventually(() =>
    expect(mirror.warnings.map(({ message }) => message).join("\n")).toMatch(
      /later has no primary key[^]*gone was dropped/,
    ),
  );
  await source.run("ALTER TABLE later ADD PRIMARY KEY (id); UPDATE t SET n = 1");
  await eventually(() => source.expectMirrored(mirror, "later"));
  expect(await mirror.rows("public.gone")).toHaveLength(4);

  await source.run("ALTER TABLE later RENAME TO moved", "INSERT INTO moved VALUES (3)");
  await eventually(() => source.expectMirrored(mirror, "moved"));
  await source.run("ALTER TABLE moved RENAME TO later");
  await eventually(() => source.expectMirrored(mirror, "later"));

  const slow = await source.session();
  await slow.query("BEGIN; SELECT pg_current_xact_id()");
  await source.run(
    "CREATE TABLE newest (id int PRIMARY KEY); INSERT INTO newest VALUES (1); UPDATE t SET n = 5",
  );
  await eventually(() => source.expectMirrored(mirror, "t"));
  await slow.query("COMMIT");
  await eventually(() => source.expectMirrored(mirror, "newest"));

  await source.run("ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO later VALUES (2)");
  await expect(running.ended).rejects.toThrow(/public.t has no primary key[^]*--drop/);
  // It is no longer published, or PostgreSQL would refuse this.
  await source.run("UPDATE t SET n = 2");
});
