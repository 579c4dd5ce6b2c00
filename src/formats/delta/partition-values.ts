// The log keeps partition values as text, under physical names.
import { isUtf8 } from "node:buffer";
import { InvalidInputError, present } from "../../errors.js";
import type { PartitionText } from "../../table/files.js";
import type { PartitionField } from "../../table/partitioning.js";
import { asBuffer, parseScalar, type Scalar, scalarText } from "../../table/scalar.js";
import { foldName, isTimestamp, type Leaf } from "../../table/schema.js";
import { ownValue } from "../../util/json.js";
import type { FileAction, TextMap } from "./actions.js";
import { javaFloatText } from "../../util/java-float.js";

function loggedText(values: TextMap, physicalName: string): string | null | undefined {
  const exact = ownValue(values, physicalName);
  if (exact !== undefined) return exact;
  return Object.entries(values).find(([name]) => foldName(name) === foldName(physicalName))?.[1];
}

/** A timestamp without a zone is in its writer's, which is not recorded; it is taken as UTC. */
export function parsePartitionValue({ field, type }: Leaf, values: TextMap): Scalar | null {
  const text = loggedText(values, field.physicalName);
  if (!text) return null;
  const value = type.kind === "binary" ? Buffer.from(text) : parseScalar(type, text);
  if (value === undefined) throw new Error(`"${text}" is no value of the partition column "${field.name}"`);
  return value;
}

/** A TIMESTAMP's value may lack a zone. Spark reads it in its session's, so only the same text keeps a row's value. */
export function zonelessTexts(
  partitioning: readonly PartitionField[],
  { partitionValues }: FileAction,
): PartitionText[] {
  const values = partitionValues ?? {};
  return partitioning.flatMap(({ source }) => {
    const text = source.type.kind === "timestamptz" && loggedText(values, source.field.physicalName);
    if (!text || /:.*[Z+-]/.test(text)) return [];
    return [{ fieldId: source.field.id, value: present(parsePartitionValue(source, values)), text }];
  });
}

/** As Spark spells it, since some engines find the files of a partition by this text. */
function partitionValueText({ field, type }: Leaf, value: Scalar | null): string | null {
  if (value === null) return null;
  if (value instanceof Uint8Array) {
    if (isUtf8(value))
      return partitionValueText({ path: [], field, type: { kind: "string" } }, asBuffer(value).toString());
    throw new InvalidInputError(
      "INVALID_VALUE",
      `The partition column "${field.name}" cannot hold bytes that are not UTF-8, since Delta keeps them as text`,
    );
  }
  if (value === "") {
    throw new InvalidInputError(
      "INVALID_VALUE",
      `The partition column "${field.name}" cannot hold an empty string, since Delta would read it as NULL`,
    );
  }
  if (type.kind === "float" || type.kind === "double") return javaFloatText(value as number, type.kind);
  const text = scalarText(type, value);
  if (type.kind !== "date" && !isTimestamp(type)) return text;
  const signed = text.replace(/^\d{5}/, "+$&");
  return type.kind === "timestamp" ? signed.replace("T", " ").replace(/\.?0*$/, "") : signed;
}

export function printPartitionValues(
  partitioning: readonly PartitionField[],
  values: readonly (Scalar | null)[],
  kept: readonly PartitionText[] = [],
): TextMap {
  return Object.fromEntries(
    partitioning.map(({ source }, index) => [
      source.field.physicalName,
      kept.find(({ fieldId }) => fieldId === source.field.id)?.text ??
        partitionValueText(source, values[index] ?? null),
    ]),
  );
}
