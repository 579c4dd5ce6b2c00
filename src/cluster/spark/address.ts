// Spark Connect's connection string, `sc://host:port/;name=value;…`. It may hold a token, so no error quotes it.
import { InvalidInputError, invalidOption } from "../../errors.js";
import { ownValue } from "../../util/json.js";
import { bytesOf, isSize } from "../../util/sizes.js";
import type { ClusterTuning } from "../cluster.js";

export interface WorkerLimits {
  readonly memoryLimit: string;
  readonly threads: number;
}

export interface SparkAddress {
  /** `host:port`. */
  readonly target: string;
  readonly isLoopback: boolean;
  readonly usesTls: boolean;
  readonly caFile: string | undefined;
  readonly token: string | undefined;
  readonly userId: string;
  readonly userAgent: string;
  /** A session of the user's, which is joined and not ended. */
  readonly sessionId: string | undefined;
  readonly headers: ReadonlyMap<string, string>;
  readonly limits: WorkerLimits;
  readonly tuning: ClusterTuning;
}

const DEFAULT_PORT = "15002";
const SOURCE_PART_ROWS = 250_000;
const FORM = /^sc:\/\/([\w.-]+|\[[\da-f:.]+\])(?::(\d{1,5}))?(?:\/?;(.*)|\/)?$/is;
const HEADER = /^x-[\w.-]+$/;
const isPrintable = (value: string): boolean => /^[ -~]+$/.test(value);

const PARAMETERS: Readonly<Record<string, readonly [expected: string, accepts: (value: string) => boolean]>> =
  {
    use_ssl: ["true or false", (value) => /^(true|false)$/i.test(value)],
    token: ["printable ASCII", isPrintable],
    user_id: ["a name", (value) => value !== ""],
    user_agent: ["printable ASCII", isPrintable],
    session_id: ["a UUID", (value) => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(value)],
    ca_file: ["the path of a PEM file", (value) => value !== ""],
    task_size: ["a size such as 256MB", (value) => isSize(value) && bytesOf(value) >= 1],
    memory_limit: ["a size such as 2GB", isSize],
    threads: ["a whole number from 1", (value) => /^[1-9]\d{0,3}$/.test(value)],
  };

function invalid(problem: string): InvalidInputError {
  return invalidOption(`The executor's address ${problem}`);
}

function parametersOf(text: string): Map<string, string> {
  const parameters = new Map<string, string>();
  for (const [index, pair] of text.split(";").filter(Boolean).entries()) {
    const [, given = "", escaped = ""] = /^([^=]*)=(.*)$/s.exec(pair) ?? [];
    const name = given.toLowerCase();
    const known = ownValue(PARAMETERS, name);
    if (!known && !HEADER.test(name))
      throw invalid(
        `has an unknown parameter in place ${index + 1}. It takes ${Object.keys(PARAMETERS).join(", ")}, and headers named x-…`,
      );
    const [expected, accepts] = known ?? ["printable ASCII", isPrintable];
    let value: string;
    try {
      value = decodeURIComponent(escaped);
    } catch {
      throw invalid(`has a bad escape in ${name}. Write % as %25`);
    }
    if (!accepts(value)) throw invalid(`needs ${expected} for ${name}`);
    parameters.set(name, value);
  }
  return parameters;
}

export function parseAddress(address: string, env = process.env): SparkAddress {
  const [, host, port = DEFAULT_PORT, rest = ""] = FORM.exec(address) ?? [];
  if (host === undefined || Number(port) > 65_535)
    throw invalid("must have the form sc://host:15002/;name=value;…");
  const parameters = parametersOf(rest);
  const token = parameters.get("token") ?? (env.SPARK_CONNECT_AUTHENTICATE_TOKEN || undefined);
  if (token !== undefined && !isPrintable(token))
    throw invalidOption("SPARK_CONNECT_AUTHENTICATE_TOKEN must be printable ASCII");
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/i.test(host);
  const [caFile, ssl] = [parameters.get("ca_file"), parameters.get("use_ssl")?.toLowerCase()];
  const needsTls = caFile !== undefined || (token !== undefined && !isLoopback);
  if (needsTls && ssl === "false") throw invalid("has use_ssl=false, but a token or a ca_file needs TLS");
  return {
    target: `${host}:${port}`,
    isLoopback,
    usesTls: needsTls || ssl === "true",
    caFile,
    token,
    userId: parameters.get("user_id") ?? "lakemerge",
    userAgent: parameters.get("user_agent") ?? "lakemerge",
    sessionId: parameters.get("session_id")?.toLowerCase(),
    headers: new Map([...parameters].filter(([name]) => HEADER.test(name))),
    limits: {
      memoryLimit: parameters.get("memory_limit") ?? "2GB",
      threads: Number(parameters.get("threads") ?? 1),
    },
    tuning: { taskBytes: bytesOf(parameters.get("task_size") ?? "256MB"), sourcePartRows: SOURCE_PART_ROWS },
  };
}
