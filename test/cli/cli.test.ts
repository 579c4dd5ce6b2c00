// The command line. What needs a process of its own runs the built command, and the rest runs in this one.
import { type ChildProcessWithoutNullStreams, spawn, spawnSync, type StdioOptions } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { describeFailure, Interrupted } from "../../src/cli/failures.js";
import { CommitUnknownError, ConflictError } from "../../src/errors.js";
import { runInProcess } from "../support/cli.js";
import { describeInFullRun, IS_FULL_RUN, oneFormat } from "../support/full-run.js";

const MAIN = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));
const ORDERS = "id,status\n1,new\n2,new\n3,new\n";
const CHANGES = "seq,op,id,status\n2,u,1,shipped\n1,u,1,paid\n3,d,2,\n4,i,4,new\n";
const UPSERT = [
  "upsert",
  "t",
  "changes.csv",
  "--key",
  "id",
  "--order-by",
  "seq",
  "--delete-when",
  "s.op = 'd'",
];

const HOME = process.cwd();
let folder: string;
const inFolder = (name: string) => path.join(folder, name);
const filesIn = (name: string) => readdirSync(inFolder(name), { recursive: true }).sort();

beforeEach(() => {
  folder = mkdtempSync(path.join(os.tmpdir(), "lakemerge-cli-"));
  mkdirSync(inFolder("tmp"));
  writeFileSync(inFolder("orders.csv"), ORDERS);
  writeFileSync(inFolder("changes.csv"), CHANGES);
  vi.stubEnv("TMPDIR", inFolder("tmp"));
  process.chdir(folder);
});

afterEach(() => {
  process.chdir(HOME);
  vi.unstubAllEnvs();
  const leftOver = filesIn("tmp");
  rmSync(folder, { recursive: true });
  expect(leftOver).toEqual([]);
});

function start(args: string[], nodeFlags: string[] = []) {
  const child = spawn(process.execPath, [...nodeFlags, MAIN, ...args], { cwd: folder });
  // A command that fails early never reads its input.
  child.stdin.on("error", () => undefined);
  return child;
}

async function outcome(child: ChildProcessWithoutNullStreams) {
  let stdout = "";
  let stderr = "";
  child.stdout.setEncoding("utf8").on("data", (text) => (stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (stderr += text));
  const [code] = await once(child, "close");
  return { code, stdout, stderr };
}

function runBuilt(args: string[], input: string | Buffer = "") {
  const child = start(args);
  child.stdin.end(input);
  return outcome(child);
}

function run(args: string[], input?: string | Buffer) {
  // A stream looks at the file descriptor of its input.
  return args[0] === "stream" ? runBuilt(args, input) : runInProcess(args, input);
}

async function text(args: string[], input?: string | Buffer) {
  const { code, stdout, stderr } = await run(args, input);
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return stdout;
}

async function json(args: string[], input?: string | Buffer) {
  const lines = (await text([...args, "--json"], input)).split("\n").slice(0, -1);
  return lines.map((line) => JSON.parse(line));
}

const createOrders = (format = "delta") => text(["create", "t", "--format", format, "--from", "orders.csv"]);
const orders = async () =>
  (await json(["sql", "SELECT * FROM 't' ORDER BY id"])).map(({ id, status }) => `${id} ${status}`);

test("sql reads the files that it binds as the flags say", async () => {
  mkdirSync(inFolder("odd/k=7"), { recursive: true });
  writeFileSync(inFolder("odd/k=7/part"), '1|NA|-|"a\\tb"\n');
  const flags = "--no-header --columns id,a,b,c --null-text NA --null-text - --quote= --escape \\".split(" ");
  expect(await json(["sql", "FROM f", "--table", "f=odd", ...flags])).toEqual([
    { id: 1, a: null, b: null, c: '"a\tb"', k: 7 },
  ]);
});

test.runIf(IS_FULL_RUN)(
  "a folder with both formats' metadata needs --format, and vacuum lists its orphans",
  async () => {
    await createOrders("iceberg");
    mkdirSync(inFolder("t/_delta_log"));
    writeFileSync(inFolder(`t/_delta_log/${"0".repeat(20)}.json`), "");
    const orphan = "t/metadata/0a0a0a0a-0a0a-4a0a-8a0a-0a0a0a0a0a0a-m0.avro";
    writeFileSync(inFolder(orphan), "");
    const vacuum = ["vacuum", "t", "--orphan-grace", "0"];
    expect(await run(vacuum)).toMatchObject({ code: 2, stderr: expect.stringContaining("--format iceberg") });
    expect(await text([...vacuum, "--format", "iceberg"])).toMatch(
      new RegExp(`Orphans deleted.*\\n.*${orphan}`),
    );
    expect(await json(["sql", "DELETE FROM 't'", "--format", "iceberg"])).toMatchObject([{ deleted: 3 }]);
  },
);

describeInFullRun("flags that only one command has", () => {
  test("stream takes parameters and Debezium's events, and names the fields that it ignored", async () => {
    await createOrders();
    const byParameter = ["stream", "t", "--key", "id", "--delete-when", "s.op = ?", "--param", "gone"];
    const events = '{"id":1,"op":"gone"}\n{"id":2,"op":"","trace":"x"}\n{"id":2,"trace":"y"}';
    expect(await run([...byParameter, "--batch-size", "2"], events)).toMatchObject({
      code: 0,
      stderr: "Ignored fields: trace.\n",
    });
    await text(["stream", "t", "--key", "id", "--event-format", "debezium"], '{"op":"d","before":{"id":3}}');
    expect(await orders()).toEqual(["2 null"]);
  });

  test("stream warns of a short replay, stops at mostly bad events, and takes mended dead letters", async () => {
    await text(["create", "t", "--format", "delta", "--schema", "id INT"]);
    const job = [
      "stream",
      "t",
      "--key",
      "id",
      "--app-id",
      "job",
      "--offset",
      "o",
      "--no-topic",
      "--batch-bytes",
      "1MB",
    ];
    const events = '{"o":1,"id":1}\n{"o":2,"id":"two"}\n{"o":3,"id":3}\n';
    expect(await run([...job, "--dead-letter", "dead", "--max-rejected-share", "0"], events)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^error TOO_MANY_REJECTED/),
    });
    await text([...job, "--dead-letter", "dead"], events);
    expect(await run(job, '{"o":1,"id":1}')).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/^warning REPLAY_UNCHECKED/),
    });
    const mended = readFileSync(inFolder("dead"), "utf8").replace('\\"two\\"', "2");
    expect(await text([...job, "--from-dead-letters"], mended)).toMatch(/1 event: 1 inserted/);
    const stdio = [openSync(inFolder("dead"), "r"), "pipe", "pipe"] satisfies StdioOptions;
    const own = spawnSync(process.execPath, [MAIN, ...job, "--from-dead-letters", "--dead-letter", "dead"], {
      cwd: folder,
      stdio,
    });
    expect([own.status, String(own.stderr)]).toEqual([
      2,
      expect.stringMatching(/names the file that is being read/),
    ]);
  });

  test("alter removes a property, restore takes a time, and changes follows at an interval", async () => {
    await createOrders();
    await text(["alter", "t", "--set-property", "a,b=1", "--set-property", "c=2"]);
    await text(["alter", "t", "--unset-property", "a,b"]);
    const [{ properties }] = await json(["describe", "t"]);
    expect([properties["a,b"], properties.c]).toEqual([undefined, "2"]);
    const [{ timestamp }] = await json(["history", "t", "--limit", "1"]);
    const following = json([
      "changes",
      "t",
      "--from",
      "4",
      "--to",
      "4",
      "--follow",
      "--poll-interval",
      "50ms",
    ]);
    await text(["sql", "DELETE FROM 't' WHERE id = 1"]);
    expect(await following).toMatchObject([{ id: 1, _change_type: "delete" }]);
    expect(await json(["restore", "t", "--version", timestamp])).toMatchObject([{ restoredVersion: 3 }]);
  });
});

describe("help and usage", () => {
  test.each([
    "",
    "create",
    "append",
    "upsert",
    "overwrite",
    "sql",
    "alter",
    "changes",
    "describe",
    "history",
  ])("%s --help has an example, and does not load DuckDB", async (command) => {
    const child = start([command, "--help"].filter(Boolean), ["--no-addons"]);
    const { code, stdout } = await outcome(child);
    expect(code).toBe(0);
    expect(stdout).toContain(`Examples:\n  lakemerge ${command}`);
  });

  test("--version is the package's", async () => {
    const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
    expect(await runBuilt(["--version"])).toEqual({ code: 0, stdout: `${version}\n`, stderr: "" });
  });

  test.each([
    ["upsret", "Did you mean upsert?"],
    ["merge", "Did you mean sql?"],
    ["upsert t f --key id --dryrun", "Did you mean --dry-run?"],
    ["upsert t f --key --dry-run", "--key needs a value"],
    ["upsert t f --key id --dry-run=false", "--dry-run takes no value"],
    ["upsert t f --max-deleted some", "--max-deleted must be a whole number"],
    ["append t", "FILE is missing"],
    ["append t a.csv b.csv", "one argument too many"],
    ["append t f --txn 5", "APP:VERSION"],
    ["append t f --mode fast", "merge-on-read or copy-on-write"],
    ["append t f --txn a:1 --txn a:2", "given twice"],
    ["create t --format delta", "--schema, --from or both"],
    ["history t --limit 1.5", "whole number"],
    ["restore t", "--version is missing"],
    ["sql x --null-text NA", "--table NAME=FILE"],
    ["sql x --param 1 --named-param a=1", "cannot be used together"],
    ["describe t --version=-x", "must be a version, a snapshot id, a time"],
    ["sql x --table t", "NAME=VALUE"],
  ])("refuses %s", async (line, message) => {
    const { code, stdout, stderr } = await run(line.split(" "));
    expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
    expect(stderr).toMatch(/^error USAGE: /);
    expect(stderr).toContain(message);
  });
});

describe.each(oneFormat("iceberg"))("on %s", (format) => {
  test("creates, upserts, and looks back", async () => {
    expect(await createOrders(format)).toMatch(/^rows +3$/m);
    const report = await text(UPSERT);
    expect(report).toMatch(/^Committed version \d+: 1 inserted, 1 updated, 1 deleted\./);
    expect(await orders()).toEqual(["1 shipped", "3 new", "4 new"]);

    const [newest, before, ...rest] = await json(["history", "t", "--limit", "2"]);
    expect([newest.version - before.version, rest]).toEqual([1, []]);
    expect(await json(["describe", "t"])).toMatchObject([{ format, rows: 3, deletedRows: 2 }]);
    for (const past of [`--version=${before.version}`, `--version=${before.timestamp}`]) {
      expect(await json(["describe", "t", past])).toMatchObject([
        { version: before.version, deletedRows: 0 },
      ]);
    }
    const past = `SELECT id FROM 't' VERSION AS OF ${before.version} ORDER BY id`;
    expect(await json(["sql", past])).toEqual([{ id: 1 }, { id: 2 }, { id: 3 }]);
  });

  test.runIf(IS_FULL_RUN)("a dry run and EXPLAIN show the work, and write nothing", async () => {
    await createOrders(format);
    const files = filesIn("t");
    const report = await text([...UPSERT, "--dry-run"]);
    expect(report).toMatch(/^Dry run .*1 inserted, 1 updated, 1 deleted/);
    expect(report).toMatch(/files pruned +0\n +files scanned +1 .*\n +columns read +id/);
    expect(report).toMatch(/Rows to update:\nid +status\n.*\n +1 +shipped/);
    expect(await text(["sql", "EXPLAIN DELETE FROM 't' WHERE id > 9"])).toMatch(/pruned +1/i);
    expect(filesIn("t")).toEqual(files);
  });

  test.runIf(IS_FULL_RUN)("--txn skips a replay, and --if-not-exists keeps the table", async () => {
    await createOrders(format);
    const append = ["append", "t", "changes.csv", "--txn", "job:eu:9007199254740993"];
    expect(await text(append)).toMatch(/ignored source columns +seq, op/);
    expect(await text(append)).toMatch(/^Skipped/);
    const again = ["create", "t", "--format", format, "--from", "orders.csv", "--if-not-exists"];
    expect(await json(again)).toMatchObject([{ rows: 7 }]);
  });
});

describeInFullRun("flags", () => {
  test("the flags of upsert, overwrite and alter reach the library", async () => {
    await text([
      "create",
      "t",
      "--format",
      "iceberg",
      "--schema",
      "id INT PRIMARY KEY, status VARCHAR",
      "--from",
      "orders.csv",
    ]);
    const altering = [
      "alter",
      "t",
      "--add-columns",
      "seen INT",
      "--rename-columns",
      "status=stage,stage=state",
      "--create-branch",
      "b",
    ];
    expect(await text(altering)).toMatch(/^Altered\. Changed columns: state, seen\./);
    const sync =
      "upsert t - --branch b --partial --evolve-schema --exclude op --skip-unchanged-ignore seen".split(" ");
    const events = '{"id":1,"seen":1,"op":"u"}\n{"id":2,"note":"hi"}\n';
    expect((await run([...sync, "--delete-missing", "--max-deleted", "0"], events)).stderr).toMatch(
      /TOO_MANY_DELETES/,
    );
    expect(await json([...sync, "--delete-missing-where", "id > 2"], events)).toMatchObject([
      { updated: 1, deleted: 1, changedColumns: ["note"] },
    ]);
    await text(
      ["overwrite", "t", "-", "--where", "id = 1", "--branch", "b", "--evolve-schema"],
      "id,seen\n1,5\n",
    );
    expect(await json(["sql", "FROM 't' VERSION AS OF 'b' ORDER BY id"])).toEqual([
      { id: 1, state: null, seen: 5, note: null },
      { id: 2, state: "new", seen: null, note: "hi" },
    ]);
  });

  test("--partition-by splits on top-level commas, and --property on the first =", async () => {
    const create = ["create", "t", "--format", "iceberg", "--schema", "id BIGINT, region VARCHAR"];
    const [table] = await json([
      ...create,
      "--partition-by",
      "bucket(16, id), region",
      "--property",
      "a=b=c",
    ]);
    expect(table).toMatchObject({ partitionBy: ["bucket(16, id)", "region"], properties: { a: "b=c" } });
  });

  test("--version takes the snapshot id that history prints", async () => {
    await createOrders("iceberg");
    expect((await run(["describe", "t", "--version=-9007199254740993"])).stderr).toContain(
      "VERSION_NOT_FOUND",
    );
    const id = /"snapshotId":(\d+)/.exec(await text(["history", "t", "--json"]))?.[1];
    expect(await text(["describe", "t", `--version=${id}`])).toContain(id);
  });

  test("parameters are data", async () => {
    await createOrders();
    const update = ["sql", "--table", "o=t", "UPDATE o SET status = ? WHERE id = ?"];
    expect(await json([...update, "--param", "a='b'", "--param", "2"])).toMatchObject([{ updated: 1 }]);
    const select = ["sql", "-", "--named-param", "s=a='b'"];
    expect(await json(select, "SELECT id FROM 't' WHERE status = $s")).toEqual([{ id: 2 }]);
    expect(await json(["sql", "SELECT $1::INTEGER AS n", "--param", "-5"])).toEqual([{ n: -5 }]);
  });

  test("--delimiter and --null-text reach the reader", async () => {
    await createOrders();
    await text(
      ["append", "t", "-", "--delimiter", "\\t", "--null-text", "NA"],
      "id\tstatus\n4\tNA\n5\ta,b\n",
    );
    expect((await orders()).slice(3)).toEqual(["4 null", "5 a,b"]);
  });
});

describeInFullRun("standard input", () => {
  test("its format is detected", async () => {
    await createOrders();
    const dataFile = readdirSync(inFolder("t")).find((name) => name.endsWith(".parquet"));
    const inputs = [
      "id,status\n4,csv\n",
      '{"id":5,"status":"lines"}\n',
      ' [{"id":6,"status":"array"}]',
      gzipSync("id,status\n7,gzip\n"),
      readFileSync(inFolder(`t/${dataFile}`)),
    ];
    for (const input of inputs) await text(["upsert", "t", "-", "--key", "id"], input);
    expect(await orders()).toEqual(["1 new", "2 new", "3 new", "4 csv", "5 lines", "6 array", "7 gzip"]);
  });

  test("the read options are flags", async () => {
    const input = Buffer.from("Title;x;y\nn;day;name\n1.234;01/02/26;\xDF\n", "latin1");
    const flags = "--skip-lines 1 --encoding windows-1251 --date-format DD/MM/YY --decimal-separator ,";
    await text(["create", "t", "--format", "delta", "--from", "-", ...flags.split(" ")], input);
    expect(JSON.parse(await text(["sql", "FROM 't'", "--json"]))).toEqual({
      n: 1234,
      day: "2026-02-01",
      name: "Я",
    });
  });

  test("an error does not name the temporary copy", async () => {
    await createOrders();
    const { code, stderr } = await runBuilt(["append", "t", "-", "--input-format", "parquet"], ORDERS);
    expect(code).toBe(2);
    expect(stderr).toContain("standard input");
    expect(stderr).not.toContain(folder);
  });
});

describeInFullRun("output", () => {
  const VALUES = `SELECT 9223372036854775807 AS big, 12345678901234567890.123456789::DECIMAL(38,9) AS exact,
    'NaN'::DOUBLE AS nan, '\\x00\\xFF'::BLOB AS bytes, MAP {1: [9007199254740993, NULL]} AS map`;
  const LINE =
    '{"big":9223372036854775807,"exact":"12345678901234567890.123456789","nan":"NaN",' +
    '"bytes":"\\\\x00\\\\xFF","map":{"1":[9007199254740993,null]}}\n';

  test("JSON keeps every digit, and can be loaded again", async () => {
    expect(await text(["sql", VALUES, "--json"])).toBe(LINE);
    const schema = "big BIGINT, exact DECIMAL(38,9), nan DOUBLE, bytes BLOB, map MAP(INTEGER, BIGINT[])";
    await text(["create", "t", "--format", "iceberg", "--schema", schema, "--from", "-"], LINE);
    expect(await text(["sql", "SELECT * FROM 't'", "--json"])).toBe(LINE);
  });

  test("tables are aligned", async () => {
    const query = "FROM (VALUES ('東京', 5, 'x'), ('a', 1000, NULL)) AS v(city, n, note)";
    expect((await text(["sql", query])).split("\n")).toEqual([
      "city     n  note",
      "----  ----  ----",
      "東京     5  x",
      "a     1000  NULL",
      "(2 rows)",
      "",
    ]);
  });

  test("control characters never reach the terminal", async () => {
    const value = "\x1b[2J\x9b\r\u202e";
    const escaped = "\\u001b[2J\\u009b\\r\\u202e";
    expect(await text(["sql", "SELECT ? AS v", "--param", value])).toContain(escaped);
    expect(await text(["sql", "SELECT ? AS v", "--param", value, "--json"])).toBe(`{"v":"${escaped}"}\n`);
    expect((await run(["describe", value])).stderr).toContain(escaped);
  });

  test("a stream writes all its events though its output is closed", async () => {
    await createOrders();
    const child = start(["stream", "t", "--key", "id", "--json", "--batch-size", "1"]);
    child.stdout.destroy();
    child.stdin.end([4, 5, 6].map((id) => `{"id":${id},"status":"x"}\n`).join(""));
    expect(await outcome(child)).toMatchObject({ code: 0, stderr: "" });
    expect(await orders()).toHaveLength(6);
  });

  test("an endless result streams, and a closed pipe ends it quietly", async () => {
    const child = start(["sql", "SELECT * FROM range(1000000000000)"]);
    child.stdout.once("data", () => child.stdout.destroy());
    expect(await outcome(child)).toMatchObject({ code: 0, stderr: "" });
  });
});

describeInFullRun("failures", () => {
  test("show a code and no stack, and leave the table alone", async () => {
    await createOrders();
    const files = filesIn("t");
    const failures: [string[], string][] = [
      [["describe", "nowhere"], "TABLE_NOT_FOUND"],
      [["append", "t", "nothing.csv"], "SOURCE_NOT_FOUND"],
      [["sql", "UPDATE 't' SET"], "SYNTAX"],
      [["sql", "UPDATE 't' SET colour = 1"], "UNKNOWN_COLUMN"],
      [["sql", "UPDATE 't' SET id = status"], "BAD_CAST"],
      [["upsert", "t", "changes.csv", "--key", "id"], "DUPLICATE_KEY"],
    ];
    for (const [args, errorCode] of failures) {
      const { code, stdout, stderr } = await run(args);
      expect(stderr).toMatch(new RegExp(`^error ${errorCode}: `));
      expect(stderr).not.toMatch(/^\s+at .*:\d+/m);
      expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
    }
    expect(filesIn("t")).toEqual(files);
  });

  test("a damaged table exits with 1", async () => {
    await createOrders();
    writeFileSync(inFolder("t/_delta_log/00000000000000000000.json"), "{ not JSON");
    expect(await runBuilt(["describe", "t"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("DAMAGED_FILE"),
    });
  });

  test("a conflict exits with 3, and an unknown outcome with 4, even after Ctrl-C", () => {
    const interrupted = AbortSignal.abort(new Interrupted("SIGINT"));
    expect(
      describeFailure(new ConflictError("ROW_CONFLICT", ""), new AbortController().signal).exitCode,
    ).toBe(3);
    expect(describeFailure(new CommitUnknownError(""), interrupted).exitCode).toBe(4);
  });
});

describeInFullRun("signals", () => {
  const PATIENCE = { timeout: 60_000 };

  test("SIGINT while reading standard input removes the private copy", async () => {
    await createOrders();
    const child = start(["append", "t", "-"]);
    child.stdin.write(ORDERS);
    const spool = await vi.waitUntil(
      () => readdirSync(inFolder("tmp")).find((name) => existsSync(inFolder(`tmp/${name}/input`))),
      PATIENCE,
    );
    expect(statSync(inFolder(`tmp/${spool}`)).mode & 0o077).toBe(0);
    child.kill("SIGINT");
    expect(await outcome(child)).toEqual({ code: 130, stdout: "", stderr: "Stopped by SIGINT.\n" });
    expect(existsSync(inFolder(`tmp/${spool}`))).toBe(false);
  });

  test("SIGTERM stops a write, and leaves the table as it was", async () => {
    await createOrders();
    const files = filesIn("t");
    const child = start(["sql", "INSERT INTO 't' SELECT max(range), 'slow' FROM range(1000000000000)"]);
    await vi.waitUntil(() => filesIn("tmp").length > 0, PATIENCE);
    child.kill("SIGTERM");
    expect(await outcome(child)).toMatchObject({ code: 143 });
    expect(filesIn("t")).toEqual(files);
  });

  test("SIGINT is heeded while nobody reads the output", async () => {
    const child = start(["sql", "SELECT repeat('x', 1000) FROM range(1000000000)", "--json"]);
    await once(child.stdout, "readable");
    child.stdout.on("readable", () => undefined);
    child.kill("SIGINT");
    expect(await once(child, "exit")).toEqual([130, null]);
    child.stdout.destroy();
  });
});
