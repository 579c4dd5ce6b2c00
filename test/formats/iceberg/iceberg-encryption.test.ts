import { randomBytes } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { iceberg } from "../../../src/formats/iceberg/iceberg.js";
import type { ConnectOptions } from "../../../src/index.js";
import { KeyService } from "../../../src/kms/key-service.js";
import { decryptStream, encryptStream, readEncryptedRange } from "../../../src/storage/gcm-stream.js";
import { LocalStorage } from "../../../src/storage/local.js";
import { FileKey } from "../../../src/table/file-key.js";
import { systemAmbient } from "../../../src/util/ambient.js";
import { runInProcess } from "../../support/cli.js";
import { FarDisk } from "../../support/far-disk.js";
import { editNewestMetadata } from "../../support/iceberg.js";
import { ENCRYPTED, filesHolding, memoryKms } from "../../support/kms.js";
import { listFiles, tempFolder, tempLake } from "../../support/lake.js";
import { collect, rejectionOf, tableWith } from "../../support/tables.js";

const SCHEMA = "id INT PRIMARY KEY, n INT, note VARCHAR";
const PLANTED = "planted-value";
const UNCOMPRESSED = {
  "write.parquet.compression-codec": "uncompressed",
  "write.manifest.compression-codec": "uncompressed",
};
const rowsOf = (...ids: number[]) => ids.map((id) => ({ id, n: 0, note: PLANTED }));

async function encryptedTable(setup: Parameters<typeof tableWith>[2] = {}, options: ConnectOptions = {}) {
  const kms = memoryKms();
  const lake = await tempLake({ kms, ...options });
  const properties = { ...ENCRYPTED, ...setup.properties };
  return {
    kms,
    ...(await tableWith("iceberg", SCHEMA, { lake, files: [rowsOf(1, 2, 3, 4, 5)], ...setup, properties })),
  };
}

async function metadataOf(location: string) {
  const version = await readFile(join(location, "metadata", "version-hint.text"), "utf8");
  return JSON.parse(await readFile(join(location, "metadata", `v${version}.metadata.json`), "utf8"));
}

describe.each(["local", "remote"])("a %s table", (place) => {
  test("gives what a plain one does after every kind of write, and never holds a value or a key", async () => {
    const [kms, tempDir] = [memoryKms(), await tempFolder()];
    const sought: (string | Buffer)[] = [PLANTED];
    const leaks: string[] = [];
    let watched: string | undefined;
    // Just before each file goes into the table, when all of a write's drafts exist.
    const storage = place === "remote" ? new FarDisk() : new LocalStorage();
    const publish = storage.publish.bind(storage);
    storage.publish = async (...given) => {
      if (watched) leaks.push(...(await filesHolding(watched, sought)));
      return publish(...given);
    };
    const lake = await tempLake({ kms, tempDir }, { storage });
    const live = async (properties: Record<string, string>) => {
      const { table, location, run, query, tuples } = await tableWith("iceberg", `${SCHEMA}, v VARIANT`, {
        lake,
        partitionBy: ["note"],
        properties: { ...UNCOMPRESSED, "write.parquet.row-group-size-bytes": "40000", ...properties },
      });
      watched = "encryption.key-id" in properties ? location : undefined;
      const seen: unknown[] = [];
      await run(`INSERT INTO t SELECT i, i % 7, '${PLANTED}', NULL FROM range(9000) r(i)`);
      for (const mode of ["copy-on-write", "merge-on-read"] as const) {
        seen.push((await run("UPDATE t SET n = n + 1 WHERE id IN (5, 6)", { mode })).bytesCopied > 0);
        await table.upsert(
          [
            { id: 7, n: 70, note: "other", v: "[1]" },
            { id: -mode.length, n: 0, note: PLANTED, v: null },
          ],
          { mode },
        );
        await run(`DELETE FROM t WHERE id = ${mode === "copy-on-write" ? 8000 : 10}`, { mode });
      }
      await table.upsertStream(
        [
          { id: 11, n: 110, note: PLANTED },
          { id: 12, n: 120, note: PLANTED },
        ],
        { batchSize: 1 },
      );
      seen.push(
        (await collect(table.changes({ from: 1 })))
          .map(({ type, row }) => JSON.stringify([type, row]))
          .sort(),
      );
      seen.push(await query("SELECT count(*) AS n FROM t VERSION AS OF 1 WHERE n = 3"));
      await table.compact({ purge: true });
      await run("DELETE FROM t WHERE id = 13");
      const keys = await Promise.all((await keysIn(location, kms)).map((key) => Buffer.from(key)));
      if (watched)
        sought.push(
          ...[...keys, ...kms.keys].flatMap((key) => [key, key.toString("base64"), key.toString("hex")]),
        );
      const holding = await filesHolding(location, sought);
      await table.vacuum({ retain: "0" });
      const { problems, bytesUnchecked } = await table.verify();
      return { seen: [...seen, problems, bytesUnchecked, await tuples()], holding, keys, location };
    };
    const [plain, encrypted] = [await live({}), await live(ENCRYPTED)];
    expect(encrypted.seen).toEqual(plain.seen);
    expect([plain.seen[0], plain.holding.length > 0, encrypted.keys.length > 0]).toEqual([true, true, true]);
    expect([encrypted.holding, leaks, await filesHolding(tempDir, sought)]).toEqual([[], [], []]);
    // The key encryption key, and the one list's.
    expect((await metadataOf(encrypted.location))["encryption-keys"]).toHaveLength(2);
    await lake.close();
    expect(await listFiles(tempDir)).toEqual([]);
  });
});

/** Of the live data files and vectors. */
async function keysIn(location: string, kms: ReturnType<typeof memoryKms>) {
  const context = {
    storage: new LocalStorage(),
    ambient: systemAmbient,
    parquet: undefined!,
    kms: new KeyService(kms, Date.now),
  };
  const { files } = await (await iceberg.open(context, location).snapshot()).listFiles();
  const keys = files.flatMap(({ key, vector }) => [
    key,
    vector && "key" in vector.content ? vector.content.key : undefined,
  ]);
  expect(inspect(keys, { depth: 9, showHidden: false }) + JSON.stringify(keys)).not.toMatch(
    /Buffer|Uint8Array/,
  );
  return keys.flatMap((own) => (own ? [own.key] : []));
}

test("a query decrypts only the row groups that its filter may take", async () => {
  const [kms, storage] = [memoryKms(), new FarDisk()];
  const { run, query, table } = await tableWith("iceberg", "id INT, day DATE, note VARCHAR", {
    lake: await tempLake({ kms }, { storage }),
    properties: { ...ENCRYPTED, ...UNCOMPRESSED, "write.parquet.row-group-size-bytes": "100000" },
  });
  await run(
    "INSERT INTO t SELECT i, DATE '2026-01-01' + (i // 1000)::INT, nullif(md5(i::TEXT), md5('7')) FROM range(30000) r(i) ORDER BY i",
  );
  await run("DELETE FROM t WHERE id = 15001");
  const { sizeBytes } = await table.describe();
  const filters = {
    "id BETWEEN 15000 AND 15002": 2,
    "day = '2026-01-30'": 1000,
    "note IS NULL": 1,
    "id IN (3, 29999)": 2,
  };
  for (const [where, count] of Object.entries(filters)) {
    storage.forget();
    storage.reads.length = 0;
    expect(await query(`FROM t WHERE ${where}`)).toHaveLength(count);
    expect(await query(`SELECT count(*)::INT AS n FROM t WHERE ${where}`)).toEqual([{ n: count }]);
    expect(
      storage.reads.reduce((bytes, { length }) => bytes + length, 0),
      where,
    ).toBeLessThan(sizeBytes / 2);
  }
});

describe("concurrent writers", () => {
  async function raced(properties = {}) {
    const own = await encryptedTable({ properties });
    const rival = await tempLake({ kms: own.kms }, { writerGroup: {} });
    const increment = (id: number) => `UPDATE '${own.location}' SET n = n + 1 WHERE id = ${id}`;
    const race = async (ours: number, theirs: number, options = {}) => {
      const staged = await own.lake.stage(increment(ours), options);
      await rival.execute(increment(theirs));
      return staged.commit();
    };
    return {
      ...own,
      race,
      values: async () => (await own.tuples()).map(([id, n]) => `${id}=${n}`).join(" "),
    };
  }

  test("merge disjoint vectors over a base vector, and repair an overlap", async () => {
    const { table, race, values } = await raced();
    await table.delete({ where: "id = 5" });
    expect(await race(1, 2, { onConflict: "fail" })).toMatchObject({ resolution: "rebased" });
    expect(await table.describe()).toMatchObject({ deletionVectors: 1, deletedRows: 3 });
    expect(await race(3, 3)).toMatchObject({ resolution: "repaired" });
    expect(await values()).toBe("1=1 2=1 3=2 4=0");
  });

  test("do not merge where the property forbids it", async () => {
    const { race, values } = await raced({ "commit.row-level.concurrent-dv-merge.enabled": "false" });
    await expect(race(1, 2)).rejects.toMatchObject({ code: "VECTOR_CONFLICT" });
    expect(await values()).toBe("1=0 2=1 3=0 4=0 5=0");
  });
});

describe("keys", () => {
  test("a lake unwraps one once, and makes another after two years", async () => {
    const { kms, location } = await encryptedTable({ properties: { "encryption.data-key-length": "32" } });
    let days = 0;
    const lake = await tempLake(
      { kms },
      { ambient: { ...systemAmbient, nowMs: () => Date.now() + days * 86_400_000 } },
    );
    const table = await lake.openTable(location);
    const masters = async () =>
      (await metadataOf(location))["encryption-keys"].filter((key) => key["encrypted-by-id"] === "master")
        .length;
    kms.unwrapped = 0;
    for (const id of [1, 2]) await table.delete({ where: `id = ${id}` });
    expect([kms.unwrapped, await masters()]).toEqual([1, 1]);
    days = 731;
    for (const id of [3, 4]) await table.delete({ where: `id = ${id}` });
    expect([await masters(), (await keysIn(location, kms)).map(({ length }) => length)]).toEqual([
      2,
      [32, 32],
    ]);
    expect([
      (await collect(table.scan({ version: 1 }))).length,
      (await collect(table.scan())).length,
    ]).toEqual([5, 1]);
  });

  test("without a service, or with a wrong one, nothing is read or written", async () => {
    const { kms, location, failure } = await encryptedTable();
    const services: [ConnectOptions["kms"], RegExp][] = [
      [undefined, /no key service is set/],
      [memoryKms(), /unwrapKey failed for "master": It was wrapped by another key/],
      [{ ...kms, unwrapKey: () => randomBytes(16) }, /does not fit/],
      [{ ...kms, unwrapKey: () => randomBytes(5) }, /no AES key/],
      [{ ...kms, unwrapKey: () => "text" as never }, /must give a Uint8Array/],
    ];
    for (const [service, words] of services) {
      const table = await (await tempLake({ kms: service })).openTable(location);
      const { message } = await rejectionOf(collect(table.scan()));
      expect([message, message]).toEqual([
        expect.stringMatching(words),
        expect.stringMatching(/snap-.*avro/),
      ]);
      expect((await failure(() => table.append(rowsOf(9)))).message).toMatch(words);
    }
  });

  test("one call's abort leaves another waiting, and a service that is down costs no history", async () => {
    const { kms, location, table: own, failure } = await encryptedTable({ files: [rowsOf(1), rowsOf(2)] });
    const stopping = new AbortController();
    let answer = (): void => undefined;
    const slow = {
      ...kms,
      unwrapKey: (...given: [Uint8Array, string]) =>
        new Promise(
          (done) => (stopping.abort(new Error("stop")), (answer = () => done(kms.unwrapKey(...given)))),
        ) as never,
    };
    const table = await (await tempLake({ kms: slow })).openTable(location);
    await expect(table.delete({ where: "id = 1", signal: stopping.signal })).rejects.toThrow("stop");
    const waiting = collect(table.scan());
    answer();
    expect(await waiting).toHaveLength(2);

    const down = await (await tempLake({ kms: memoryKms() })).openTable(location);
    expect(await failure(() => down.vacuum({ retain: "0" }))).toMatchObject({ code: "KEY_UNAVAILABLE" });
    await own.upsertStream([{ ...rowsOf(3)[0], at: 1 }], { appId: "a", offset: "at" });
    expect((await metadataOf(location)).properties["lakemerge.fingerprints.a"]).toBe("{}");
  });

  test("no table is created that could not be read again", async () => {
    const [kms, folder] = [memoryKms(), await tempFolder()];
    const cases: [ConnectOptions["kms"], object, RegExp][] = [
      [undefined, {}, /asks for encryption.*no key service/],
      [kms, { properties: { "encryption.key-id": "mastre" } }, /wrapKey failed for "mastre"/],
      [kms, { properties: { ...ENCRYPTED, "encryption.data-key-length": "8" } }, /one of 16, 24, 32/],
      [kms, { properties: { "encryption.key_id": "master" } }, /is no table property/],
      [kms, { properties: { "encryption.kms-key-id": "master" } }, /is no table property/],
      [
        {
          ...kms,
          wrapKey: (key) => Promise.reject(new Error(`bad: ${Buffer.from(key).toString("base64")}`)),
        },
        {},
        /bad: \W+$/,
      ],
      [kms, { formatVersion: 2 }, /needs format version 3/],
      [kms, { indexBy: ["id"] }, /no key index/],
      [kms, { format: "delta" }, /encryption.key-id/],
      [{ wrapKey: (key) => key, unwrapKey: (key) => key }, {}, /in the clear/],
      [{ ...kms, unwrapKey: () => randomBytes(16) }, {}, /does not undo wrapKey/],
      [{ module: join(folder, "none.mjs") }, {}, /Cannot load the key service/],
    ];
    for (const [service, options, words] of cases) {
      const lake = await tempLake({ kms: service });
      const given = { format: "iceberg", from: rowsOf(1), properties: ENCRYPTED, ...options } as const;
      await expect(lake.createTable(join(folder, "t"), given)).rejects.toThrow(words);
    }
    expect(await listFiles(folder)).toEqual([]);
  });

  test("the master key stays, and a table that has lost it takes no write", async () => {
    const { lake, table, location, failure, tuples } = await encryptedTable();
    for (const change of [
      { unsetProperties: ["encryption.key-id"] },
      { setProperties: { "encryption.key-id": "b" } },
    ])
      expect((await failure(() => table.alter(change))).message).toMatch(/cannot be changed or removed/);
    await editNewestMetadata(location, () => ({ properties: {} }));
    expect((await failure(() => table.append(rowsOf(6)))).message).toMatch(/has lost the property/);
    await table.alter({ setProperties: ENCRYPTED });
    await table.append(rowsOf(6));
    expect(await tuples()).toHaveLength(6);

    const plain = await tableWith("iceberg", SCHEMA, { lake, files: [rowsOf(1, 2)] });
    await expect(plain.table.alter({ setProperties: ENCRYPTED })).rejects.toThrow(
      /only when a table is created/,
    );
    const again = { format: "iceberg", schema: SCHEMA, properties: ENCRYPTED, ifNotExists: true } as const;
    await expect(lake.createTable(plain.location, again)).rejects.toThrow(/is not encrypted/);
  });

  test("plain files under the property are read without a service, and new ones are encrypted", async () => {
    const { location, table, tuples } = await tableWith("iceberg", SCHEMA, {
      files: [rowsOf(1, 2)],
      properties: UNCOMPRESSED,
    });
    await editNewestMetadata(location, ({ properties }) => ({ properties: { ...properties, ...ENCRYPTED } }));
    expect(await tuples()).toHaveLength(2);
    await expect(table.delete({ where: "id = 1" })).rejects.toThrow(/no key service/);
    const keyed = await (await tempLake({ kms: memoryKms() })).openTable(location);
    await keyed.upsert(rowsOf(2, 3));
    await keyed.compact({ purge: true });
    await keyed.vacuum({ retain: "0" });
    expect([(await collect(keyed.scan())).length, await filesHolding(location, [PLANTED])]).toEqual([3, []]);
  });

  test("the command takes its service from the config file", async () => {
    const folder = await tempFolder();
    const [config, location] = [join(folder, "config.json"), join(folder, "t")];
    await writeFile(
      join(folder, "kms.mjs"),
      "export const wrapKey = (key) => key.map((byte) => ~byte); export const unwrapKey = wrapKey;",
    );
    await writeFile(config, JSON.stringify({ kms: { module: "kms.mjs" } }));
    const sql = (text: string, ...more: string[]) => runInProcess(["sql", text, "--json", ...more]);
    await sql(
      `CREATE TABLE '${location}' USING iceberg TBLPROPERTIES ('encryption.key-id' = 'k') AS SELECT 7 AS id`,
      "--config",
      config,
    );
    expect((await sql(`FROM '${location}'`, "--config", config)).stdout).toBe('{"id":7}\n');
    expect(await sql(`FROM '${location}'`)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/no key service/),
    });
  });
});

test("a cluster is refused", async () => {
  const { kms, location, failure } = await encryptedTable({ files: [rowsOf(1), rowsOf(2)] });
  const lake = await tempLake({ kms }, { asCluster: { taskBytes: 1e6, sourcePartRows: 1000 } });
  const table = await lake.openTable(location);
  for (const call of [() => table.upsert(rowsOf(1)), () => table.compact()])
    expect((await failure(call)).message).toMatch(
      /cluster \(executor\) is not supported on an encrypted table/,
    );
});

describe("damage names its file", () => {
  async function damageable() {
    const own = await encryptedTable({ files: [rowsOf(1, 2, 3), rowsOf(4, 5, 6)], properties: UNCOMPRESSED });
    for (const id of [1, 4]) await own.table.delete({ where: `id = ${id}` });
    await own.table.vacuum({ retain: "0" });
    const names = (await listFiles(own.location)).filter((name) => /\.(avro|parquet|puffin)$/.test(name));
    const expectBlamed = async (name: string, change: (bytes: Buffer) => Buffer) => {
      const path = join(own.location, name);
      const bytes = await readFile(path);
      await writeFile(path, change(Buffer.from(bytes)));
      const context = {
        storage: new LocalStorage(),
        ambient: systemAmbient,
        parquet: undefined!,
        kms: new KeyService(own.kms, Date.now),
      };
      // A lake keeps the manifests that it has read.
      const reading = name.endsWith(".avro")
        ? iceberg
            .open(context, own.location)
            .snapshot()
            .then((snapshot) => snapshot.listFiles())
        : collect(own.table.scan());
      const error = await rejectionOf(reading);
      expect([error, error.message]).toMatchObject([
        { code: "DAMAGED_FILE" },
        expect.stringContaining(basename(name)),
      ]);
      await writeFile(path, bytes);
    };
    return { ...own, names, expectBlamed };
  }

  test("a changed byte, a cut, and another file in its place", async () => {
    const { location, names, expectBlamed } = await damageable();
    expect(names).toHaveLength(9);
    for (const name of names) {
      for (const at of [6, 30, -20])
        await expectBlamed(name, (bytes) =>
          bytes.fill(
            bytes.at(at)! ^ 1,
            ...([0, 1].map((step) => ((at + bytes.length) % bytes.length) + step) as [number, number]),
          ),
        );
      await expectBlamed(name, (bytes) => bytes.subarray(0, 8));
      const other = await readFile(
        join(
          location,
          names.find((own) => own !== name && own.endsWith(name.slice(-4)))!,
        ),
      );
      await expectBlamed(name, () => other);
    }
  });

  test("two pages that have changed places", async () => {
    const { names, expectBlamed } = await damageable();
    await expectBlamed(
      names.find((name) => name.endsWith(".parquet"))!,
      (bytes) => {
        const modules: Buffer[] = [];
        for (let at = 4; modules.length < 6; at += modules.at(-1)!.length)
          modules.push(bytes.subarray(at, at + 4 + bytes.readUInt32LE(at)));
        const [id, n] = [Buffer.concat(modules.slice(0, 2)), Buffer.concat(modules.slice(2, 4))];
        return Buffer.concat([bytes.subarray(0, 4), n, id, bytes.subarray(4 + id.length + n.length)]);
      },
    );
  });

  test("a stream that is cut at a block's end, or whose blocks have changed places", async () => {
    const [key, plain, block] = [FileKey.generate(16), randomBytes(2.5 * 2 ** 20), 2 ** 20 + 28];
    const stored = encryptStream(key, plain);
    const path = join(await tempFolder(), "stream");
    const range = { offset: 2 ** 20 - 5, length: 2 ** 20 + 10 };
    const read = async (bytes: Buffer) => {
      await writeFile(path, bytes);
      return readEncryptedRange(new LocalStorage(), path, new FileKey(key.key, key.aadPrefix), range);
    };
    expect(decryptStream(path, key, stored.length, stored).equals(plain)).toBe(true);
    expect((await read(stored)).equals(plain.subarray(range.offset, range.offset + range.length))).toBe(true);
    const [header, first, second, rest] = [0, 8, 8 + block, 8 + 2 * block].map((at, index, all) =>
      stored.subarray(at, all[index + 1]),
    );
    for (const parts of [
      [header, first, second],
      [header, second, first, rest],
    ]) {
      expect(() => decryptStream(path, key, stored.length, Buffer.concat(parts))).toThrow(
        `${path} is damaged`,
      );
      await expect(read(Buffer.concat(parts))).rejects.toThrow(`${path} is damaged`);
    }
  });
});
