// Commits through a proxy that spoils requests and replies: nothing is lost or doubled.
import net from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  COUNTERS,
  expectIncremented,
  FAULTS,
  type Handler,
  increment,
  once,
  randomFaults,
  type Request,
  s3Error,
} from "./harness/faults.js";
import {
  CATALOG_PLACES,
  CATALOGS,
  failureOf,
  NESSIE_PLACE,
  objectsIn,
  OTHER_CLOUD_PLACES,
  type Place,
  PlacedTable,
  proxyTo,
  remoteLake,
  S3_PLACES,
  servers,
  UNITY_PLACE,
} from "./harness/places.js";
import { MINIO } from "./harness/stores.js";
import { listen } from "./servers/process.js";
import { RESET } from "./servers/proxy.js";

const COMMIT_FILE = /(v\d+\.metadata|\/\d{20})\.json(\?|&|$)/;

function isCommit({ method, url, body }: Request) {
  if (method === "PUT" || url.startsWith("/upload/")) return COMMIT_FILE.test(decodeURIComponent(url));
  return (
    method === "POST" && /\/tables\//.test(url) && (!url.includes("/delta/") || body.includes("add-commit"))
  );
}

async function behindProxy(place: Place) {
  const [own, name] = [place.store ?? MINIO, place.catalog ?? "rest"];
  const [store, catalog] = [await proxyTo(own.server), await proxyTo(CATALOGS[name].uri)];
  const options = {
    ...own.options(store.url),
    catalogs: { [name]: { ...CATALOGS[name], uri: catalog.url } },
  };
  const [lake, rival, placed] = [await remoteLake(options), await remoteLake(), new PlacedTable(place)];
  return { lake, rival, placed, options, store, catalog, proxy: place.catalog ? catalog : store };
}

// The formats commit through the same call, so the other clouds each take one.
const CLOUD_PLACES = [...S3_PLACES, OTHER_CLOUD_PLACES[0], OTHER_CLOUD_PLACES[2]];

describe.each<Place>([...CLOUD_PLACES, CATALOG_PLACES[0], UNITY_PLACE])("$label", (place) => {
  test("commits once after each fault, also when a rival commits meanwhile", async () => {
    const { lake, rival, placed, proxy } = await behindProxy(place);
    await placed.create(lake, COUNTERS);
    const done: number[] = [];
    for (const fault of Object.values<Handler>(FAULTS)) {
      for (const hasRival of [false, true]) {
        const handler = once(isCommit, async (request, forward) => {
          const answer = await fault(request, forward);
          if (hasRival) await increment(rival, placed, 1).then(() => done.push(1));
          return answer;
        });
        proxy.intercept(handler);
        await increment(lake, placed, 1).then(() => done.push(1));
        expect(handler.isSpent).toBe(true);
      }
    }
    await expectIncremented(placed, done);
  });

  test("commits once when a request that seemed lost arrives late", async () => {
    const { lake, placed, proxy } = await behindProxy(place);
    await placed.create(lake, COUNTERS);
    let late: (() => Promise<unknown>) | undefined;
    proxy.intercept(async (request: Request, forward: () => Promise<unknown>) => {
      if (!isCommit(request)) return forward();
      if (late) return late().then(() => forward());
      late = forward;
      return RESET;
    });
    await increment(lake, placed, 0);
    await expectIncremented(placed, [0]);
  });

  test("creates a table once, and alters it once, after a dropped reply", async () => {
    const { lake, placed, proxy } = await behindProxy(place);
    const isCreation = (request: Request) =>
      isCommit(request) || (request.method === "POST" && request.url.endsWith("/tables"));
    const handlers = [once(isCreation, FAULTS["a dropped reply"]), once(isCommit, FAULTS["a dropped reply"])];
    proxy.intercept(handlers[0]);
    const table = await placed.create(lake, COUNTERS);
    proxy.intercept(handlers[1]);
    await table.alter({ addColumns: "price DECIMAL(9,2)", setProperties: { team: "a" } });
    expect(handlers.map(({ isSpent }) => isSpent)).toEqual([true, true]);
    expect(await placed.peerRows()).toEqual(COUNTERS.from.map((row) => ({ ...row, price: null })));
  });

  test.each([true, false])(
    "keeps every file when the outcome stays unknown (applied: %s)",
    async (isApplied) => {
      const { lake, rival, placed, proxy } = await behindProxy(place);
      const { location } = await placed.create(lake, COUNTERS);
      let filesAtCommit: unknown;
      proxy.intercept(async (request: Request, forward: () => Promise<unknown>) => {
        // A denial ends the asking at once, where an outage would take many seconds.
        if (filesAtCommit) return request.method === "DELETE" ? forward() : s3Error(403, "AccessDenied");
        if (!isCommit(request)) return forward();
        if (isApplied) await forward();
        filesAtCommit = await objectsIn(location);
        return RESET;
      });
      const txn = { appId: "job", version: 1 };
      expect(await failureOf(increment(lake, placed, 0, { txn }))).toMatch(/^COMMIT_UNKNOWN/);
      expect(await objectsIn(location)).toEqual(filesAtCommit);
      expect(await increment(rival, placed, 0, { txn })).toMatchObject({ skipped: isApplied });
      // PyIceberg goes by a folder's version hint, which only the next commit brings up to date.
      await increment(rival, placed, 1);
      await expectIncremented(placed, [0, 1]);
    },
  );

  test("stands, or keeps its files, when a gateway answers its success with a refusal", async () => {
    const { lake, rival, placed, proxy } = await behindProxy(place);
    await placed.create(lake, COUNTERS);
    for (const status of place.catalog ? [409, 429, 401] : [412, 429]) {
      let [lastRead, staleReads] = [undefined as unknown, -1];
      proxy.intercept(async (request: Request, forward: () => Promise<unknown>) => {
        const isLoad = place.catalog && request.method === "GET";
        if (isCommit(request) && staleReads < 0)
          return (await forward(), (staleReads = 1), s3Error(status, "Refused"));
        if (isLoad && staleReads > 0)
          return (staleReads--, status === 401 ? s3Error(401, "Refused") : lastRead);
        return isLoad ? (lastRead = await forward()) : forward();
      });
      const outcome = await increment(lake, placed, 0).catch((error: unknown) => error);
      expect(outcome).toMatchObject(status === 401 ? { code: "COMMIT_UNKNOWN" } : { updated: 1 });
    }
    await increment(rival, placed, 1);
    await expectIncremented(placed, place.catalog ? [0, 0, 0, 1] : [0, 0, 1]);
  });

  test("ends with its signal's reason while the server is silent", async () => {
    const { lake, placed, proxy } = await behindProxy(place);
    await placed.create(lake, COUNTERS);
    const ending = new AbortController();
    let requests = 0;
    proxy.intercept(() => (requests++, ending.abort(new Error("Enough")), new Promise(() => undefined)));
    await expect(increment(lake, placed, 0, { signal: ending.signal })).rejects.toThrow("Enough");
    expect(requests).toBe(1);
  });

  test("leaves no file when the commit is denied", async () => {
    const { lake, placed, proxy } = await behindProxy(place);
    const { location } = await placed.create(lake, COUNTERS);
    const before = await objectsIn(location);
    proxy.intercept((request: Request, forward: () => unknown) =>
      isCommit(request) ? s3Error(403, "AccessDenied") : forward(),
    );
    expect(await failureOf(increment(lake, placed, 0))).toMatch(/^ACCESS_DENIED/);
    expect(await objectsIn(location)).toEqual(before);
  });

  test("gives exact sums to racing writers when any request may fail", async () => {
    const { lake, placed, options, store, catalog } = await behindProxy(place);
    await placed.create(lake, COUNTERS);
    const other = await remoteLake(options);
    await placed.open(other);
    const faults = randomFaults(place.label, 0.12);
    for (const proxy of [store, catalog]) proxy.intercept(faults);
    // The files of Unity's tables are on the disk, so each commit makes fewer requests.
    const ids = Array.from({ length: place === UNITY_PLACE ? 4 : 1 }, () => [0, 1, 2, 0, 0, 1]).flat();
    await Promise.all(
      [lake, other].map(async (writer, index) => {
        const mode = index === 0 ? "merge-on-read" : "copy-on-write";
        for (const id of ids) await increment(writer, placed, id, { mode });
      }),
    );
    expect(faults.count).toBeGreaterThan(20);
    await expectIncremented(placed, [...ids, ...ids]);
  });
});

test("Nessie takes each commit once after each fault, also when a rival commits meanwhile", async () => {
  const proxy = await proxyTo(new URL(servers.nessie).origin);
  const [rival, placed] = [await remoteLake(), new PlacedTable(NESSIE_PLACE)];
  const lake = await remoteLake({ catalogs: { nessie: { uri: `${proxy.url}/iceberg` } } });
  await placed.create(lake, COUNTERS);
  const done: number[] = [];
  for (const fault of Object.values<Handler>(FAULTS)) {
    const handler = once(isCommit, async (request, forward) => {
      const answer = await fault(request, forward);
      await increment(rival, placed, 1).then(() => done.push(1));
      return answer;
    });
    proxy.intercept(handler);
    await increment(lake, placed, 0).then(() => done.push(0));
    expect(handler.isSpent).toBe(true);
  }
  await expectIncremented(placed, done);
});

test("a PostgreSQL catalog commits once when the connection breaks before or after its statement", async () => {
  const target = new URL(servers.postgres);
  let cut: { statement: string; isApplied: boolean } | undefined;
  const proxy = net.createServer((client) => {
    const server = net.connect(Number(target.port), target.hostname);
    let dropsReply = false;
    client.on("data", (bytes) => {
      const own = cut && bytes.includes(cut.statement) ? cut : undefined;
      if (own) [cut, dropsReply] = [undefined, true];
      if (own && !own.isApplied) client.destroy();
      else server.write(bytes);
    });
    server.on("data", (bytes) => (dropsReply ? client.destroy() : client.write(bytes)));
    client.on("close", () => server.end()).on("error", () => undefined);
    server.on("close", () => client.destroy()).on("error", () => undefined);
  });
  onTestFinished(() => void proxy.close());
  const uri = servers.postgres.replace(target.port, String(await listen(proxy)));
  const lake = await remoteLake({ catalogs: { postgres: { ...CATALOGS.postgres, uri } } });
  for (const isApplied of [true, false]) {
    const placed = new PlacedTable(CATALOG_PLACES[1]);
    const surviving = async <T>(statement: string, call: () => Promise<T>) => {
      cut = { statement, isApplied };
      const result = await call();
      expect(cut).toBeUndefined();
      return result;
    };
    const table = await surviving("INSERT INTO iceberg_tables", () => placed.create(lake, COUNTERS));
    await surviving("UPDATE iceberg_tables", () => increment(lake, placed, 0));
    await surviving("UPDATE iceberg_tables", () => table.alter({ setProperties: { team: "a" } }));
    await surviving("SELECT * FROM iceberg_tables", () => increment(lake, placed, 1));
    await expectIncremented(placed, [0, 1]);
  }
});
