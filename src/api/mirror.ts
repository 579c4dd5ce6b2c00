import { invalidOption } from "../errors.js";
import type { MirrorOptions, MirrorResult, MirrorTableOptions } from "../mirror/types.js";
import { ownValue } from "../util/json.js";
import { suggestion } from "../util/suggestion.js";
import { defined, type MirrorJobs } from "./config.js";
import { checkOptions } from "./options.js";
import type { Runner } from "./runner.js";

type PerTable = NonNullable<MirrorOptions["perTable"]>;

/** A call's options for a table add to the job's, so that a column which the job leaves out stays out. */
function mergedTables(below: PerTable = {}, above: PerTable = {}): PerTable {
  for (const own of [...Object.values(below), ...Object.values(above)]) checkOptions("a mirror's table", own);
  const merged = (pattern: string): MirrorTableOptions => {
    const layers = [below, above].map((own) => defined(ownValue(own, pattern)));
    const all = (name: "exclude" | "asText"): string[] => layers.flatMap((own) => own[name] ?? []);
    return {
      ...layers[0],
      ...layers[1],
      exclude: all("exclude"),
      ...(all("asText").length > 0 && { asText: all("asText") }),
    };
  };
  return Object.fromEntries(Object.keys({ ...below, ...above }).map((pattern) => [pattern, merged(pattern)]));
}

export async function runMirror(
  runner: Runner,
  jobs: MirrorJobs,
  options: MirrorOptions,
): Promise<MirrorResult> {
  checkOptions("mirror", options);
  const job = options.job === undefined ? {} : ownValue(jobs, options.job);
  if (!job) {
    const [name, names] = [options.job ?? "", Object.keys(jobs)];
    // What is no name may be a mistyped URL, with its password.
    const shown = /^[\w-]+$/.test(name) ? `"${name}"` : "of that name";
    throw invalidOption(
      `The config file has no job ${shown} under "mirrors".${suggestion(name, names)} A source starts with postgresql:// or kafka://`,
    );
  }
  const { mirror } = await import("../mirror/mirror.js");
  return mirror(runner, {
    ...job,
    ...defined(options),
    perTable: mergedTables(job.perTable, options.perTable),
  });
}
