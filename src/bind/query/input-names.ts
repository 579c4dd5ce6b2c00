import type { Catalogs } from "../../catalogs/catalogs.js";
import type { Tables } from "../../catalogs/tables.js";
import { InvalidInputError } from "../../errors.js";
import { hasFileExtension } from "../../sources/file-kinds.js";
import { catalogNameParts, shownName } from "../../sql/catalog-names.js";
import { unmarkTimeTravel } from "../../sql/time-travel.js";
import type { Input } from "../../sql/tree.js";
import { isRemote, storageLocation } from "../../storage/locations.js";
import type { Storage } from "../../storage/storage.js";
import { findNamed } from "../../table/schema.js";
import type { TableStore } from "../../table/snapshot.js";

export interface NameContext {
  readonly storage: Storage;
  readonly tables: Tables;
  readonly catalogs: Catalogs;
  /** For the names of tables that name no catalog. */
  readonly defaultCatalog: string | undefined;
  readonly bindings: readonly { readonly name: string; readonly input: Input }[];
}

export type Resolved = Exclude<Input, { kind: "name" | "location" }>;

/** Finds the table, file or query that a name or a location stands for, once for each statement. */
export class InputNames {
  readonly #resolved = new Map<string, Resolved>();

  constructor(private readonly context: NameContext) {}

  async resolveTarget(name: string): Promise<TableStore> {
    const parts = catalogNameParts(name);
    if (parts) return this.context.catalogs.openQualified(parts, this.context.defaultCatalog);
    const input = findNamed(this.context.bindings, name)?.input ?? { kind: "location", location: name };
    if (input.kind === "location" && unmarkTimeTravel(name).name === name)
      return this.context.tables.open(input.location);
    if (input.kind === "table") return input.store;
    throw new InvalidInputError(
      "INVALID_STATEMENT",
      `Only a table's newest version can be written to, and "${shownName(unmarkTimeTravel(name).name)}" is not one`,
    );
  }

  async resolve(input: Input): Promise<Resolved> {
    if (input.kind !== "name" && input.kind !== "location") return input;
    const key = input.kind === "name" ? `name:${input.name}` : `location:${input.location}`;
    const resolved =
      this.#resolved.get(key) ??
      (input.kind === "name" ? await this.#lookUp(input.name) : await this.#locate(input.location));
    this.#resolved.set(key, resolved);
    return resolved;
  }

  async #lookUp(marked: string): Promise<Resolved> {
    const { name, at, branch } = unmarkTimeTravel(marked);
    const binding = findNamed(this.context.bindings, name);
    const parts = catalogNameParts(name);
    const input: Resolved = parts
      ? {
          kind: "table",
          store: await this.context.catalogs.openQualified(parts, this.context.defaultCatalog),
        }
      : await this.resolve(binding?.input ?? { kind: "location", location: name });
    if (!binding && input.kind === "file" && !(await this.#mayNameFiles(name))) {
      throw new InvalidInputError(
        "TABLE_NOT_FOUND",
        `"${name}" is not bound to a table, and there is no table at that location`,
      );
    }
    if (name === marked) return input;
    if (input.kind === "table")
      return branch === undefined
        ? { ...input, at }
        : { ...input, store: input.store.onBranch(branch), namesBranch: true };
    throw new InvalidInputError("INVALID_STATEMENT", `"${name}" is no table, so it has no earlier versions`);
  }

  /** A bare word that is not bound is far likelier a mistake than a file's name. */
  async #mayNameFiles(name: string): Promise<boolean> {
    if (hasFileExtension(name) || name.includes("*")) return true;
    const { storage } = this.context;
    const location = await storage.canonical(storageLocation(name));
    if (name.includes(".") && (await storage.stat(location))) return true;
    return (await storage.list(location, { until: () => true })).length > 0;
  }

  async #locate(location: string): Promise<Resolved> {
    const { storage, tables } = this.context;
    // Looking for a table takes listings, which one who may read a file need not be allowed.
    const isFile =
      isRemote(location) &&
      hasFileExtension(location) &&
      !/\.metadata\.json(\.gz)?$/.test(location) &&
      (await storage.stat(storageLocation(location)).catch(() => undefined));
    const store = isFile ? undefined : await tables.find(location);
    return store ? { kind: "table", store } : { kind: "file", file: { path: location } };
  }
}
