import type { CallScope, NamedInputs } from "../bind/workspace.js";
import { InvalidInputError } from "../errors.js";
import type { KeyService } from "../kms/key-service.js";
import { Parameters } from "../sql/parameters.js";
import type { Dialect } from "../sql/tokens.js";
import type { Statement } from "../sql/tree.js";
import { withCallSignal } from "../storage/call-signal.js";
import type { WriteRequest, WriteServices } from "../write/request.js";
import type { WriteResult } from "../write/result.js";
import { Write } from "../write/write.js";
import { toInput } from "./arguments.js";
import { SqlSession } from "./sql/session.js";
import { stagedWrite } from "./staged-write.js";
import type { SqlOptions } from "./types/values.js";
import type { StagedWrite, WriteOptions } from "./types/writing.js";

export interface WriteCall extends Pick<WriteRequest, "target" | "statement"> {
  /** Present if the call's names have been gathered already. */
  readonly scope?: CallScope;
}

/** The inputs that a call's options name. By then all its SQL has been read, and must have used every parameter. */
export function boundInputs(options: SqlOptions, parameters: Parameters): NamedInputs {
  const given = Object.entries(options.tables ?? {}).map(
    ([name, source]) => [name, toInput(source, parameters)] as const,
  );
  parameters.assertAllUsed();
  return given;
}

/** Carries out the calls of one lake, and knows which are under way. */
export class Runner {
  readonly #running = new Set<Promise<unknown>>();
  readonly #staged = new Set<Write>();
  #closing: Promise<void> | undefined;

  /** What statements that are given one by one have defined. */
  readonly session = new SqlSession();

  constructor(
    readonly services: WriteServices & { readonly kms?: KeyService },
    private readonly dialect?: Dialect,
  ) {}

  parameters({ params, dialect = this.dialect }: Pick<SqlOptions, "params" | "dialect">): Parameters {
    return new Parameters(params, dialect);
  }

  /** For a call of the library's that writes. */
  scopeOf(options: SqlOptions, parameters: Parameters): CallScope {
    const namedInputs = boundInputs(options, parameters);
    parameters.assertDialectIsClear();
    return { namedInputs, catalog: options.catalog, signal: options.signal };
  }

  /** Runs work that `close` waits for. */
  async track<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    if (this.#closing) throw new InvalidInputError("CLOSED", "The lake is closed");
    const running = withCallSignal(signal, work);
    this.#running.add(running);
    try {
      return await running;
    } finally {
      this.#running.delete(running);
    }
  }

  execute(options: WriteOptions, describe: (parameters: Parameters) => WriteCall): Promise<WriteResult> {
    return this.track(async () => (await this.#open(options, describe)).run(), options.signal);
  }

  stage(options: WriteOptions, describe: (parameters: Parameters) => WriteCall): Promise<StagedWrite> {
    const { signal } = options;
    return this.track(async () => {
      const write = await this.#open(options, describe);
      await write.stage();
      this.#staged.add(write);
      return stagedWrite(write, {
        signal,
        track: (commit) => this.track(commit, signal),
        release: () => this.#staged.delete(write),
      });
    }, signal);
  }

  /** Waits for the calls under way, and aborts the writes that are only staged. */
  close(): Promise<void> {
    this.#closing ??= (async () => {
      await Promise.allSettled(this.#running);
      await Promise.all([...this.#staged].map((write) => write.close()));
      const { engine, catalogs, storage, clusters, devices, kms } = this.services;
      kms?.close();
      devices.close();
      await engine.close();
      await Promise.all([catalogs.close(), clusters.close(), storage.close?.()]);
    })();
    return this.#closing;
  }

  #open(options: WriteOptions, describe: (parameters: Parameters) => WriteCall): Promise<Write> {
    const parameters = this.parameters(options);
    const { target, statement, scope = this.scopeOf(options, parameters) } = describe(parameters);
    return Write.open(
      this.services,
      { ...scope, target, statement: withOverwriteMode(statement, options), branch: options.branch },
      options,
    );
  }
}

export function withOverwriteMode(
  statement: Statement,
  { dynamicPartitions }: Pick<WriteOptions, "dynamicPartitions">,
): Statement {
  const { partitions } = statement;
  return partitions && dynamicPartitions
    ? { ...statement, partitions: { ...partitions, isDynamic: true } }
    : statement;
}
