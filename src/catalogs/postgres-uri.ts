// A PostgreSQL URI as libpq, SQLAlchemy or JDBC spells it, turned into the settings of the driver.
import { readFileSync } from "node:fs";
import { unescape } from "node:querystring";
import type { ConnectionOptions } from "node:tls";
import { invalidOption, messageOf } from "../errors.js";

export type Encryption = ConnectionOptions | false;

export interface PostgresTarget {
  /** With only the parameters that the driver takes as libpq does. */
  readonly url: URL;
  /** To be tried in turn. */
  readonly encryptions: readonly Encryption[];
  readonly connectTimeoutMs: number | undefined;
  /** The password, in each spelling that an error could quote. */
  readonly secrets: readonly (string | undefined)[];
}

/** No line of pg_hba.conf fits, which may be for the encryption. */
const NOT_ADMITTED = "28000";

/** The server's SQLSTATE, if it answered. */
export function stateOf(error: unknown): string | undefined {
  const { severity, code } = error as { severity?: string; code?: string };
  return severity === undefined ? undefined : code;
}

/** Whether the next of the `encryptions` may do better. */
export function isEncryptionDeclined(error: unknown): boolean {
  return stateOf(error) === NOT_ADMITTED || /does not support SSL/.test(messageOf(error));
}

const PASSED_ON = [
  ...["host", "port", "user", "password", "options", "application_name", "fallback_application_name"],
  ...["client_encoding", "statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"],
];
const JDBC_NAMES = new Map([
  ["ApplicationName", "application_name"],
  ["connectTimeout", "connect_timeout"],
]);

function urlOf(owner: string, uri: string): URL {
  const plain = uri.replace(/^(jdbc:)?postgres(ql)?(\+\w+)?:/i, "postgresql:");
  // A bare slash or question mark in a password would make the rest of it a path, which errors show.
  if (!URL.canParse(plain) || /^[^?]*\/\/[^/?#]*[/#][^?]*@|^[^@]*\?[^=]*@/.test(plain))
    throw invalidOption(
      `${owner} needs a uri such as postgresql://user@host/database, with special characters escaped`,
    );
  return new URL(plain);
}

type Take = (name: string) => string | undefined;

function encryptionsOf(owner: string, take: Take, isLocalSocket: boolean): Encryption[] {
  const setting = (name: string): string | undefined => take(name) ?? process.env[`PG${name.toUpperCase()}`];
  const read = (name: string, path = setting(name)): string | undefined => {
    try {
      return path === undefined ? undefined : readFileSync(path, "utf8");
    } catch (error) {
      throw invalidOption(`${owner} has a ${name} that cannot be read: ${messageOf(error)}`);
    }
  };
  // JDBC's older switch, which verifies the certificate.
  const [isOn, root] = [take("ssl"), setting("sslrootcert")];
  const verifies = root === "system" || (isOn !== undefined && !/^(false|0)$/i.test(isOn));
  const mode = take("sslmode") ?? (verifies ? "verify-full" : (process.env.PGSSLMODE ?? "prefer"));
  const ca = root === "system" || root === undefined ? undefined : read("sslrootcert", root);
  const full = { ca, cert: read("sslcert"), key: read("sslkey") };
  const anyHost = { ...full, rejectUnauthorized: ca !== undefined, checkServerIdentity: () => undefined };
  const ways = new Map<string, Encryption[]>([
    ["disable", [false]],
    ["allow", [false, anyHost]],
    ["prefer", [anyHost, false]],
    ["require", [anyHost]],
    ["verify-ca", [anyHost]],
    ["verify-full", [full]],
  ]);
  const chosen = ways.get(mode);
  if (!chosen) throw invalidOption(`${owner} has an sslmode that is none of ${[...ways.keys()].join(", ")}`);
  if (mode === "verify-ca" && ca === undefined)
    throw invalidOption(`${owner} has sslmode=verify-ca, which needs a file in sslrootcert`);
  return isLocalSocket ? [false] : chosen;
}

/** `owner` begins the errors, as in `The catalog "a"`. */
export function postgresTarget(owner: string, uri: string, password: string | undefined): PostgresTarget {
  const url = urlOf(owner, uri);
  const given = new Map(
    Array.from(url.searchParams, ([name, value]) => [JDBC_NAMES.get(name) ?? name, value]),
  );
  const take: Take = (name) => {
    const value = given.get(name);
    given.delete(name);
    return value;
  };
  const [schema, database, seconds] = ["currentSchema", "dbname", "connect_timeout"].map(take);
  if (schema !== undefined)
    given.set(
      "options",
      `${given.get("options") ?? ""} -c search_path=${schema.replace(/[\s\\]/g, "\\$&")}`.trim(),
    );
  if (database !== undefined) url.pathname = `/${database}`;
  if (password !== undefined) given.set("password", password);
  const host = given.get("host") ?? (url.hostname || (process.env.PGHOST ?? ""));
  const encryptions = encryptionsOf(owner, take, /^(\/|%2F)/i.test(host));
  const unknown = [...given.keys()].find((name) => !PASSED_ON.includes(name));
  if (unknown !== undefined) {
    // What follows a bare & in a password is not shown.
    const name = given.has("password") && password === undefined ? "" : ` "${unknown}"`;
    throw invalidOption(`${owner} has a parameter${name} in its uri that is not supported. Remove it`);
  }
  url.search = String(new URLSearchParams([...given]));
  return {
    url,
    encryptions,
    connectTimeoutMs: Number(seconds) > 0 ? 1000 * Number(seconds) : undefined,
    secrets: [url.password, unescape(url.password), given.get("password")],
  };
}
