import { invalidOption, UnsupportedFeatureError } from "../../errors.js";
import { DeltaStore } from "../../formats/delta/store.js";
import type { FormatContext } from "../../formats/format.js";
import type { TableStore } from "../../table/snapshot.js";
import type { CatalogOptions, Namespace, TableCatalog } from "../catalog.js";
import { Transport } from "../http/transport.js";
import { asUnknown, badCatalog, namespaceNotFound } from "../refusals.js";
import { printName, qualifiedName } from "../table-names.js";
import type { Tables } from "../tables.js";
import { UnityApi } from "./api.js";
import { createExternal, createManaged } from "./create.js";
import { UnityKeeper } from "./keeper.js";
import { loadTable } from "./table-info.js";

const FOREIGN_OPTIONS = ["warehouse", "signingName", "signingRegion", "password"] as const;

function schemaOf(namespace: Namespace): string {
  const [schema] = namespace;
  if (schema !== undefined && namespace.length === 1) return schema;
  throw invalidOption(
    `A table in Unity Catalog is named schema.table, so ${printName(namespace)} is no namespace there`,
  );
}

export function openUnity(
  context: FormatContext,
  tables: Tables,
  name: string,
  options: CatalogOptions,
): TableCatalog {
  const foreign = FOREIGN_OPTIONS.find((option) => options[option] !== undefined);
  if (foreign) throw badCatalog(name, `is a Unity catalog, which takes no ${foreign}`);
  const transport = new Transport(`The catalog "${name}"`);
  const { ambient } = context;
  const api = new UnityApi({
    catalog: name,
    options: { ...options, uri: options.uri ?? "" },
    s3: {},
    transport,
    ambient,
  });
  /** By name, and then only while the name is that table's. */
  const opened = new Map<string, { readonly key: string; readonly store: TableStore }>();

  async function createNamespace(namespace: Namespace): Promise<void> {
    const schema = schemaOf(namespace);
    await api.hasDeltaApi();
    // It asks first, since one who may create tables need not be allowed to create schemas.
    const exists = async (): Promise<boolean> =>
      (await api.call(["schemas", `${api.catalogName}.${schema}`])).status !== 404;
    if (await exists()) return;
    const answer = await api.call(["schemas"], { body: { name: schema, catalog_name: api.catalogName } });
    if (answer.status >= 300 && !(await exists()))
      throw transport.failure(`create the schema ${schema}`, answer);
  }

  return {
    format: "delta",
    createNamespace,
    async find(table) {
      schemaOf(table.namespace);
      const info = await loadTable(api, table);
      if (!info) return undefined;
      const [own, key] = [qualifiedName(name, table), `${info.id} ${info.location}`];
      const known = opened.get(own);
      if (known?.key === key) return known.store;
      const keeper = new UnityKeeper(context, api, table, info);
      await keeper.fetchCredentials();
      const store = new DeltaStore(context, info.location, keeper);
      opened.set(own, { key, store });
      return store;
    },
    async create(table, definition, location, load) {
      if (!(await api.hasDeltaApi()))
        throw new UnsupportedFeatureError(
          `Creating a table is not supported in the catalog "${name}", whose server lacks Unity's Delta API`,
        );
      await createNamespace(table.namespace);
      const creation = { context, tables, api, table, definition, load };
      return location === undefined ? createManaged(creation) : createExternal(creation, location);
    },
    ownsFiles: async (table) => (await loadTable(api, table))?.isExternal === false,
    async drop(table) {
      const route = ["tables", [api.catalogName, schemaOf(table.namespace), table.name].join(".")];
      const answer = await api.call(route, { method: "DELETE", isOnce: true }).catch(asUnknown);
      if (answer.status >= 300 && answer.status !== 404)
        throw transport.failure(`drop ${qualifiedName(name, table)}`, answer);
    },
    async rename(table, to) {
      if (schemaOf(to.namespace) !== schemaOf(table.namespace))
        throw new UnsupportedFeatureError("Unity Catalog renames a table only within its schema");
      const answer = await api
        .call(api.tableRoute(table, "rename"), { body: { "new-name": to.name }, isOnce: true })
        .catch(asUnknown);
      if (answer.status < 300 || answer.status === 409) return answer.status < 300;
      throw transport.failure(`rename ${qualifiedName(name, table)}`, answer);
    },
    async dropNamespace(namespace) {
      await api.expect(
        `drop the schema ${printName(namespace)}`,
        ["schemas", `${api.catalogName}.${schemaOf(namespace)}`],
        { method: "DELETE" },
      );
    },
    async namespaces(parent) {
      await api.hasDeltaApi();
      const schemas = (await api.list("schemas", {}))?.map((schema) => String(schema.name)) ?? [];
      if (parent.length === 0) return schemas.map((schema) => [schema]);
      if (schemas.includes(schemaOf(parent))) return [];
      throw namespaceNotFound(name, parent);
    },
    async tables(namespace) {
      await api.hasDeltaApi();
      const found = await api.list("tables", { schema_name: schemaOf(namespace), omit_columns: "true" });
      if (!found) throw namespaceNotFound(name, namespace);
      return found.filter((table) => table.data_source_format === "DELTA").map((table) => String(table.name));
    },
    close() {
      transport.close();
      return Promise.resolve();
    },
  };
}
