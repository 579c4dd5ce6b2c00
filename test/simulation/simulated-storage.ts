// One writer's view of the disk: every call waits its turn, may fail, and then takes effect at once.
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { StorageError } from "../../src/errors.js";
import { type ByteRange, type Storage, UnclearWriteError } from "../../src/storage/storage.js";
import type { Fault, FaultSource, Method } from "./faults.js";
import type { Actor, Scheduler } from "./scheduler.js";
import { EPOCH_MS } from "./world.js";

/** Hears of what became of one statement's calls, also after the statement has ended. */
export interface Witness {
  onCall(method: Method, fault: Fault | undefined): void;
  onRemoving(location: string): void;
  onCreated(location: string): void;
}

function put(location: string, bytes: Uint8Array) {
  fs.mkdirSync(dirname(location), { recursive: true });
  fs.writeFileSync(location, bytes);
}

/** The files are real, since DuckDB reads them. The calls are synchronous, which makes each one atomic. */
export class SimulatedStorage implements Storage {
  hasCrashed = false;
  witness: Witness | undefined;

  constructor(
    private readonly scheduler: Scheduler,
    private readonly actor: Actor,
    private readonly latencyMs: (method: Method) => number,
    private readonly nextFault: FaultSource,
  ) {}

  async canonical(location: string) {
    await this.#turn("canonical");
    return location;
  }

  async list(folder: string) {
    await this.#turn("list");
    return fs.existsSync(folder) ? fs.readdirSync(folder) : [];
  }

  async listTree(folder: string) {
    await this.#turn("list");
    if (!fs.existsSync(folder)) return [];
    return fs
      .readdirSync(folder, { recursive: true, encoding: "utf8" })
      .map((name) => ({ location: `${folder}/${name}`, stats: fs.statSync(`${folder}/${name}`) }))
      .filter(({ stats }) => stats.isFile())
      .map(({ location, stats }) => ({ location, sizeBytes: stats.size, modifiedMs: EPOCH_MS }));
  }

  async stat(location: string) {
    await this.#turn("stat");
    const stats = fs.statSync(location, { throwIfNoEntry: false });
    return stats && { sizeBytes: stats.size, modifiedMs: 0 };
  }

  async read(location: string, range?: ByteRange) {
    await this.#turn("read");
    if (!fs.existsSync(location)) throw new StorageError("NOT_FOUND", `There is no ${location}`);
    const bytes = fs.readFileSync(location);
    return range ? bytes.subarray(range.offset, range.offset + range.length) : bytes;
  }

  async write(location: string, bytes: Uint8Array) {
    await this.#turn("write", () => put(location, bytes.subarray(0, bytes.length >> 1)));
    put(location, bytes);
  }

  async createIfAbsent(location: string, bytes: Uint8Array) {
    const { witness } = this;
    const create = () => {
      if (fs.existsSync(location)) return false;
      put(location, bytes);
      witness?.onCreated(location);
      return true;
    };
    const fault = await this.#turn("createIfAbsent");
    if (!fault) return create();
    if (fault === "unclear, applied") create();
    if (fault === "unclear, applied late") this.scheduler.spawn(2 * this.latencyMs("createIfAbsent"), create);
    throw new UnclearWriteError(`The reply about ${location} was lost`);
  }

  async replace(location: string, bytes: Uint8Array) {
    await this.#turn("replace");
    // Some file systems flush a file that is overwritten in place.
    fs.rmSync(location, { force: true });
    put(location, bytes);
  }

  async withScratchFolder<T>(folder: string, work: (scratch: string) => Promise<T>) {
    await this.#turn("withScratchFolder");
    const scratch = join(folder, `.${randomUUID()}.tmp`);
    fs.mkdirSync(scratch, { recursive: true });
    try {
      return await work(scratch);
    } finally {
      if (!this.hasCrashed) fs.rmSync(scratch, { recursive: true });
    }
  }

  async publish(storageLocation: string, location: string) {
    await this.#turn("publish");
    fs.renameSync(storageLocation, location);
  }

  async remove(location: string) {
    await this.#turn("remove");
    this.witness?.onRemoving(location);
    fs.rmSync(location, { force: true });
  }

  async #turn(method: Method, leaveDebris?: () => void) {
    await this.actor.wait(this.latencyMs(method));
    if (this.hasCrashed) throw new StorageError("IO", "The writer has crashed");
    const fault = this.nextFault(method);
    this.witness?.onCall(method, fault);
    if (fault !== "error" && fault !== "crash") return fault;
    this.hasCrashed = fault === "crash";
    leaveDebris?.();
    throw new StorageError("IO", `Injected ${fault} in ${method}`);
  }
}
