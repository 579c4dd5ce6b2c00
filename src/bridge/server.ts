// Serves one lake to the Python package, over a pair of pipes.
import type { Writable } from "node:stream";
import { RUNNER } from "../api/in-batches.js";
import { connect, type Lake } from "../api/lake.js";
import { Table } from "../api/table.js";
import type { ConnectOptions } from "../api/types/opening.js";
import { InvalidInputError, LakemergeError, messageOf, present } from "../errors.js";
import { withCallSignal } from "../storage/call-signal.js";
import { loadArrow } from "../util/arrow.js";
import { getOrCreate } from "../util/collections.js";
import { Conversation, type Step } from "./call.js";
import { readFrames, writeFrame } from "./frames.js";
import { inPythonTerms } from "./names.js";
import { decode, encode } from "./values.js";

/** The steps from the lake to a table or a catalog. They hold no handle, so they outlive an engine. */
type Route = readonly Step[];

interface Request {
  readonly route: Route;
  readonly steps: readonly Step[];
  /** Those among the arguments. */
  readonly tables: readonly Route[];
  /** Python's, which may have changed. */
  readonly folder: string;
}

interface Message {
  readonly id: number;
  /** The first message. `hasLostSession` says that an earlier engine had temporary views or settings. */
  readonly connect?: { readonly options: unknown; readonly hasLostSession: boolean };
  readonly call?: Request;
  readonly answer?: true;
  readonly abort?: true;
}

const SQL_METHODS = ["execute", "script", "queryBatches"];

class Server {
  readonly #conversations = new Map<number, Conversation>();
  readonly #targets = new Map<string, Promise<object>>();
  #lake: Promise<Lake> | undefined;
  #hasLostSession = false;

  constructor(private readonly output: Writable) {}

  hear({ id, connect: hello, call, answer, abort }: Message, body: Buffer): void {
    if (hello) {
      this.#hasLostSession = hello.hasLostSession;
      this.#lake = Promise.resolve().then(() => connect(decode(hello.options, {}) as ConnectOptions));
      // The first frame would otherwise wait for it.
      this.#lake.then(() => loadArrow("Python")).catch(() => undefined);
    }
    if (call) void this.#serve(id, call);
    if (answer) this.#conversations.get(id)?.hear(body);
    if (abort) this.#conversations.get(id)?.abort();
  }

  /** Nobody is left to want any result. */
  async close(): Promise<void> {
    for (const conversation of this.#conversations.values()) conversation.abort();
    await (await this.#lake?.catch(() => undefined))?.close();
  }

  #targetOf(lake: Lake, route: Route): Promise<object> {
    const key = JSON.stringify(route);
    const target = getOrCreate(
      this.#targets,
      key,
      () => new Conversation(() => undefined).run(lake, route, []) as Promise<object>,
    );
    target.catch(() => this.#targets.delete(key));
    return target;
  }

  async #resultOf(conversation: Conversation, { route, steps, tables, folder }: Request): Promise<object> {
    const lake = await present(this.#lake);
    // Without what SET or USE had said, a statement could change other rows than were meant.
    if (this.#hasLostSession && route.length === 0 && SQL_METHODS.includes(steps[0]?.[0] ?? ""))
      throw new InvalidInputError(
        "CLOSED",
        "The engine has ended, and with it this lake's temporary views and settings. Connect again",
      );
    if (folder !== "") process.chdir(folder);
    // Without steps it opens a table, and must look whether that is still there.
    if (steps.length === 0) this.#targets.delete(JSON.stringify(route));
    const [target, ...others] = await Promise.all([route, ...tables].map((own) => this.#targetOf(lake, own)));
    const value = await conversation.run(present(target), steps, others);
    // Another table may take the place of one that is dropped.
    if (/^(create|drop|rename)Table$/.test(steps[0]?.[0] ?? "")) this.#targets.clear();
    const result =
      value instanceof Table
        ? { format: value.format, location: value.location, name: value.name }
        : value === lake
          ? undefined
          : value;
    return { result: encode(result ?? null), hasSession: !lake[RUNNER].session.isBlank };
  }

  async #serve(id: number, request: Request): Promise<void> {
    const send = (message: object, body?: readonly Uint8Array[]): void => {
      writeFrame(this.output, JSON.stringify({ id, ...message }), body);
    };
    const conversation = new Conversation(send);
    this.#conversations.set(id, conversation);
    try {
      send(await withCallSignal(conversation.signal, () => this.#resultOf(conversation, request)));
    } catch (error) {
      const { name, code } =
        error instanceof LakemergeError
          ? (error as LakemergeError)
          : { name: "LakemergeError", code: "INTERNAL" };
      send({ error: { name, code, message: inPythonTerms(messageOf(error), code) } });
    } finally {
      this.#conversations.delete(id);
    }
  }
}

/** Returns once the input has ended, and every call has cleaned up. */
export async function serve(input: AsyncIterable<Buffer>, output: Writable): Promise<void> {
  const server = new Server(output);
  try {
    for await (const { header, body } of readFrames(input)) server.hear(JSON.parse(header) as Message, body);
  } finally {
    await server.close();
  }
}
