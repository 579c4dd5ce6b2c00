// What `describe` says that a reader needs, against the readers that can be run.
import path from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../test/support/lake.js";
import { readWithDeltaRs, readWithPyIceberg, request } from "./harness/peers.js";
import { remoteLake } from "./harness/places.js";

const plainly = (location: string) => request("deltaRsPlain", { location });

test.each([
  ["iceberg", {}, ["format version 3", "deletion vectors"], readWithPyIceberg],
  ["iceberg", { formatVersion: 2 }, ["position deletes"], readWithPyIceberg],
  ["delta", {}, ["deletionVectors"], readWithDeltaRs],
  ["delta", { properties: { "delta.enableDeletionVectors": "false" } }, [], plainly],
] as const)("%s with %j needs %j", async (format, options, needs, read) => {
  const location = path.join(await tempFolder(), "t");
  const table = await (
    await remoteLake()
  ).createTable(location, { format, from: [{ id: "a" }, { id: "b" }], ...options });
  await table.delete({ where: "id = 'a'" });
  expect((await table.describe()).readerNeeds).toEqual(needs);
  expect(await read(location)).toEqual([{ id: "b" }]);
  if (read === readWithDeltaRs) await expect(plainly(location)).rejects.toThrow(/deletionVectors/);
});
