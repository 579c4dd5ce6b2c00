// A new table in Unity Catalog: first its version 0 in a folder, and then its name.
import { pathToFileURL } from "node:url";
import {
  CommitUnknownError,
  invalidOption,
  present,
  tableExists,
  UnsupportedFeatureError,
} from "../../errors.js";
import { type Action, printActionLines, propertiesOf } from "../../formats/delta/actions.js";
import { claimFirstEntry, firstActions } from "../../formats/delta/create.js";
import { assertKnownToWriter } from "../../formats/delta/features.js";
import { createLog, type NewLog } from "../../formats/delta/first-commit.js";
import { commitLocation } from "../../formats/delta/log-files.js";
import type { FormatContext } from "../../formats/format.js";
import { isRemote, storageLocation } from "../../storage/locations.js";
import { waitToRetry } from "../../storage/network.js";
import type { TableDefinition } from "../../table/definition.js";
import type { FirstLoad } from "../../table/snapshot.js";
import type { TableName } from "../catalog.js";
import { Grants, type StorageConfig } from "../grants.js";
import { catchUnclearWrite } from "../http/client.js";
import type { RestResponse } from "../http/transport.js";
import { qualifiedName } from "../table-names.js";
import type { Tables } from "../tables.js";
import { objectIn, type UnityApi } from "./api.js";
import { pathCredentials, vendedIn } from "./credentials.js";
import { describeFirst } from "./mirror.js";
import { folderOf, loadTable, tableInfoOf } from "./table-info.js";

const MAX_SENDS = 6;

export interface Creation {
  readonly context: FormatContext;
  readonly tables: Tables;
  readonly api: UnityApi;
  readonly table: TableName;
  readonly definition: TableDefinition;
  readonly load: FirstLoad | undefined;
}

/** `first` saves asking. */
async function grantFolder(
  { context, api, table }: Creation,
  uri: string,
  ask: () => Promise<StorageConfig>,
  first?: StorageConfig,
): Promise<void> {
  const renew = async (): Promise<void> => {
    grants.update([uri], await ask());
  };
  const grants = new Grants(context.storage, qualifiedName(api.name, table), renew);
  if (isRemote(uri)) grants.update([uri], first ?? (await ask()));
}

/** Returns whether the name is our folder's. Only then, or if that is unknown, does the folder keep its entry. */
async function register(
  creation: Creation,
  type: string,
  uri: string,
  actions: readonly Action[],
): Promise<boolean> {
  const { context, api, table } = creation;
  const name = qualifiedName(api.name, table);
  const protocol = present(actions.find((action) => action.protocol)?.protocol);
  const metadata = present(actions.find((action) => action.metaData)?.metaData);
  const body = {
    name: table.name,
    "table-type": type,
    location: uri,
    ...describeFirst(actions, protocol, metadata),
  };
  const withdraw = (): Promise<void> =>
    context.storage.remove(commitLocation(folderOf(uri), 0)).catch(() => undefined);
  let doubt: string | undefined;
  for (let sends = 1; sends <= MAX_SENDS; sends++) {
    const answer = await api
      .call(api.schemaRoute(table, "tables"), { body, isOnce: true })
      .catch(catchUnclearWrite)
      .catch(async (error: unknown) => {
        if (doubt !== undefined) return { unclear: doubt };
        await withdraw();
        throw error;
      });
    if (!("unclear" in answer) && answer.status < 300 && tableInfoOf(name, answer.json)) return true;
    const refusal = "unclear" in answer || answer.status < 300 ? undefined : answer;
    if (!refusal) doubt = "unclear" in answer ? answer.unclear : answer.reason;
    const existing = await loadTable(api, table).catch(() => null);
    if (existing?.location === folderOf(uri)) return true;
    if (existing) return withdraw().then(() => false);
    if (existing === undefined && refusal && doubt === undefined) {
      await withdraw();
      throw api.transport.failure(`create ${name}`, refusal);
    }
    doubt ??= refusal?.reason;
    await waitToRetry(sends);
  }
  throw new CommitUnknownError(`${name} may or may not have been created. ${doubt ?? ""}`);
}

function demandedActions(
  { context, definition }: Creation,
  root: string,
  staging: RestResponse["json"],
): Action[] {
  const required = Object.entries(objectIn(staging["required-properties"]));
  const properties = new Map(definition.properties);
  for (const [key, value] of required) {
    if (typeof value !== "string") continue;
    const [spelled = key, given = value] =
      [...properties].find(([own]) => own.toLowerCase() === key.toLowerCase()) ?? [];
    if (given.toLowerCase() !== value.toLowerCase())
      throw invalidOption(
        `The catalog demands ${key} = ${value} of its managed tables. For another value, give a location`,
      );
    properties.delete(spelled);
    properties.set(key, value);
  }
  const { "reader-features": reading, "writer-features": writing } = objectIn(staging["required-protocol"]);
  const features = [reading, writing].flat().filter((feature) => typeof feature === "string");
  assertKnownToWriter({ minReaderVersion: 3, minWriterVersion: 7, writerFeatures: features });
  const actions = firstActions(context.ambient, root, { ...definition, properties }, features);
  const made = propertiesOf(present(actions.find((action) => action.metaData)?.metaData));
  const [lacking] = required.find(([key]) => !made.has(key)) ?? [];
  if (lacking === undefined) return actions;
  throw new UnsupportedFeatureError(
    `The catalog demands a value for the table property ${lacking}, which is not supported`,
  );
}

export async function createManaged(creation: Creation): Promise<boolean> {
  const { context, api, table, definition } = creation;
  const name = qualifiedName(api.name, table);
  // Nothing takes a staging table back, so a faulty definition must fail before.
  firstActions(context.ambient, "/unplaced", definition);
  const answer = await api.call(api.schemaRoute(table, "staging-tables"), { body: { name: table.name } });
  if (answer.status === 409) return false;
  const { location: uri, "table-id": id } = answer.json;
  if (answer.status >= 300 || typeof uri !== "string") throw api.transport.failure(`create ${name}`, answer);
  const route = ["delta", "v1", "staging-tables", String(id), "credentials"];
  const ask = async (): Promise<StorageConfig> =>
    vendedIn(await api.expect(`give credentials for ${name}`, route));
  await grantFolder(creation, uri, ask, vendedIn(answer.json));
  const root = folderOf(uri);
  const publish = async (actions: readonly Action[]): Promise<boolean> => {
    await context.storage.write(commitLocation(root, 0), printActionLines(actions));
    return register(creation, "MANAGED", uri, actions);
  };
  return createLog(
    context,
    { root, name, actions: demandedActions(creation, root, answer.json), publish },
    creation.load,
  );
}

export async function createExternal(creation: Creation, location: string): Promise<boolean> {
  const { context, tables, api, table, definition, load } = creation;
  const root = await context.storage.canonical(storageLocation(location));
  const uri = isRemote(root) ? root : pathToFileURL(root).href;
  await grantFolder(creation, uri, () => pathCredentials(api, uri));
  const log: NewLog = {
    root,
    name: qualifiedName(api.name, table),
    actions: firstActions(context.ambient, root, definition),
    publish: async (actions) =>
      (await claimFirstEntry(context.storage, root, actions)) && register(creation, "EXTERNAL", uri, actions),
  };
  if (await tables.inFreeFolder(root, "delta", load !== undefined, () => createLog(context, log, load)))
    return true;
  if (await loadTable(api, table)) return false;
  throw tableExists(root);
}
