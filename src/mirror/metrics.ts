// Serves a mirror's status in Prometheus's text format, and a health check.
import { once } from "node:events";
import { createServer } from "node:http";
import { invalidOption, messageOf } from "../errors.js";
import type { MirrorStatus, MirrorTableStatus } from "./types.js";

type Figure = keyof MirrorTableStatus &
  ("rows" | "inserted" | "updated" | "deleted" | "rejected" | "lagSeconds");

const TABLE_METRICS: readonly (readonly [name: string, figure: Figure, help: string])[] = [
  ["rows_total", "rows", "Rows copied and changes committed"],
  ["inserted_total", "inserted", "Rows inserted into the table"],
  ["updated_total", "updated", "Rows updated in the table"],
  ["deleted_total", "deleted", "Rows deleted from the table"],
  ["rejected_total", "rejected", "Records that went to the dead letters"],
  ["lag_seconds", "lagSeconds", "The age of the oldest change that the table may lack"],
];

function labelText(labels: Readonly<Record<string, string>>): string {
  const escaped = (text: string): string => text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
  return Object.entries(labels)
    .map(([name, value]) => `${name}="${escaped(value)}"`)
    .join(",");
}

function isHealthy({ state }: MirrorStatus): boolean {
  return state === "running" || state === "standby";
}

export function metricsText(status: MirrorStatus): string {
  const { name: mirror, state, slotBytes, tables } = status;
  const family = (name: string, help: string, samples: readonly (readonly [number, string?])[]): string[] => [
    `# HELP lakemerge_mirror_${name} ${help}.`,
    `# TYPE lakemerge_mirror_${name} ${name.endsWith("_total") ? "counter" : "gauge"}`,
    ...samples.map(
      ([value, table]) =>
        `lakemerge_mirror_${name}{${labelText({ mirror, ...(table && { table }) })}} ${value}`,
    ),
  ];
  const lines = [
    ...family("up", "Whether it is connected to its source", [[Number(isHealthy(status))]]),
    ...family("standby", "Whether another copy of the job has the slot", [[Number(state === "standby")]]),
    ...(slotBytes === undefined
      ? []
      : family("slot_bytes", "The log that the slot holds back", [[slotBytes]])),
    ...TABLE_METRICS.flatMap(([name, figure, help]) =>
      family(
        name,
        help,
        tables.map((table) => [table[figure], table.source]),
      ),
    ),
  ];
  return `${lines.join("\n")}\n`;
}

/** Returns a function that stops the server. */
export async function serveMetrics(address: string, status: () => MirrorStatus): Promise<() => void> {
  const [, host, port] = /^(?:\[?(.*?)\]?:)?(\d{1,5})$/.exec(address) ?? [];
  if (port === undefined) throw invalidOption(`metrics must be a port or host:port, and not "${address}"`);
  const server = createServer(({ url = "" }, response) => {
    const [path, now] = [url.split("?")[0], status()];
    const [code, body] =
      path === "/metrics"
        ? [200, metricsText(now)]
        : path === "/health"
          ? [isHealthy(now) ? 200 : 503, `${now.state}\n`]
          : [404, "There are /metrics and /health\n"];
    response.writeHead(code, { "content-type": "text/plain; version=0.0.4; charset=utf-8" }).end(body);
  });
  try {
    await once(server.listen(Number(port), host || "127.0.0.1"), "listening");
  } catch (error) {
    throw invalidOption(`Cannot serve metrics at ${address}: ${messageOf(error)}`);
  }
  return () => {
    server.close().closeAllConnections();
  };
}
