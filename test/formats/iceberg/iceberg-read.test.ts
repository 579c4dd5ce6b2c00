import { cp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { CorruptTableError, LakemergeError, present } from "../../../src/errors.js";
import { type ContentFile, encodeManifest } from "../../../src/formats/iceberg/manifests/manifest.js";
import type { MetadataJson } from "../../../src/formats/iceberg/metadata/metadata.js";
import { storageLocation } from "../../../src/storage/locations.js";
import { IS_FULL_RUN } from "../../support/full-run.js";
import { failure, icebergTable, INSERT } from "../../support/iceberg.js";

const refusal = (text: string) => failure("UNSUPPORTED_FEATURE", text);
const withColumns = (...fields: object[]) =>
  ({
    schemas: [
      {
        type: "struct",
        "schema-id": 0,
        fields: fields.map((field, n) => ({ id: n + 1, name: "x", type: "int", required: false, ...field })),
      },
    ],
  }) as Partial<MetadataJson>;

async function tableWithVector() {
  const table = await icebergTable();
  await table.commit({ added: [table.file("a")] });
  await table.commit({ masked: [await table.masking("a", [1])] });
  return table;
}

describe("Iceberg time travel", () => {
  it("finds a state by version, id and time", async () => {
    const { store } = await tableWithVector();
    const first = present((await store.history(2))[1]);
    const timestampMs = Date.parse(first.timestamp);
    for (const at of [{ version: 1 }, { snapshotId: present(first.snapshotId) }, { timestampMs }]) {
      expect((await (await store.snapshot(at)).listFiles()).files).toMatchObject([{ vector: undefined }]);
    }
    expect((await (await store.snapshot({ version: 0 })).listFiles()).total).toBe(0);
    for (const at of [{ version: 3 }, { snapshotId: 1n }, { timestampMs: timestampMs - 1 }]) {
      await expect(store.snapshot(at)).rejects.toMatchObject({ code: "VERSION_NOT_FOUND" });
    }
  });
});

describe("older Iceberg tables", () => {
  it("are read with manifests named inline, and get row ids after an upgrade", async () => {
    const table = await icebergTable();
    await table.commit({ added: [table.file("a")] });
    const manifests = (await table.manifests()).map((manifest) => manifest.manifest_path);
    await table.alter((json) => ({
      "format-version": 1,
      "next-row-id": undefined,
      snapshots: json.snapshots?.map((snapshot) => ({
        ...snapshot,
        "manifest-list": undefined,
        "sequence-number": undefined,
        "first-row-id": undefined,
        "added-rows": undefined,
        manifests,
      })),
    }));
    expect(await table.files()).toMatchObject([{ recordCount: 10, firstRowId: undefined }]);
    await expect(table.commit({ added: [table.file("b")] })).rejects.toSatisfy(refusal("format version 1"));
    await table.alter(() => ({ "format-version": 3, "next-row-id": 0 }));
    await table.commit({ added: [table.file("b")] });
    expect((await table.files()).map((file) => file.firstRowId)).toEqual([0n, 10n]);
  });
});

describe("Iceberg refuses by name", () => {
  it.each<[string, Partial<MetadataJson>]>([
    ["format version 5", { "format-version": 5 }],
    ["geometry", withColumns({ type: "geometry(srid:4326)" })],
    ["only by case", withColumns({ name: "a" }, { name: "A" })],
    [
      "default value of the struct",
      withColumns({ type: { type: "struct", fields: [] }, "initial-default": {} }),
    ],
    ["records its location as s3://bucket/t", { location: "s3://bucket/t" }],
  ])("to read %s", async (feature, change) => {
    const table = await icebergTable();
    await table.alter(() => change);
    await expect(table.store.snapshot()).rejects.toSatisfy(refusal(feature));
  });

  it.each<[string, number, Partial<ContentFile>]>([
    ["ORC delete", 1, { file_format: "ORC" }],
    ["AVRO data", 0, { file_format: "AVRO" }],
    ["ORC data", 0, { file_format: "orc" }],
    ["Key metadata other than", 0, { key_metadata: Buffer.of(2) }],
  ])("to list %s files", async (feature, content, change) => {
    const table = await tableWithVector();
    const manifest = present((await table.manifests()).find((own) => own.content === content));
    const entries = manifest.entries.map((entry) => ({
      ...entry,
      data_file: { ...entry.data_file, ...change },
    }));
    const metadata = await table.metadata();
    const bytes = encodeManifest(
      entries,
      content,
      { id: 0, json: metadata.defaultSpec, fields: [] },
      metadata,
    );
    await writeFile(storageLocation(manifest.manifest_path), bytes);
    await expect(table.files()).rejects.toSatisfy(refusal(feature));
  });

  it.each<[string, Partial<MetadataJson>]>([
    ["format version 1", { "format-version": 1 }],
    [
      "transform zorder",
      { "partition-specs": [{ "spec-id": 0, fields: [{ name: "z", transform: "zorder", "source-id": 1 }] }] },
    ],
    ["write.metadata.path", { properties: { "write.metadata.path": "/elsewhere" } }],
  ])("to write under %s", async (feature, change) => {
    const table = await icebergTable();
    await table.alter(() => change);
    const snapshot = await table.store.snapshot();
    expect(() => snapshot.layoutFor(INSERT)).toThrow(feature);
  });

  it("to create what it could not write", async () => {
    await expect(icebergTable({ formatVersion: 1 })).rejects.toSatisfy(refusal("format version 1"));
    await expect(icebergTable({ properties: { "write.merge.mode": "fast" } })).rejects.toSatisfy(
      failure("INVALID_OPTION", "write.merge.mode"),
    );
  });

  it("a catalog's table", async () => {
    const table = await icebergTable();
    await cp(
      await table.versionFile(),
      join(table.root, "metadata/00002-43fda1f4-1c96-4376-ad16-91beb71d0759.metadata.json"),
    );
    await expect(table.store.snapshot()).rejects.toSatisfy(refusal("belongs to a catalog"));
  });

  it("a copied table, but not one that was written through a link", async () => {
    const table = await icebergTable();
    await cp(join(table.root, "metadata"), join(table.root, "copy/metadata"), { recursive: true });
    await expect(table.reopen(join(table.root, "copy")).snapshot()).rejects.toSatisfy(
      refusal("moved or copied"),
    );
    await symlink(table.root, join(table.root, "link"));
    await table.alter(() => ({ location: `file:${table.root}/link/` }));
    await table.commit({ added: [table.file("a")] });
    expect((await table.live("a")).path).toBe(`file:${table.root}/link/data/a`);
  });
});

describe("damage to an Iceberg table", () => {
  const KINDS = ["metadata", "list", "manifest"] as const;
  const damageable = async (kind: (typeof KINDS)[number]) => {
    const table = await tableWithVector();
    const paths = {
      metadata: await table.versionFile(),
      list: (await table.metadata()).currentSnapshot?.json["manifest-list"],
      manifest: (await table.manifests())[0]?.manifest_path,
    };
    const location = storageLocation(present(paths[kind]));
    return { table, location, bytes: await readFile(location) };
  };

  it.each(KINDS)("names the %s that is cut short", async (kind) => {
    const { table, location, bytes } = await damageable(kind);
    const endOfAvroHeader = bytes.indexOf(bytes.subarray(-16)) + 16;
    for (const length of [0, 3, 200, Math.min(endOfAvroHeader, bytes.length - 2), bytes.length - 1]) {
      await writeFile(location, bytes.subarray(0, length));
      await expect(table.files()).rejects.toSatisfy(failure("DAMAGED_FILE", location));
    }
  });

  it.each(["list", "manifest"] as const)("names the %s that is missing", async (kind) => {
    const { table, location } = await damageable(kind);
    await rm(location);
    await expect(table.files()).rejects.toSatisfy(failure("MISSING_FILE", location));
  });

  // Neither JSON nor deflated Avro has a checksum, so a changed byte may also go unnoticed.
  it.runIf(IS_FULL_RUN).each(KINDS)("gives only typed errors when a byte of the %s changes", async (kind) => {
    const { table, location, bytes } = await damageable(kind);
    const errors: unknown[] = [];
    for (let at = 0; at < bytes.length; at += 5) {
      await writeFile(
        location,
        bytes.map((byte, index) => (index === at ? byte ^ (1 << (at % 7)) : byte)),
      );
      await table.files().catch((error: unknown) => errors.push(error));
    }
    expect(errors.filter((error) => !(error instanceof LakemergeError) || error.code === "INTERNAL")).toEqual(
      [],
    );
    expect(errors.filter((error) => error instanceof CorruptTableError).length).toBeGreaterThan(50);
  });
});
