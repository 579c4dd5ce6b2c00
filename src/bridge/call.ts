// One call from Python. It is a conversation: the engine asks for batches and callbacks, which the calling thread answers.
import type * as Arrow from "apache-arrow";
import { type Call, optionNames } from "../api/options.js";
import { isPlainObject, TypedText } from "../duckdb/js-values.js";
import { InvalidInputError, invalidOption, messageOf } from "../errors.js";
import { type Progress, progressText } from "../tasks/progress.js";
import { loadArrow } from "../util/arrow.js";
import { decode, encode } from "./values.js";

/** A method of the library, and its arguments. */
export type Step = readonly [method: string, args: readonly unknown[]];

/** The methods whose last argument may take a signal, or hear of progress. */
const OPTIONS_OF: Readonly<Partial<Record<string, Call>>> = {
  ...{ createTable: "createTable", execute: "a write", script: "script", append: "a write" },
  ...{ queryBatches: "query", scanBatches: "scan", changeBatches: "changes" },
  ...Object.fromEntries(
    [
      "upsert",
      "overwrite",
      "alter",
      "update",
      "delete",
      "erase",
      "verify",
      "compact",
      "vacuum",
      "restore",
    ].map((name) => [name, name]),
  ),
};
const VERSIONS = ["version", "from", "to", "tagVersion", "since"];
/** So many batches may be on their way, so that both sides work at once. */
const BATCHES_AHEAD = 2;

/** Python has one kind of integer, and its own kind of moment. */
function asVersion(value: unknown): unknown {
  // Python takes it for local time, and a table for UTC.
  if (value instanceof TypedText && /^timestamp(_ns)?$/.test(value.type.kind))
    throw invalidOption("A datetime that names a version needs a time zone, as datetime.now(UTC) has");
  if (value instanceof TypedText) return value.text;
  if (!isPlainObject(value)) return value;
  if (typeof value.snapshotId === "number") return { snapshotId: String(value.snapshotId) };
  return value.timestamp === undefined ? value : { timestamp: asVersion(value.timestamp) };
}

export class Conversation {
  readonly #stop = new AbortController();
  /** Python answers in order. */
  readonly #waiting: ((body: Buffer) => void)[] = [];

  constructor(private readonly send: (message: object, body?: readonly Uint8Array[]) => void) {}

  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  hear(body: Buffer): void {
    this.#waiting.shift()?.(body);
  }

  abort(): void {
    this.#stop.abort(new InvalidInputError("CLOSED", "The call was stopped, or the lake was closed"));
    for (const settle of this.#waiting.splice(0)) settle(Buffer.alloc(0));
  }

  /** Runs the steps, each on the result of the one before. `tables` are those that their arguments refer to. */
  async run(target: object, steps: readonly Step[], tables: readonly object[]): Promise<unknown> {
    let result: unknown = target;
    for (const [method, given] of steps) {
      const args = await this.#argumentsOf(method, given, tables);
      result = await Reflect.apply(Reflect.get(result as object, method) as () => unknown, result, args);
    }
    if (typeof result !== "object" || result === null || !(Symbol.asyncIterator in result)) return result;
    await this.#sendBatches(result as AsyncIterable<Arrow.RecordBatch>);
    return undefined;
  }

  async #ask(question: object, body?: readonly Uint8Array[]): Promise<Buffer> {
    this.signal.throwIfAborted();
    const answer = new Promise<Buffer>((settle) => this.#waiting.push(settle));
    this.send(question, body);
    const bytes = await answer;
    this.signal.throwIfAborted();
    return bytes;
  }

  /** A failure shows where the answer is awaited, which it may never be. */
  #askAhead(question: object, body?: readonly Uint8Array[]): Promise<Buffer> {
    const answer = this.#ask(question, body);
    answer.catch(() => undefined);
    return answer;
  }

  async *#batchesOf(source: number): AsyncGenerator<object> {
    const { tableFromIPC } = await loadArrow("Python");
    const read = (piece: Buffer): object => {
      try {
        return tableFromIPC(piece);
      } catch (cause) {
        throw new InvalidInputError(
          "INVALID_SOURCE",
          `The frame has an Arrow type that cannot be read: ${messageOf(cause)}`,
          { cause },
        );
      }
    };
    for (let next = this.#askAhead({ pull: source }), piece; (piece = await next).length > 0;) {
      next = this.#askAhead({ pull: source });
      yield read(piece);
    }
  }

  async #sendBatches(batches: AsyncIterable<Arrow.RecordBatch>): Promise<void> {
    const { RecordBatchStreamWriter } = await loadArrow("Python");
    const unread: Promise<unknown>[] = [];
    for await (const batch of batches) {
      const writer = new RecordBatchStreamWriter();
      writer.write(batch);
      const pieces: Uint8Array[] = [];
      for await (const piece of writer.finish() as AsyncIterable<Uint8Array>) pieces.push(piece);
      unread.push(this.#askAhead({ batch: true }, pieces));
      if (unread.length > BATCHES_AHEAD) await unread.shift();
    }
  }

  async #argumentsOf(
    method: string,
    given: readonly unknown[],
    tables: readonly object[],
  ): Promise<unknown[]> {
    // A script or a view reads a source more than once, so that is held whole.
    const isHeld =
      method === "script" || (method === "execute" && /\bview\b/i.test(JSON.stringify(given[0])));
    const held: [AsyncIterable<object>, object[]][] = [];
    const args = decode(given, {
      table: (place) => tables[place],
      callback: (callback) => (value: unknown) => this.#askAhead({ callback, value: encode(value) }),
      source: (source) =>
        isHeld ? held[held.push([this.#batchesOf(source), []]) - 1]?.[1] : this.#batchesOf(source),
    }) as unknown[];
    for (const [batches, all] of held) for await (const batch of batches) all.push(batch);
    const [options, call] = [args.at(-1), OPTIONS_OF[method]];
    if (!isPlainObject(options)) return args;
    for (const name of VERSIONS) if (name in options) options[name] = asVersion(options[name]);
    const names = call ? optionNames(call) : [];
    if (names.includes("signal")) options.signal = this.signal;
    if (names.includes("onProgress"))
      options.onProgress ??= (progress: Progress): void => {
        this.send({ progress: progressText(progress) });
      };
    return args;
  }
}
