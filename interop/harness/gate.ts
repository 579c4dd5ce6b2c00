import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { inject } from "vitest";
import { spark } from "./peers.js";

/**
 * Runs `meanwhile` after a Spark statement has fixed its snapshot and before it commits. The statement
 * passes some BIGINT expression through `held`. Resolves to Spark's error, if it had one.
 */
export async function whileSparkIsHeld(
  statement: (held: (expression: string) => string) => string,
  meanwhile: () => Promise<unknown>,
): Promise<Error | undefined> {
  const gate = fs.mkdtempSync(path.join(inject("warehouse"), "gate-"));
  const outcome = spark(statement((expression) => `wait_at_gate('${gate}', ${expression})`)).then(
    () => undefined,
    (error: unknown) => error as Error,
  );
  try {
    while (!fs.existsSync(path.join(gate, "reached"))) {
      if (await Promise.race([outcome.then(() => true), sleep(20, false)]))
        throw new Error("Spark finished without reaching the gate", { cause: await outcome });
    }
    await meanwhile();
  } finally {
    fs.writeFileSync(path.join(gate, "open"), "");
  }
  return outcome;
}
