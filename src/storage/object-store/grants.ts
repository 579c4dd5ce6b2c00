// Which of the catalogs' grants reach a location.
import { AsyncLocalStorage } from "node:async_hooks";
import { getOrCreate } from "../../util/collections.js";
import type { Access } from "./access.js";

export class GrantedFolders {
  /** By folder, and then by table. */
  readonly #grants = new Map<string, Map<string, Access>>();
  readonly #tables = new Set<string | undefined>();
  readonly #acting = new AsyncLocalStorage<string | undefined>();
  readonly #own: Access = {};

  add(table: string, folder: string, access: Access = this.#own): void {
    getOrCreate(this.#grants, folder, () => new Map<string, Access>()).set(table, access);
    this.#tables.add(table);
  }

  /** A context slows every promise down, so a table without a grant gets none. */
  actingFor<T>(table: string | undefined, work: () => T): T {
    return this.#tables.has(table) ? this.#acting.run(table, work) : work();
  }

  /**
   * The acting table's come first, and inner folders before outer ones. The others are for reading: the name of a file
   * in a shared folder does not tell whose it is.
   */
  reaching(location: string): [Access, ...Access[]] {
    const acting = this.#acting.getStore();
    const [first, others]: [Access[], Access[]] = [[], []];
    for (let end = location.length; end > 0; end = location.lastIndexOf("/", end - 1)) {
      const grants = this.#grants.get(location.slice(0, end)) ?? new Map<string, Access>();
      const own = acting === undefined ? undefined : grants.get(acting);
      if (own && first.length === 0) first.push(own);
      if (others.length === 0) others.push(...grants.values());
    }
    const [best = this.#own, ...rest] = new Set([...first, ...others]);
    return [best, ...rest];
  }
}
