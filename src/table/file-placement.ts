// Where in a table's data folder a new file goes.
import { murmur3 } from "../util/murmur3.js";
import type { WriteLayout } from "./snapshot.js";

export type Placement = Pick<WriteLayout, "folder" | "hashedPaths">;

export function locationIn({ folder, hashedPaths }: Placement, name: string): string {
  if (!hashedPaths) return `${folder}/${name}`;
  // As in Java: the low 20 bits, as 0101/0110/1001/10110010.
  const bits = (murmur3(new DataView(new TextEncoder().encode(name).buffer)) & 0xfffff)
    .toString(2)
    .padStart(20, "0");
  return `${folder}/${bits.replace(/^(.{4})(.{4})(.{4})/, "$1/$2/$3/")}${hashedPaths.infix}${name}`;
}
