// A source is read once. Only the columns that a statement uses then become columns of a table.
import type { Session } from "../duckdb/session.js";
import { InvalidInputError, present } from "../errors.js";
import { checkColumnNames, type StagedSource } from "./staged.js";

const MAX_USED_COLUMNS = 10_000;

/** Stages the columns at these places, which ascend, and of these names. */
type Staging = (places: readonly number[], names: readonly string[]) => Promise<StagedSource>;

async function narrowed(
  session: Session,
  whole: StagedSource,
  places: readonly number[],
): Promise<StagedSource> {
  const columns = places.map((place) => present(whole.columns[place]));
  const cells = places.map((place, index) => `c${place} AS c${index}`);
  const helpers = columns.flatMap(({ textColumn, givenColumn }) =>
    [textColumn ?? [], givenColumn ?? []].flat(),
  );
  const table = session.uniqueName("used");
  await session.run(
    `CREATE TEMP VIEW ${table} AS SELECT ${[...cells, ...helpers].join(", ")}, rowid AS rowid FROM ${whole.table}`,
  );
  const { locate } = whole;
  return {
    ...whole,
    table,
    columns,
    locate: locate && ((row, column) => locate(row, column === undefined ? undefined : places[column])),
  };
}

export class HeldSource {
  /** By the places of their columns. */
  readonly #staged = new Map<string, StagedSource>();

  /** Once `staging` has been asked for every column, it is not called again. */
  constructor(
    private readonly session: Session,
    /** Of all its columns. A source without a row has none. */
    readonly names: readonly string[],
    readonly about: Pick<StagedSource, "label" | "isBlankFile" | "verify">,
    private readonly staging: Staging,
  ) {}

  /** For a source whose columns are all in a table or view already. */
  static of(session: Session, whole: StagedSource): HeldSource {
    const names = whole.columns.map(({ name }) => name);
    const held = new HeldSource(session, names, whole, () => Promise.resolve(whole));
    held.#staged.set([...names.keys()].join(), whole);
    return held;
  }

  /** A source without a row, which therefore has no columns either. */
  static async empty(session: Session, about: HeldSource["about"]): Promise<HeldSource> {
    const table = await session.materialize("source", "SELECT 0 AS nothing WHERE false");
    return HeldSource.of(session, { ...about, table, columns: [] });
  }

  /** The columns that are used, or else the first, which keeps the rows. */
  async stage(isUsed: (name: string, place: number) => boolean = () => true): Promise<StagedSource> {
    const { names, about } = this;
    const used = names.flatMap((name, place) => (isUsed(name, place) ? [place] : []));
    const places = used.length === 0 && names.length > 0 ? [0] : used;
    if (places.length > MAX_USED_COLUMNS) {
      throw new InvalidInputError(
        "LIMIT_EXCEEDED",
        `The statement uses more than ${MAX_USED_COLUMNS.toLocaleString("en-US")} columns of ${about.label}`,
      );
    }
    const known = this.#staged.get(places.join());
    if (known) return known;
    const usedNames = places.map((place) => present(names[place]));
    checkColumnNames(usedNames, about.label);
    const whole = this.#staged.get([...names.keys()].join());
    const staged = await (whole ? narrowed(this.session, whole, places) : this.staging(places, usedNames));
    this.#staged.set(places.join(), staged);
    return staged;
  }
}
