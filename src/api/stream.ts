import { InvalidInputError, invalidOption } from "../errors.js";
import { storeTarget } from "../streaming/store-target.js";
import { Stream } from "../streaming/stream.js";
import type { StreamEvent, StreamResult } from "../streaming/types.js";
import type { TableStore } from "../table/snapshot.js";
import type { Runner } from "./runner.js";
import type { StreamOptions } from "./types/writing.js";

/** Refuses the options that do not go with the events' format. */
function checkEventFormat(options: StreamOptions): void {
  const isDebezium = options.eventFormat === "debezium";
  for (const name of ["envelopeColumns", "toastedNulls", "epochUnits", "truncateNanos"] as const)
    if (!isDebezium && options[name]) throw invalidOption(`${name} needs the eventFormat "debezium"`);
  if (isDebezium && (options.deleteWhen !== undefined || options.partial !== undefined))
    throw invalidOption(
      "A Debezium event says by itself what it deletes or leaves, so deleteWhen and partial do not apply",
    );
}

function checkCombination(options: StreamOptions): void {
  if ((options.appId === undefined) !== (options.offset === undefined))
    throw invalidOption("appId and offset go together");
  if (options.partition !== undefined && options.offset === undefined)
    throw invalidOption("partition needs offset");
  if (typeof options.topic === "string" && options.offset === undefined)
    throw invalidOption("topic needs offset");
  if (options.maxRejectedShare !== undefined && options.deadLetter === undefined)
    throw invalidOption(
      "maxRejectedShare needs deadLetter, since without it the first bad event stops the stream",
    );
  checkEventFormat(options);
}

export async function upsertStream(
  runner: Runner,
  store: TableStore,
  events: Iterable<StreamEvent> | AsyncIterable<StreamEvent>,
  options: StreamOptions,
): Promise<StreamResult> {
  checkCombination(options);
  const given: unknown = events;
  if (
    typeof given !== "object" ||
    given === null ||
    !(Symbol.iterator in given || Symbol.asyncIterator in given)
  )
    throw new InvalidInputError("INVALID_SOURCE", "A stream's events must be an array or an iterable");
  await runner.track(() => runner.services.devices.check(options.device ?? "auto"));
  const target = storeTarget(runner, store, { ...options, dialect: runner.parameters(options).dialect });
  return new Stream(target, options, await target.snapshot()).run(events);
}
