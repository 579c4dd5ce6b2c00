import type { Format } from "../format.js";
import { createTable } from "./create.js";
import { DeltaStore } from "./store.js";

export const delta: Format = {
  open: (context, location) => new DeltaStore(context, location),
  create: createTable,
};
