import { InvalidInputError, invalidOption } from "../../../errors.js";
import type { RefChange } from "../../../table/revision.js";
import { ownValue } from "../../../util/json.js";
import { changeBranch, withoutRef } from "../metadata/branches.js";
import { MAIN_BRANCH, type MetadataJson, type TableMetadata } from "../metadata/metadata.js";
import { selectSnapshot, type TableState } from "../metadata/table-state.js";

/** `state` is that of the branch that is written to. */
export function changeRef(metadata: TableMetadata, state: TableState, change: RefChange): MetadataJson {
  const { json } = metadata;
  const { name } = change;
  const type = name === MAIN_BRANCH ? "branch" : ownValue(json.refs, name)?.type;
  if (change.kind !== "createTag" && change.kind !== "dropTag")
    return changeBranch(metadata, state.branch, change);
  if (type === "branch") throw invalidOption(`"${name}" is a branch, and no tag`);
  if (change.kind === "dropTag") {
    if (type === undefined && !change.isOptional)
      throw new InvalidInputError("VERSION_NOT_FOUND", `The table at ${state.location} has no tag "${name}"`);
    return withoutRef(json, name);
  }
  const { at, maxAgeMs, ifExists = "fail" } = change;
  if (type !== undefined && ifExists === "keep") return json;
  if (type !== undefined && ifExists === "fail") throw invalidOption(`There is a tag "${name}" already`);
  const snapshot = at ? selectSnapshot(state.location, metadata, at, state.branch) : state.snapshot;
  if (!snapshot)
    throw new InvalidInputError("VERSION_NOT_FOUND", `The table at ${state.location} has no snapshot to tag`);
  const ref = { "snapshot-id": snapshot.id, type: "tag", ...(maxAgeMs && { "max-ref-age-ms": maxAgeMs }) };
  return { ...json, refs: { ...json.refs, [name]: ref } };
}
