import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

/** The path of one file of some conda-forge packages, each `name=version`, which are installed into a cache folder once. */
export function condaFile(packages, file, advice) {
  const cache = process.env.XDG_CACHE_HOME || path.join(os.homedir(), ".cache");
  const prefix = path.join(cache, "lakemerge", packages.join("-").replaceAll("=", "-"));
  if (fs.existsSync(path.join(prefix, file))) return path.join(prefix, file);
  try {
    const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge"];
    execFileSync("micromamba", [...args, ...packages], { stdio: ["ignore", "ignore", "inherit"] });
  } catch (cause) {
    throw new Error(`Installing ${packages.join(" and ")} needs micromamba. ${advice}`, { cause });
  }
  return path.join(prefix, file);
}
