// Loaded into each worker process.
import { appendFileSync } from "node:fs";
import { peakRssBytes } from "../support/measure.js";

process.on("exit", () => appendFileSync(process.env.LAKEMERGE_PEAKS, `${peakRssBytes()}\n`));
