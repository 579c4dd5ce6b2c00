import fs from "node:fs";
import path from "node:path";

export function newestMetadataFile(location: string): string {
  const folder = path.join(location, "metadata");
  const version = (name: string) => Number(/^v(\d+)(\.gz)?\.metadata\.json$/.exec(name)?.[1] ?? 0);
  const [newest = ""] = fs.readdirSync(folder).sort((left, right) => version(right) - version(left));
  return path.join(folder, newest);
}
