// What is concluded from each course of Unity Catalog's replies.
import { expect, test } from "vitest";
import { type ProposalReply, ratify } from "../../src/catalogs/unity/ratify.js";
import { StorageError } from "../../src/errors.js";
import { folderKeeper } from "../../src/formats/delta/folder-keeper.js";
import { DeltaStore } from "../../src/formats/delta/store.js";
import { context, deltaTable, storage } from "../support/delta.js";

const error = new StorageError("REQUEST_REFUSED", "Refused");

/** Each step is a reply and what a load then shows. The last repeats. */
function outcomeOf(script: string, publishes = true) {
  const steps = script.split(", ").map((step) => step.split(" "));
  let sent = 0;
  const step = () => steps[Math.min(sent, steps.length) - 1]!;
  return ratify({
    send: async () => (
      sent++,
      {
        status: step()[0],
        reason: "why",
        ...(/refused|backlog/.test(step()[0]!) && { error }),
      } as ProposalReply
    ),
    winner: async () => (step()[1] as "none" | undefined) ?? Promise.reject(new Error("Down")),
    publish: () => (publishes ? Promise.resolve() : Promise.reject(error)),
  }).then(
    ({ status }) => status,
    (thrown: unknown) => thrown === error && "thrown",
  );
}

test.each([
  ["ratified", "committed"],
  ["conflict another", "lost"],
  ["conflict ours", "committed"],
  ["refused ours", "committed"],
  ["refused none", "thrown"],
  ["refused", "unknown"],
  ["unclear none, ratified", "committed"],
  ["unclear none, refused none", "unknown"],
  ["backlog none, ratified", "committed"],
  ["backlog none", "thrown"],
  ["backlog none, backlog none, backlog none, backlog none, backlog none, conflict none", "unknown"],
])("%s: %s", async (script, outcome) => {
  expect(await outcomeOf(script)).toBe(outcome);
});

test("a backlog that cannot be published fails a commit only if no try may still land", async () => {
  expect(await outcomeOf("backlog none", false)).toBe("thrown");
  expect(await outcomeOf("unclear none, backlog none", false)).toBe("unknown");
});

test("a log whose keeper allows no clean-up stays whole, and vacuum is told why", async () => {
  const table = await deltaTable();
  await table.append("a.parquet");
  const keeper = {
    ...folderKeeper(storage),
    refusalOf: (work: string) => (work === "log clean-up" ? new Error("No") : undefined),
  };
  const stored = await storage.listTree(table.root);
  const snapshot = await new DeltaStore(context, table.root, keeper).snapshot();
  const expiry = await snapshot.planExpiry({ nowMs: Date.now(), retainMs: 0, versions: 1, stored });
  expect(await expiry.oldMetadata(stored, Infinity, false)).toMatchObject({
    removable: [],
    held: [{ reason: "No", files: [{ location: table.entry(0) }] }],
  });
});
