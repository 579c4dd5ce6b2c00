import { invalidOption } from "../errors.js";
import type { Parameters } from "./parameters.js";
import type { Sql } from "./sql.js";
import type { UpsertRule } from "./tree.js";

/** An `UpsertRule` as a caller gives it. */
export interface UpsertSettings extends Partial<
  Pick<UpsertRule, "key" | "orderBy" | "exclude" | "guard" | "softDelete">
> {
  readonly deleteWhen?: string | Sql;
  readonly partial?: boolean;
  readonly skipUnchanged?: boolean | UpsertRule["skipUnchanged"];
  readonly deleteMissing?: boolean | string | Sql;
}

export function toUpsertRule(options: UpsertSettings, parameters: Parameters): UpsertRule {
  const { key = [], orderBy = [], exclude = [], skipUnchanged = false, deleteMissing = false } = options;
  const { guard, softDelete } = options;
  if (softDelete !== undefined && (options.deleteWhen === undefined || deleteMissing !== false))
    throw invalidOption("softDelete needs deleteWhen, and does not go with deleteMissing");
  return {
    key,
    orderBy: guard === undefined ? orderBy : [guard, ...orderBy],
    lastWins: false,
    guard,
    softDelete,
    exclude,
    deleteWhen: options.deleteWhen === undefined ? undefined : parameters.expression(options.deleteWhen),
    isPartial: options.partial ?? false,
    skipUnchanged: skipUnchanged === true ? { ignore: [] } : skipUnchanged || undefined,
    deleteMissing:
      deleteMissing === false
        ? undefined
        : deleteMissing === true
          ? "true"
          : parameters.expression(deleteMissing),
  };
}
