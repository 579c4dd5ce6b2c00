// `kafka://user:password@host:9092,other:9092?sasl=scram-sha-512&tls=true`, as the client's settings.
import { readFileSync } from "node:fs";
import { unescape } from "node:querystring";
import type { ConnectionOptions } from "node:tls";
import { type InvalidInputError, invalidOption, messageOf } from "../../errors.js";

const DEFAULT_PORT = 9092;
const MECHANISMS = ["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", "OAUTHBEARER"] as const;
const FILES = ["ca", "cert", "key"] as const;
const PARAMETERS: readonly string[] = ["sasl", "tls", ...FILES];

export interface KafkaAddress {
  readonly brokers: { host: string; port: number }[];
  readonly tls: ConnectionOptions | undefined;
  readonly sasl:
    | { mechanism: (typeof MECHANISMS)[number]; username?: string; password?: string; token?: string }
    | undefined;
  /** For errors. */
  readonly shown: string;
  readonly secrets: readonly (string | undefined)[];
}

function badSource(reason: string): InvalidInputError {
  return invalidOption(`The source ${reason}`);
}

function tlsOf(given: URLSearchParams, logsIn: boolean): ConnectionOptions | undefined {
  const files = FILES.filter((name) => given.has(name));
  // A password goes over a plain connection only if that is asked for.
  const setting = given.get("tls") ?? String(logsIn || files.length > 0);
  if (setting === "false" && files.length === 0) return undefined;
  if (setting !== "true") throw badSource("takes tls=true, or tls=false without ca, cert and key");
  try {
    return Object.fromEntries(files.map((name) => [name, readFileSync(given.get(name) ?? "", "utf8")]));
  } catch (error) {
    throw badSource(`names a file that cannot be read: ${messageOf(error)}`);
  }
}

export function parseKafkaAddress(uri: string, givenPassword: string | undefined): KafkaAddress {
  const [whole, user, inline, hosts = "", query] =
    /^kafka:\/\/(?:([^:@/?]*)(?::([^@/?]*))?@)?([^@/?]+)\/?(?:\?([^@]*))?$/i.exec(uri) ?? [];
  const brokers = hosts
    .split(",")
    .map((text) => /^(?:\[([\da-f:]+)\]|([\w.-]+))(?::(\d{1,5}))?$/i.exec(text));
  // It is not quoted, since a password with a bare slash or @ could be anywhere in it.
  if (whole === undefined || brokers.includes(null))
    throw badSource(
      "must be like kafka://user:password@host:9092,other:9092, with special characters escaped",
    );
  const given = new URLSearchParams(query);
  const unknown = [...given.keys()].find((name) => !PARAMETERS.includes(name));
  if (unknown !== undefined)
    throw badSource(`has the parameter "${unknown}", and takes only ${PARAMETERS.join(", ")}`);
  const mechanism = MECHANISMS.find((name) => name === (given.get("sasl")?.toUpperCase() ?? name));
  if (!mechanism) throw badSource(`takes as sasl one of ${MECHANISMS.join(", ").toLowerCase()}`);
  const logsIn = user !== undefined || given.has("sasl");
  const password = givenPassword ?? (inline === undefined ? process.env.KAFKA_PASSWORD : unescape(inline));
  if (logsIn && (!password || (!user && mechanism !== "OAUTHBEARER")))
    throw badSource("needs a user, and a password in it or in the variable KAFKA_PASSWORD");
  const login =
    mechanism === "OAUTHBEARER" ? { token: password } : { username: unescape(user ?? ""), password };
  return {
    brokers: brokers.map((match) => ({
      host: match?.[1] ?? match?.[2] ?? "",
      port: Number(match?.[3] ?? DEFAULT_PORT),
    })),
    tls: tlsOf(given, logsIn),
    sasl: logsIn ? { mechanism, ...login } : undefined,
    shown: `Kafka at ${hosts}`,
    secrets: [password, inline],
  };
}
