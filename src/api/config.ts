// A lake's settings come from three places, setting by setting: `connect`, the environment, and the config file.
import { readFile } from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import type { CatalogOptions } from "../catalogs/catalog.js";
import type { NamedCatalog } from "../catalogs/catalogs.js";
import { invalidOption, messageOf } from "../errors.js";
import type { MirrorJob } from "../mirror/types.js";
import type { CloudOptions } from "../storage/object-store/access.js";
import { foldName } from "../table/schema.js";
import { checkOptions, optionNames } from "./options.js";
import type { ConnectOptions } from "./types/opening.js";

const CLOUDS = ["s3", "azure", "gcs"] as const;

type Settings = Pick<ConnectOptions, "dialect" | "catalogs" | "kms" | (typeof CLOUDS)[number]> & {
  readonly mirrors?: MirrorJobs;
};

/** By name. */
export type MirrorJobs = Readonly<Record<string, MirrorJob>>;

export interface Config {
  readonly dialect: ConnectOptions["dialect"];
  readonly catalogs: readonly NamedCatalog[];
  readonly clouds: CloudOptions;
  readonly kms: ConnectOptions["kms"];
  readonly mirrors: MirrorJobs;
}

const VARIABLE = /^LAKEMERGE_CATALOG__(.+?)__(.+)$/;

function checked(settings: Settings, where: string): Settings {
  try {
    checkOptions("a config", settings);
    for (const cloud of CLOUDS) if (settings[cloud]) checkOptions(cloud, settings[cloud]);
    for (const catalog of Object.values(settings.catalogs ?? {})) checkOptions("a catalog", catalog);
    for (const job of Object.values(settings.mirrors ?? {})) checkOptions("a mirror's job", job);
    return settings;
  } catch (error) {
    throw invalidOption(where + messageOf(error));
  }
}

async function fromFile(given: string | undefined, env: NodeJS.ProcessEnv): Promise<Settings> {
  const named = given ?? (env.LAKEMERGE_CONFIG || undefined);
  const home = env.XDG_CONFIG_HOME || path.join(os.homedir(), ".config");
  const file = named ?? path.join(home, "lakemerge", "config.json");
  const text = await readFile(file, "utf8").catch((error: unknown) => {
    // A service's home folder may be none that it can enter.
    if (named === undefined) return "{}";
    throw invalidOption(`Cannot read the config file: ${messageOf(error)}`);
  });
  let settings: unknown;
  try {
    settings = JSON.parse(text.replace(/^\uFEFF/, ""));
  } catch (error) {
    // The parser's own words would quote the text, and perhaps a secret.
    const [, offset] = / at position (\d+)/.exec(messageOf(error)) ?? [];
    const line = offset === undefined ? "" : ` at line ${text.slice(0, Number(offset)).split("\n").length}`;
    throw invalidOption(`The config file ${file} is not valid JSON${line}`);
  }
  const { kms, ...others } = checked(settings as Settings, `In ${file}: `);
  const isModule = typeof kms === "object" && "module" in kms;
  return { ...others, kms: isModule ? { module: path.resolve(path.dirname(file), kms.module) } : kms };
}

function fromEnvironment(env: NodeJS.ProcessEnv): Settings {
  const spelled = (option: string): string => option.replace(/[A-Z]/g, "_$&").toUpperCase();
  const options = optionNames("a catalog").filter((option) => option !== "headers");
  const catalogs = new Map<string, CatalogOptions>();
  for (const [variable, value] of Object.entries(env)) {
    const [, name, key] = VARIABLE.exec(variable) ?? [];
    if (name === undefined || !value) continue;
    const option = options.find((known) => spelled(known) === key);
    if (option === undefined) {
      throw invalidOption(
        `The variable ${variable} names no option of a catalog. They are: ${options.map(spelled).join(", ")}`,
      );
    }
    catalogs.set(foldName(name), { ...catalogs.get(foldName(name)), [option]: value });
  }
  return { catalogs: Object.fromEntries(catalogs) };
}

export function defined<T extends object>(options: T | undefined): Partial<T> {
  return Object.fromEntries(
    Object.entries(options ?? {}).filter(([, value]) => value !== undefined),
  ) as Partial<T>;
}

export async function loadConfig(
  { dialect, catalogs, s3, azure, gcs, kms, config }: ConnectOptions,
  env = process.env,
): Promise<Config> {
  const [file, given] = [await fromFile(config, env), checked({ catalogs, s3, azure, gcs }, "")];
  const byName = new Map<string, NamedCatalog>();
  for (const layer of [
    file,
    checked(fromEnvironment(env), "In the variables LAKEMERGE_CATALOG__…: "),
    given,
  ]) {
    for (const [name, options] of Object.entries(layer.catalogs ?? {})) {
      const below = byName.get(foldName(name));
      // A SQL catalog's rows carry its name, whose case a variable cannot give.
      const spelling = layer === given ? name : (below?.name ?? name);
      byName.set(foldName(name), { name: spelling, options: { ...below?.options, ...defined(options) } });
    }
  }
  const clouds = {
    s3: { ...file.s3, ...defined(given.s3) },
    // An account, its endpoint and its secret belong together.
    azure: Object.keys(defined(given.azure)).length > 0 ? given.azure : file.azure,
    gcs: { ...file.gcs, ...defined(given.gcs) },
  };
  return {
    dialect: dialect ?? file.dialect,
    catalogs: [...byName.values()],
    clouds,
    kms: kms ?? file.kms,
    mirrors: file.mirrors ?? {},
  };
}
