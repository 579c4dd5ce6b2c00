import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import pg from "pg";
import { freePort, startServer } from "./process.js";

export const PG_USER = "lakemerge";
export const PG_PASSWORD = "postgres-secret-of-the-tests";

const DEBIAN_HOME = "/usr/lib/postgresql";
/** PostgreSQL refuses to run as root. */
const NOBODY = { uid: 65534, gid: 65534 };

export function program(name) {
  const versions = fs.existsSync(DEBIAN_HOME) ? fs.readdirSync(DEBIAN_HOME).sort((a, b) => b - a) : [];
  return versions.map((version) => path.join(DEBIAN_HOME, version, "bin", name)).find(fs.existsSync) ?? name;
}

export async function queryPostgres(uri, statement) {
  const client = new pg.Client(uri);
  await client.connect();
  return client.query(statement).finally(() => client.end());
}

/** With `tls`, its certificate is its own, for the name `db`. The database `template1` then takes only TLS, and `postgres` none. */
export async function startPostgres({ tls = false, settings: own = [] } = {}) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "lakemerge-postgres-"));
  const user = process.getuid?.() === 0 ? NOBODY : {};
  if (user.uid) fs.chownSync(folder, user.uid, user.gid);
  const [data, passwordFile] = [path.join(folder, "data"), path.join(folder, "password")];
  fs.writeFileSync(passwordFile, PG_PASSWORD);
  const options = { ...user, cwd: folder, env: { PATH: process.env.PATH, LC_ALL: "C" } };
  const auth = ["--username", PG_USER, "--pwfile", passwordFile, "--auth", "scram-sha-256"];
  execFileSync(program("initdb"), ["--pgdata", data, "--encoding", "UTF8", "--no-sync", ...auth], options);
  if (tls) {
    const request =
      "req -x509 -newkey rsa:2048 -nodes -subj /CN=db -keyout data/server.key -out data/server.crt";
    execFileSync("openssl", request.split(" "), { ...options, stdio: "ignore" });
    const lines = ["hostssl template1", "hostnossl postgres"].map(
      (start) => `${start} all 127.0.0.1/32 scram-sha-256\n`,
    );
    fs.writeFileSync(path.join(data, "pg_hba.conf"), lines.join(""));
  }
  const port = await freePort();
  const uri = `postgresql://${PG_USER}:${PG_PASSWORD}@127.0.0.1:${port}/postgres`;
  const settings = [
    "listen_addresses=127.0.0.1",
    `port=${port}`,
    "unix_socket_directories=",
    "fsync=off",
    "wal_level=logical",
    `ssl=${tls}`,
    ...own,
  ];
  const start = () =>
    startServer(program("postgres"), ["-D", data, ...settings.flatMap((one) => ["-c", one])], {
      ...options,
      log: path.join(folder, "postgres.log"),
      stopSignal: "SIGQUIT",
      isReady: () => queryPostgres(uri, "SELECT 1").then(() => true),
    });
  let stop = await start();
  return {
    uri,
    certificate: path.join(data, "server.crt"),
    /** SIGINT is a clean shutdown, which waits for every reader of a slot. After SIGQUIT it recovers as from a crash. */
    async restart(signal) {
      await stop(signal);
      stop = await start();
    },
    stop: () => stop().then(() => fs.rmSync(folder, { recursive: true, force: true })),
  };
}
