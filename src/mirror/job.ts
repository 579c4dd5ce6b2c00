// A mirror's options, checked against each other and with their defaults.
import { invalidOption, present } from "../errors.js";
import { durationMsOf } from "../util/durations.js";
import { matches, matchesAny } from "./patterns.js";
import type { MirrorMode, MirrorOptions, MirrorTableOptions } from "./types.js";

const ONLY_FOR = {
  PostgreSQL: ["tables", "verify", "drop", "recopy", "slotWarning"],
  Kafka: ["topics", "eventFormat", "toastedNulls", "schemaRegistry", "deadLetter", "skipExpired"],
} as const;
const ACTIONS = ["once", "check", "verify", "drop"] as const;

export type SourceKind = keyof typeof ONLY_FOR;

export interface TableSettings extends MirrorTableOptions {
  readonly mode: MirrorMode;
}

function kindOf(source: string | undefined): SourceKind {
  if (/^(jdbc:)?postgres(ql)?(\+\w+)?:\/\//i.test(source ?? "")) return "PostgreSQL";
  if (/^kafka:\/\//i.test(source ?? "")) return "Kafka";
  throw invalidOption("A mirror needs a source such as postgresql://user@host/database or kafka://host:9092");
}

function checkCombination(options: MirrorOptions, kind: SourceKind): void {
  const other = kind === "Kafka" ? "PostgreSQL" : "Kafka";
  const hasText = kind === "Kafka" && Object.values(options.perTable ?? {}).some(({ asText }) => asText);
  const misplaced = ONLY_FOR[other].find((name) => options[name]) ?? (hasText ? "asText" : undefined);
  if (misplaced !== undefined) throw invalidOption(`${misplaced} is for ${other}, and not for ${kind}`);
  const actions = ACTIONS.filter((name) => options[name]);
  if (actions.length > 1) throw invalidOption(`${actions.join(" and ")} do not go together`);
  if (kind === "Kafka" && !options.topics) throw invalidOption("A mirror of Kafka needs topics (--topics)");
  if (options.drop && options.name !== undefined) return;
  if (!options.into)
    throw invalidOption("A mirror needs into (--into): a folder, or a namespace of a catalog");
  if (!options.drop && (options.catalog ?? options.format) === undefined)
    throw invalidOption("A mirror needs a format (--format) for a folder, or a catalog (--catalog)");
}

export class Job {
  readonly kind: SourceKind;
  readonly source: string;
  /** These four hold whole names, with a table's schema. */
  readonly patterns: readonly string[];
  readonly excluded: readonly string[];
  readonly recopied: readonly string[];
  readonly perTable: readonly (readonly [pattern: string, options: MirrorTableOptions])[];
  readonly batchMs: number;
  readonly retainMs: number;

  constructor(readonly options: MirrorOptions) {
    const { tables = ["*"], topics = tables, except = [], recopy = [], perTable = {} } = options;
    this.kind = kindOf(options.source);
    checkCombination(options, this.kind);
    const whole = (pattern: string): string =>
      this.kind === "Kafka" || pattern === "*" || pattern.includes(".") ? pattern : `public.${pattern}`;
    this.source = present(options.source);
    this.patterns = topics.map(whole);
    this.excluded = except.map(whole);
    this.recopied = recopy.map(whole);
    this.perTable = Object.entries(perTable).map(([pattern, own]) => [whole(pattern), own]);
    this.batchMs = present(durationMsOf(options.batchTime ?? "5s"));
    this.retainMs = present(durationMsOf(options.retain ?? "1h"));
  }

  takes(name: string): boolean {
    return matchesAny(this.patterns, name) && !matchesAny(this.excluded, name);
  }

  /** Lists of columns that are left out add up, so that no later pattern lets one in by mistake. */
  settingsOf(name: string): TableSettings {
    const { key, mode = "upsert" } = this.options;
    const layers = this.perTable.flatMap(([pattern, own]) => (matches(pattern, name) ? [own] : []));
    return {
      ...layers.reduce<TableSettings>((below, own) => ({ ...below, ...own }), { key, mode }),
      exclude: layers.flatMap(({ exclude = [] }) => exclude),
      asText: layers.flatMap(({ asText = [] }) => asText),
    };
  }
}
