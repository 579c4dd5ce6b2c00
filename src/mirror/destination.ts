// Which table of the lake each source table or topic goes to.
import { stat } from "node:fs/promises";
import { inCatalog, inFolder, type TableLocator } from "../catalogs/locators.js";
import { parseName, qualifiedName, tableNameOf } from "../catalogs/table-names.js";
import { invalidOption, present } from "../errors.js";
import { isRemote, storageLocation } from "../storage/locations.js";
import type { TableFormat } from "../table/snapshot.js";
import type { WriteServices } from "../write/request.js";
import type { Job } from "./job.js";

export interface Place {
  /** Its folder, or `catalog.namespace.table`. */
  readonly shown: string;
  readonly locator: TableLocator;
  readonly format: TableFormat;
}

/** A source's names may hold anything, and must lead to no other folder. */
function safePart(part: string): string {
  return part.replace(/[^\p{L}\p{M}\p{N}_-]/gu, "_") || "_";
}

export class Destination {
  /** By folded place, since many catalogs and disks ignore case. */
  readonly #sources = new Map<string, string>();

  private constructor(
    private readonly services: WriteServices,
    private readonly job: Job,
    /** The folder, or the namespace, however it was spelled. */
    readonly root: string,
  ) {}

  static async open(services: WriteServices, job: Job): Promise<Destination> {
    const { catalog, into = "" } = job.options;
    const isFolder = catalog === undefined && into !== "";
    const root = isFolder ? await services.storage.canonical(storageLocation(into)) : into;
    if (isFolder && !isRemote(root) && (await stat(root).catch(() => undefined))?.isDirectory() === false)
      throw invalidOption(`into (--into) must be a folder, and ${root} is a file`);
    return new Destination(services, job, root.replace(/\/+$/, ""));
  }

  get lastPart(): string {
    return present(this.root.split(this.job.options.catalog === undefined ? "/" : ".").at(-1));
  }

  find(source: string, parts: readonly string[]): Promise<Place> {
    return this.#locate(parts.map(safePart), this.job.settingsOf(source).into);
  }

  /** Like `find`, but refuses a place that another source has. */
  async placeOf(source: string, parts: readonly string[]): Promise<Place> {
    const place = await this.find(source, parts);
    const other = this.#sources.get(place.shown.toLowerCase()) ?? source;
    if (other !== source)
      throw invalidOption(
        `${other} and ${source} would both go to ${place.shown}. Exclude one, or give it its own "into" in perTable`,
      );
    this.#sources.set(place.shown.toLowerCase(), source);
    return place;
  }

  /** For a table of the mirror's own. */
  ownPlace(name: string): Promise<Place> {
    return this.#locate([name], undefined);
  }

  /** Few catalogs have namespaces within namespaces, so there the parts make one name. */
  async #locate(parts: readonly string[], given: string | undefined): Promise<Place> {
    const { catalog, format } = this.job.options;
    if (catalog === undefined) {
      const folder = given ?? [this.root, ...parts].join("/");
      const shown = await this.services.storage.canonical(storageLocation(folder));
      return { shown, locator: inFolder(this.services, shown, present(format)), format: present(format) };
    }
    const table = tableNameOf(
      given === undefined ? [...parseName(this.root), parts.join("_")] : parseName(given),
    );
    const found = await inCatalog(this.services, catalog, table, { format });
    return { shown: qualifiedName(catalog, table), locator: found.place, format: found.format };
  }
}
