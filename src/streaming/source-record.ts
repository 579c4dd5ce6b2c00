import type { Field } from "../table/schema.js";
import type { Origin } from "./offsets.js";

export interface RecordContent {
  readonly event: object;
  /** Whether it is parsed JSON, whose numbers have kept their spelling. */
  readonly isJson: boolean;
  /** Of a row that came with its schema. */
  readonly columns?: readonly Field[];
}

/** An event whose place in its source comes beside it, as a Kafka record's does, and not in its fields. */
export class SourceRecord {
  constructor(
    readonly origin: Origin,
    /** As it came, for a dead letter. */
    readonly bytes: Uint8Array,
    /** Undefined for a record that only moves the offset. Throws for a bad event. */
    readonly decode: () => RecordContent | undefined,
  ) {}
}
