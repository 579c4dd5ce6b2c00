// What follows ALTER TABLE and the table's name, in Spark's spelling.
import { foldName } from "../../table/schema.js";
import { Cursor } from "../cursor.js";
import { columnDefinition, givenDefault, storedExpression, typedField, wholeNumber } from "../ddl.js";
import { pastName, unmarkTimeTravel } from "../time-travel.js";
import { type Dialect, tokenize } from "../tokens.js";
import type { AlterStep, ColumnPath } from "../tree.js";
import { fieldText, items, propertyName, propertySetting } from "./parts.js";

const MS_IN = {
  DAYS: 86_400_000,
  DAY: 86_400_000,
  HOURS: 3_600_000,
  HOUR: 3_600_000,
  MINUTES: 60_000,
  MINUTE: 60_000,
};

function additions(cursor: Cursor): AlterStep[] {
  const isOptional = cursor.accept("IF NOT EXISTS");
  return items(cursor, () => {
    const path = cursor.path("a column's name");
    return { kind: "add", path, field: columnDefinition(cursor, path.at(-1) ?? ""), isOptional };
  });
}

function columnChange(cursor: Cursor): AlterStep {
  const path = cursor.path("a column");
  if (cursor.accept("TYPE") || cursor.accept("SET DATA TYPE"))
    return { kind: "retype", path, field: typedField(cursor, "") };
  if (cursor.accept("SET DEFAULT")) return { kind: "default", path, given: givenDefault(cursor) };
  if (cursor.accept("DROP DEFAULT"))
    return { kind: "default", path, given: { writeDefault: undefined, defaultExpression: undefined } };
  if (cursor.accept("DROP NOT NULL")) return { kind: "annotate", path, change: { required: false } };
  if (cursor.accept("COMMENT"))
    return { kind: "annotate", path, change: { comment: cursor.text("a quoted comment") } };
  throw cursor.unexpected("TYPE, SET DEFAULT, DROP DEFAULT, DROP NOT NULL or COMMENT");
}

function refName(cursor: Cursor): string {
  return cursor.take("a name", "word", "name", "string", "value").text;
}

function newTag(cursor: Cursor, replaces: boolean): AlterStep {
  const ifExists = replaces ? "replace" : cursor.accept("IF NOT EXISTS") ? "keep" : "fail";
  const name = refName(cursor);
  const version = cursor.accept("AS OF VERSION")
    ? cursor.take("a version", "number", "value").text
    : undefined;
  const at = version === undefined ? undefined : unmarkTimeTravel(pastName("", true, version)).at;
  const count = cursor.accept("RETAIN") ? wholeNumber(cursor, "RETAIN", 1, 1_000_000) : undefined;
  const maxAgeMs =
    count && count * MS_IN[cursor.expectAny(...(Object.keys(MS_IN) as (keyof typeof MS_IN)[]))];
  return { kind: "ref", change: { kind: "createTag", name, at, maxAgeMs, ifExists } };
}

function refStep(cursor: Cursor): AlterStep | undefined {
  const creation = cursor.acceptAny("CREATE TAG", "CREATE OR REPLACE TAG");
  if (creation) return newTag(cursor, creation !== "CREATE TAG");
  if (cursor.accept("DROP TAG"))
    return {
      kind: "ref",
      change: { kind: "dropTag", isOptional: cursor.accept("IF EXISTS"), name: refName(cursor) },
    };
  const phrase = cursor.acceptAny("CREATE BRANCH", "DROP BRANCH", "FAST FORWARD TO");
  const kinds = {
    "CREATE BRANCH": "create",
    "DROP BRANCH": "drop",
    "FAST FORWARD TO": "fastForward",
  } as const;
  return phrase && { kind: "ref", change: { kind: kinds[phrase], name: refName(cursor) } };
}

function layoutStep(cursor: Cursor): AlterStep | undefined {
  const adding = (drop?: string): AlterStep => ({
    kind: "partitioning",
    drop,
    add: fieldText(cursor, "AS"),
    name: cursor.accept("AS") ? cursor.name("a name") : undefined,
  });
  if (cursor.accept("ADD PARTITION FIELD")) return adding();
  if (cursor.accept("DROP PARTITION FIELD")) return { kind: "partitioning", drop: fieldText(cursor) };
  if (cursor.accept("REPLACE PARTITION FIELD")) {
    const drop = fieldText(cursor, "WITH");
    cursor.expect("WITH");
    return adding(drop);
  }
  if (cursor.accept("WRITE UNORDERED")) return { kind: "order", fields: [] };
  // Each of our files is sorted by itself, however rows were shared out.
  const isOrdered = cursor.acceptAny(
    "WRITE ORDERED BY",
    "WRITE LOCALLY ORDERED BY",
    "WRITE DISTRIBUTED BY PARTITION LOCALLY ORDERED BY",
  );
  return isOrdered && { kind: "order", fields: items(cursor, () => fieldText(cursor)) };
}

export function alterSteps(cursor: Cursor): AlterStep[] {
  const acceptOnColumns = (verb: string): boolean =>
    cursor.accept(`${verb} COLUMNS`) || cursor.accept(`${verb} COLUMN`);
  if (cursor.accept("ADD CONSTRAINT")) {
    const name = foldName(cursor.name("a name"));
    cursor.expect("CHECK");
    return [{ kind: "check", name, value: storedExpression(cursor) }];
  }
  if (cursor.accept("DROP CONSTRAINT")) {
    const isOptional = cursor.accept("IF EXISTS");
    return [{ kind: "check", name: foldName(cursor.name("a name")), value: null, isOptional }];
  }
  const step = refStep(cursor) ?? layoutStep(cursor);
  if (step) return [step];
  if (acceptOnColumns("ADD") || cursor.accept("ADD")) return additions(cursor);
  if (acceptOnColumns("DROP")) {
    const isOptional = cursor.accept("IF EXISTS");
    return items(cursor, () => ({ kind: "drop", path: cursor.path("a column"), isOptional }));
  }
  if (cursor.accept("RENAME COLUMN")) {
    const path = cursor.path("a column");
    cursor.expect("TO");
    return [{ kind: "rename", path, name: cursor.name("a name") }];
  }
  if (cursor.acceptAny("ALTER COLUMN", "CHANGE COLUMN", "ALTER"))
    return cursor.list(() => columnChange(cursor));
  if (cursor.accept("SET TBLPROPERTIES"))
    return items(cursor, () => propertySetting(cursor)).map(([name, value]) => ({
      kind: "property",
      name,
      value,
    }));
  if (cursor.accept("UNSET TBLPROPERTIES")) {
    cursor.accept("IF EXISTS");
    return items(cursor, () => ({ kind: "property", name: propertyName(cursor), value: null }));
  }
  if (cursor.accept("SET IDENTIFIER FIELDS"))
    return [{ kind: "key", names: items(cursor, () => cursor.name("a column")) }];
  throw cursor.unexpected(
    "ADD, RENAME, ALTER or DROP COLUMN; SET or UNSET TBLPROPERTIES; ADD or DROP CONSTRAINT; " +
      "SET IDENTIFIER FIELDS; ADD, DROP or REPLACE PARTITION FIELD; WRITE ORDERED BY; " +
      "CREATE or DROP BRANCH or TAG; FAST FORWARD TO; or RENAME TO",
  );
}

function whole<T>(text: string, dialect: Dialect | undefined, parse: (cursor: Cursor) => T): T {
  const cursor = new Cursor(tokenize(text, dialect), dialect);
  const result = parse(cursor);
  cursor.expectEnd();
  return result;
}

export function parseAdditions(definitions: string, dialect: Dialect | undefined): AlterStep[] {
  return whole(definitions, dialect, additions);
}

export function parseRetyping(path: ColumnPath, type: string, dialect: Dialect | undefined): AlterStep {
  return { kind: "retype", path, field: whole(type, dialect, (cursor) => typedField(cursor, "")) };
}
