// The feed and the row ids of each commit, against the model. The rows must have been checked already.
import { Lines } from "../support/effects.js";
import { tellsUpdates } from "../support/features.js";
import { storedFeed, type StoredVersion } from "../support/stored-rows.js";
import { collect } from "../support/tables.js";
import type { Commit, History } from "./history.js";
import { rewriteAll, type Row } from "./model.js";
import { demand, type Rule } from "./rules.js";
import type { World } from "./world.js";

const lines = new Lines<Row>(["id", "v", "p"]);

function demandSame(rule: Rule, what: string, found: readonly string[], due: readonly string[]) {
  const [foundText, dueText] = [found.join("; "), due.join("; ")];
  demand(rule, foundText === dueText, `${what}\n  holds ${foundText}\n  model ${dueText}`);
}

function effectsOf(commit: Commit, before: readonly Row[]) {
  if (commit.kind === "write") return commit.statement.apply(before).effects;
  return commit.kind === "compact" ? rewriteAll(before).effects : undefined;
}

function stepsOf({ commits }: History, stored: readonly StoredVersion[]) {
  return stored.slice(1).map((after, index) => {
    const before = stored[index]!;
    return {
      name: `commit ${index + 1}`,
      before,
      after,
      effects: effectsOf(commits[index + 1]!, before.rows),
    };
  });
}

export function checkRowIds(history: History, stored: readonly StoredVersion[]) {
  const usedIds = new Set<bigint | undefined>();
  for (const { name, before, after, effects } of stepsOf(history, stored)) {
    const found = lines.lineage(after.rows, usedIds);
    if (effects) demandSame("row ids", name, found, lines.dueLineage(before.rows, effects, after.number));
  }
}

export async function checkFeeds(world: World, history: History, stored: readonly StoredVersion[]) {
  const { layout, readsFeed } = history.plan;
  const steps = stepsOf(history, stored);
  for (const { name, before, after, effects } of layout.changeFeed ? steps : []) {
    if (effects)
      demandSame("serial feed", name, lines.feed(storedFeed(before, after)), lines.dueFeed(effects));
  }
  if (!readsFeed) return;

  const table = await world.lake().openTable<Row>(history.root);
  const feed = await collect(table.changes({ from: 1 }));
  for (const { name, before, after, effects } of steps) {
    if (after.number === before.number) continue;
    const changes = feed.filter((change) => change._commit_version === after.number);
    demandSame(
      "serial feed",
      `${name}, replayed`,
      lines.replayed(before.rows, changes),
      lines.rows(after.rows),
    );
    if (effects && tellsUpdates(layout))
      demandSame("serial feed", `${name}, in changes()`, lines.feed(changes), lines.dueFeed(effects));
  }
}
