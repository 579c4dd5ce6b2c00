import type { Source } from "../../api/types/values.js";
import { present } from "../../errors.js";
import type { Command } from "../command.js";
import { UsageError } from "../failures.js";
import { COMMON_FLAGS, DIALECT_FLAGS, INDEX_BY_FLAG, taskOptions } from "../options.js";
import { printDescription } from "../output/description.js";
import { FILE_DETAILS, SOURCE_FLAGS, withSource } from "../source.js";

export const create: Command = {
  name: "create",
  summary: "Create a table, empty or from a file",
  operands: ["TABLE"],
  requiredFlags: "--format iceberg|delta (--schema DDL | --from FILE)",
  details: [
    "TABLE is a folder, a URI such as s3://BUCKET/FOLDER, or NAMESPACE.TABLE with --catalog and no --format.",
    FILE_DETAILS,
  ],
  flags: {
    format: { value: "FORMAT", help: "iceberg or delta" },
    schema: { value: "DDL", help: "The columns, such as 'id BIGINT NOT NULL, name VARCHAR'" },
    from: { value: "FILE", option: false, help: "Rows to load; without --schema they also give the columns" },
    "partition-by": {
      value: "LIST",
      repeats: true,
      help: "Columns and, for Iceberg, transforms such as day(ts)",
      read: (args, name) => args.list(name),
    },
    "index-by": INDEX_BY_FLAG,
    "cluster-by": { value: "COLUMNS", repeats: true, help: "Delta: the clustering columns" },
    "change-feed": { help: "Delta: keep a change feed. Iceberg always has one" },
    "format-version": {
      value: "N",
      help: "Iceberg's format version: 2, 3 (the default) or 4 (experimental)",
    },
    location: { value: "FOLDER", help: "With --catalog: for the files; by default the catalog chooses" },
    property: { value: "NAME=VALUE", option: "properties", repeats: true, help: "A table property" },
    "if-not-exists": { help: "Leave an existing table as it is, but finish a load that was cut off" },
    replace: { help: "Replace any table that is there, in one commit" },
    ...DIALECT_FLAGS,
    ...SOURCE_FLAGS,
    ...COMMON_FLAGS,
  },
  examples: [
    "create lake/orders --format delta --from orders.csv",
    "create lake/events --format iceberg --schema 'id BIGINT, ts TIMESTAMPTZ' --partition-by 'bucket(16, id), day(ts)'",
  ],

  async run(invocation) {
    const { args, terminal, openLake } = invocation;
    const [catalog, location] = [args.text("catalog"), args.text("location")];
    const { format } = args.options("openTable");
    if (catalog === undefined && location !== undefined) throw new UsageError("--location needs --catalog.");
    const file = args.text("from");
    if (!format && catalog === undefined) throw new UsageError("--format is missing.");
    if (file === undefined && !args.has("schema")) throw new UsageError("Give --schema, --from or both.");
    const given = args.options(catalog === undefined ? "createTable" : "a catalog's createTable");
    const options = { ...given, format, ...taskOptions(invocation) };
    const createFrom = async (from?: Source): Promise<void> => {
      const lake = await openLake();
      terminal.showProgress("creating the table");
      const table = await (catalog === undefined
        ? lake.createTable(args.operand(0), { ...options, from, format: present(format) })
        : lake.catalog(catalog).createTable(args.operand(0), { ...options, from }));
      await printDescription(invocation, await table.describe());
    };
    await (file === undefined ? createFrom() : withSource(invocation, file, createFrom));
  },
};
