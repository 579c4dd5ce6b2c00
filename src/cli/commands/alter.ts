import type { Flag } from "../arguments.js";
import type { Command } from "../command.js";
import {
  BRANCH_FLAGS,
  DIALECT_FLAGS,
  INDEX_BY_FLAG,
  TABLE_FLAGS,
  openTable,
  DRY_RUN_FLAGS,
} from "../options.js";
import { printAlterResult } from "../output/write-result.js";
import { readVersion } from "../versions.js";

const readPairList: Flag["read"] = (args, name) => args.pairs(name, args.list(name));

const readList: Flag["read"] = (args, name) => (args.all(name).join() === "" ? [] : args.list(name));

export const alter: Command = {
  name: "alter",
  summary: "Change a table's columns, properties, partitioning, branches or tags",
  operands: ["TABLE"],
  details: ["All changes make one commit. For constraints and defaults, give ALTER TABLE to lakemerge sql."],
  flags: {
    "add-columns": { value: "DDL", repeats: true, help: "Such as 'note VARCHAR, address.zip VARCHAR'" },
    "rename-columns": { value: "OLD=NEW", read: readPairList, repeats: true, help: "New names, in order" },
    "drop-columns": { value: "COLUMNS", repeats: true, help: "Columns to drop" },
    "widen-columns": { value: "NAME=TYPE", read: readPairList, repeats: true, help: "New types" },
    "set-property": { value: "NAME=VALUE", option: "setProperties", repeats: true, help: "A table property" },
    "unset-property": {
      value: "NAME",
      option: "unsetProperties",
      repeats: true,
      help: "A table property to remove",
    },
    "index-by": INDEX_BY_FLAG,
    "format-version": { value: "N", help: "Iceberg: upgrade the table, for good" },
    "add-partition-fields": {
      value: "LIST",
      repeats: true,
      read: readList,
      help: "Iceberg: such as day(ts); old files stay as they are",
    },
    "drop-partition-fields": {
      value: "LIST",
      repeats: true,
      read: readList,
      help: "Iceberg: fields to partition by no longer",
    },
    "sort-by": {
      value: "LIST",
      repeats: true,
      read: readList,
      help: "Iceberg: the order of new files' rows, such as 'day DESC,id'; '' for none",
    },
    "create-tag": { value: "NAME", help: "Iceberg: name a version, and keep it" },
    "tag-version": { value: "VERSION", read: readVersion, help: "The one to tag; by default the newest" },
    "drop-tag": { value: "NAME", help: "Iceberg: remove a tag" },
    "create-branch": { value: "NAME", help: "Iceberg: start a branch at the newest version" },
    "drop-branch": { value: "NAME", help: "Iceberg: remove a branch" },
    "fast-forward-to": { value: "NAME", help: "Iceberg: publish the commits of a branch" },
    ...DIALECT_FLAGS,
    ...DRY_RUN_FLAGS,
    ...BRANCH_FLAGS,
    ...TABLE_FLAGS,
  },
  examples: [
    "alter lake/orders --add-columns 'note VARCHAR' --widen-columns qty=BIGINT",
    "alter lake/orders --set-property delta.enableChangeDataFeed=true",
  ],

  async run(invocation) {
    const { args, signal } = invocation;
    const alteration = args.options("an alteration");
    const options = { ...args.options("alter"), signal };
    const table = await openTable(invocation);
    invocation.terminal.showProgress("altering the table");
    await printAlterResult(invocation, await table.alter(alteration, options));
  },
};
