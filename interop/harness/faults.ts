// What a proxy does to requests, and a run of writes that must survive it.
import { expect } from "vitest";
import type { Lake } from "../../src/index.js";
import { Random } from "../../test/simulation/random.js";
import { RESET } from "../servers/proxy.js";
import type { PlacedTable } from "./places.js";

export interface Request {
  method: string;
  url: string;
  headers: Record<string, string>;
  body: Buffer;
}

export interface Answer {
  status: number;
  headers?: Record<string, string>;
  body?: Buffer | string;
  cutAfter?: number;
}

export type Forward = (changes?: Partial<Request>) => Promise<Answer>;
export type Handler = (request: Request, forward: Forward) => Promise<Answer | typeof RESET>;

export function s3Error(status: number, code: string): Answer {
  return { status, body: `<Error><Code>${code}</Code><Message>Injected</Message></Error>` };
}

export const FAULTS = {
  "a reset before the request": async () => RESET,
  "a dropped reply": async (_, forward) => (await forward(), RESET),
  "a reply that breaks off": async (_, forward) => {
    const answer = await forward();
    return answer.body?.length ? { ...answer, cutAfter: answer.body.length >> 1 } : RESET;
  },
  "503 before the request": async () => s3Error(503, "SlowDown"),
  "500 after it took effect": async (_, forward) => (await forward(), s3Error(500, "InternalError")),
  "a gateway that sends it twice": async (_, forward) => (await forward(), forward()),
} satisfies Record<string, Handler>;

/** `fault` takes the first request that `isChosen`. Check `isSpent`, or the test may have staged nothing. */
export function once(isChosen: (request: Request) => boolean, fault: Handler) {
  const handler = Object.assign<Handler, { isSpent: boolean }>(
    (request, forward) => {
      if (handler.isSpent || !isChosen(request)) return forward();
      handler.isSpent = true;
      return fault(request, forward);
    },
    { isSpent: false },
  );
  return handler;
}

export function randomFaults(seed: string, share: number) {
  const random = new Random(seed);
  const handler = Object.assign<Handler, { count: number }>(
    (request, forward) => {
      if (!random.chance(share)) return forward();
      handler.count++;
      return random.pick(Object.values<Handler>(FAULTS))(request, forward);
    },
    { count: 0 },
  );
  return handler;
}

export const COUNTERS = { schema: "id INT, n INT", from: [0, 1, 2].map((id) => ({ id, n: 0 })) };

/** It also appends a row, so that running twice shows even where an update would not. */
export function increment(lake: Lake, { sql }: PlacedTable, id: number, options = {}) {
  return lake.execute(
    `MERGE INTO ${sql} t USING (VALUES (${id}), (NULL)) s(id) ON t.id = s.id
     WHEN MATCHED THEN UPDATE SET n = n + 1 WHEN NOT MATCHED THEN INSERT (id, n) VALUES (9, 0)`,
    options,
  );
}

/** By a peer's reading: each of the ids was incremented, once. */
export async function expectIncremented(placed: PlacedTable, ids: readonly number[]) {
  expect(await placed.peerRows()).toEqual([
    ...COUNTERS.from.map(({ id }) => ({ id, n: ids.filter((other) => other === id).length })),
    ...ids.map(() => ({ id: 9, n: 0 })),
  ]);
}
