// A plain table for tests of commits, where the types do not matter, and a model of what it should hold.
import type { Row } from "../../src/index.js";
import { type Format, SharedTable } from "../harness/shared-table.js";

export const COUNTERS_SCHEMA = "id BIGINT NOT NULL, region STRING, n BIGINT";

export function range(from: number, to: number): number[] {
  return Array.from({ length: to - from }, (_, index) => from + index);
}

export function counters(ids: readonly number[], n: number): Row[] {
  return ids.map((id) => ({ id: BigInt(id), region: id % 2 === 0 ? "even" : "odd", n: BigInt(n) }));
}

/** `counters(ids, n)` as a query that both dialects take. */
export function countersQuery(ids: readonly number[], n: number | string): string {
  return `SELECT CAST(k AS BIGINT) AS id, CASE WHEN k % 2 = 0 THEN 'even' ELSE 'odd' END AS region,
    CAST(${String(n)} AS BIGINT) AS n FROM (VALUES ${ids.map((id) => `(${String(id)})`).join(", ")}) AS v(k)`;
}

/** Adds `n` to the counters, and inserts those that are missing. A lost or doubled write shows in the sums. */
export function incrementSql(target: string, ids: readonly number[], n: number | string): string {
  return `MERGE INTO ${target} t USING (${countersQuery(ids, n)}) s ON t.id = s.id
    WHEN MATCHED THEN UPDATE SET n = t.n + s.n WHEN NOT MATCHED THEN INSERT *`;
}

export class CountersModel implements Iterable<Row> {
  readonly #values = new Map<number, number>();

  increment(ids: readonly number[], n: number): void {
    for (const id of ids) this.#values.set(id, (this.#values.get(id) ?? 0) + n);
  }

  set(ids: readonly number[], n: number): void {
    for (const id of ids) this.#values.set(id, n);
  }

  delete(ids: readonly number[]): void {
    for (const id of ids) this.#values.delete(id);
  }

  *[Symbol.iterator](): Iterator<Row> {
    for (const [id, n] of this.#values) yield* counters([id], n);
  }
}

/** Counters from 0 to `size`, each at 1, in a table that we create. The last is hidden by a vector. */
export async function createCounters(
  format: Format,
  { partitionBy = [] as readonly string[], properties = {}, size = 20 } = {},
) {
  const shared = new SharedTable(format);
  const table = await shared.create({ schema: COUNTERS_SCHEMA, partitionBy, properties });
  await table.append(counters(range(0, size), 1));
  await table.delete({ where: `id = ${String(size - 1)}` });
  const model = new CountersModel();
  model.set(range(0, size - 1), 1);
  return { shared, table, model };
}
