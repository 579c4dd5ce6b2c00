// A lake's way to its key service. It remembers unwrapped keys, and makes sure that a wrapped one can be had back.
import { randomBytes } from "node:crypto";
import { pathToFileURL } from "node:url";
import { invalidOption, LakemergeError, messageOf, StorageError } from "../errors.js";
import { throwIfCallAborted, withAbortTimeout } from "../storage/call-signal.js";
import { AES_KEY_LENGTHS } from "../util/aes-gcm.js";
import { withoutSecrets } from "../util/secrets.js";
import type { Kms, KmsOption } from "./options.js";

/** As in Java. So long may a process go on after its access was withdrawn. */
const KEPT_MS = 3_600_000;

export function keyUnavailable(subject: string, reason: string): StorageError {
  return new StorageError("KEY_UNAVAILABLE", `Cannot ${subject}: ${reason}`);
}

export function noKeyService(subject: string): LakemergeError {
  return invalidOption(`${subject}, and no key service is set. Give kms to connect, or in the config file`);
}

async function moduleKms(path: string): Promise<Kms> {
  // eslint-disable-next-line lakemerge/layers -- It is the user's own.
  const loaded = (await import(pathToFileURL(path).href).catch((error: unknown) => {
    throw invalidOption(`Cannot load the key service ${path}: ${messageOf(error)}`);
  })) as Partial<Kms>;
  if (typeof loaded.wrapKey === "function" && typeof loaded.unwrapKey === "function") return loaded as Kms;
  throw invalidOption(`The key service ${path} must export the functions wrapKey and unwrapKey`);
}

/** Several calls may wait for one answer, and each stops waiting for its own signal. */
function answerTo(asking: Promise<Buffer>, what: string, subject: string): Promise<Buffer> {
  return withAbortTimeout(asking).catch((error: unknown) => {
    throwIfCallAborted();
    throw error instanceof LakemergeError ? error : keyUnavailable(subject, `${what}: ${messageOf(error)}`);
  });
}

export class KeyService {
  readonly #option: KmsOption;
  readonly #unwrapped = new Map<string, { readonly key: Promise<Buffer>; readonly untilMs: number }>();
  #kms: Promise<Kms> | undefined;
  #close: (() => void) | undefined;

  constructor(
    option: KmsOption,
    private readonly nowMs: () => number,
  ) {
    this.#option = option;
  }

  /** `subject` says what it is for, after "Cannot". */
  async unwrap(wrapped: Buffer, keyId: string, subject: string): Promise<Buffer> {
    const name = `${wrapped.toString("base64")} ${keyId}`;
    let known = this.#unwrapped.get(name);
    if (!known || known.untilMs <= this.nowMs()) {
      const key = this.#ask("unwrapKey", wrapped, keyId).then((bytes) => {
        if (AES_KEY_LENGTHS.includes(bytes.length)) return bytes;
        throw new Error(`it gave ${bytes.length} bytes, which is no AES key`);
      });
      this.#unwrapped.set(name, (known = { key, untilMs: this.nowMs() + KEPT_MS }));
      key.catch(() => this.#unwrapped.delete(name));
    }
    return answerTo(known.key, `unwrapKey failed for "${keyId}"`, subject);
  }

  /** A service's fault would otherwise show only when the rows can no longer be read. */
  async newKey(bytes: number, keyId: string, subject: string): Promise<{ key: Buffer; wrapped: Buffer }> {
    const key = randomBytes(bytes);
    const wrapped = await answerTo(
      this.#ask("wrapKey", key, keyId),
      `wrapKey failed for "${keyId}"`,
      subject,
    );
    if ([key, key.toString("base64"), key.toString("hex")].some((shown) => wrapped.includes(shown)))
      throw keyUnavailable(subject, `wrapKey gave the key back in the clear for "${keyId}"`);
    if (!key.equals(await this.unwrap(wrapped, keyId, subject)))
      throw keyUnavailable(subject, `unwrapKey does not undo wrapKey for "${keyId}"`);
    return { key, wrapped };
  }

  /** For one that has proved wrong. */
  forget(wrapped: Buffer, keyId: string): void {
    this.#unwrapped.delete(`${wrapped.toString("base64")} ${keyId}`);
  }

  close(): void {
    this.#unwrapped.clear();
    this.#close?.();
  }

  async #open(): Promise<Kms> {
    const option = this.#option;
    if (option !== "aws") return "wrapKey" in option ? option : moduleKms(option.module);
    const kms = await (await import("./aws.js")).awsKms();
    this.#close = () => {
      kms.close();
    };
    return kms;
  }

  async #ask(call: keyof Kms, bytes: Buffer, keyId: string): Promise<Buffer> {
    const kms = await (this.#kms ??= this.#open());
    let answer: unknown;
    try {
      // Copies both ways, since a careful service wipes what it has handled.
      answer = await kms[call](Buffer.from(bytes), keyId);
    } catch (error) {
      // Its words may quote the request.
      const forms = (["base64", "base64url", "hex"] as const).map((form) => bytes.toString(form));
      // eslint-disable-next-line preserve-caught-error -- The cause would show the key.
      throw new Error(withoutSecrets(messageOf(error), [...forms, bytes.join(",")]));
    }
    if (answer instanceof Uint8Array) return Buffer.from(answer);
    throw new Error("it must give a Uint8Array or a Buffer");
  }
}
