import type { Catalogs, TablePlace } from "../../catalogs/catalogs.js";
import type { Tables } from "../../catalogs/tables.js";
import { InvalidInputError, UnsupportedFeatureError } from "../../errors.js";
import { hasFileExtension } from "../../sources/file-kinds.js";
import { asWritten } from "../../sql/as-written.js";
import { catalogName, catalogNameParts, shownName } from "../../sql/catalog-names.js";
import { unmarkRelation } from "../../sql/table-names.js";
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
  /** For those that name no namespace either. Without it, they are locations. */
  readonly namespace?: readonly string[];
  readonly bindings: readonly { readonly name: string; readonly input: Input }[];
}

export type Resolved = Exclude<Input, { kind: "name" | "location" }>;

/** Finds the table, file or query that a name or a location stands for, once for each statement. */
export class InputNames {
  readonly #resolved = new Map<string, Resolved>();

  constructor(private readonly context: NameContext) {}

  #bindingOf(name: string): Input | undefined {
    return findNamed(this.context.bindings, shownName(name))?.input;
  }

  /** Where a table of this name is, or would be. */
  placeOf(name: string): TablePlace {
    const { catalogs, defaultCatalog, namespace } = this.context;
    const bound = this.#bindingOf(name);
    if (bound?.kind === "table") return catalogs.placeOfStore(bound.store);
    if (bound?.kind === "location") return { location: bound.location };
    if (bound || unmarkTimeTravel(name).name !== name || unmarkRelation(name)) {
      throw new InvalidInputError(
        "INVALID_STATEMENT",
        `Only a table's newest version can be written to, and "${asWritten(name)}" is not one`,
      );
    }
    const parts =
      catalogNameParts(name) ?? (namespace && !/[./\\]/.test(name) ? [...namespace, name] : undefined);
    return parts ? catalogs.placeOf(parts, defaultCatalog) : { location: name };
  }

  async resolveTarget(name: string): Promise<TableStore> {
    const bound = this.#bindingOf(name);
    if (bound?.kind === "table") return bound.store;
    const { store, at } = await this.#tableAt(name);
    if (!at) return store;
    throw new InvalidInputError(
      "INVALID_STATEMENT",
      `"${shownName(name)}" is a past version, and takes no writes`,
    );
  }

  /** As in Spark, the last part of a name may pick one of the table's branches or tags. */
  async #tableAt(name: string): Promise<Resolved & { kind: "table" }> {
    const { catalogs } = this.context;
    try {
      return { kind: "table", store: await catalogs.openPlace(this.placeOf(name)) };
    } catch (error) {
      const parts = catalogNameParts(name) ?? [];
      const [, kind, ref = ""] =
        /^(branch_|tag_|(?:files|partitions|snapshots|refs|history)$)(.*)$/is.exec(parts.at(-1) ?? "") ?? [];
      if (kind === undefined || !(error instanceof InvalidInputError)) throw error;
      const owner = parts.length > 2 ? catalogName(parts.slice(0, -1)) : (parts[0] ?? "");
      const store = await this.resolveTarget(owner).catch(() => Promise.reject(error));
      if (/^tag_/i.test(kind)) return { kind: "table", store, at: { tag: ref } };
      if (/^branch_/i.test(kind)) return { kind: "table", store: store.onBranch(ref), namesBranch: true };
      const relation = kind.toLowerCase().replace("history", "snapshots");
      throw new UnsupportedFeatureError(
        `Spark's metadata tables are not supported. table_${relation}(${shownName(owner)}) has the like`,
      );
    }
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
    const asked = unmarkRelation(marked);
    if (asked)
      return { kind: "relation", store: await this.resolveTarget(asked.table), relation: asked.relation };
    const { name, at, ref } = unmarkTimeTravel(marked);
    const binding = this.#bindingOf(name);
    const isInCatalog = !binding && (catalogNameParts(name) ?? "catalog" in this.placeOf(name));
    const input = isInCatalog
      ? await this.#tableAt(name)
      : await this.resolve(binding ?? { kind: "location", location: name });
    if (!binding && input.kind === "file" && !(await this.#mayNameFiles(name))) {
      throw new InvalidInputError(
        "TABLE_NOT_FOUND",
        `"${name}" is not bound to a table, and there is no table at that location`,
      );
    }
    if (name === marked) return input;
    if (input.kind !== "table")
      throw new InvalidInputError(
        "INVALID_STATEMENT",
        `"${name}" is no table, so it has no earlier versions`,
      );
    if (ref === undefined) return { ...input, at };
    const isTag = (await input.store.snapshot()).refs.some((own) => own.name === ref && own.type === "tag");
    return isTag
      ? { ...input, at: { tag: ref } }
      : { ...input, store: input.store.onBranch(ref), namesBranch: true };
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
