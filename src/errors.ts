/** The base of every error that lakemerge throws. `code` is stable; the message is for people. */
export class LakemergeError<Code extends string = string> extends Error {
  readonly code: Code;

  constructor(code: Code, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.name = new.target.name;
    this.code = code;
  }
}

/** The statement, an option or the source is wrong. Mend it and run again. */
export class InvalidInputError extends LakemergeError<
  | "SYNTAX"
  | "INVALID_OPTION"
  | "INVALID_SCHEMA"
  | "INVALID_STATEMENT"
  | "INVALID_SOURCE"
  | "INVALID_VALUE"
  | "UNKNOWN_COLUMN"
  | "MISSING_COLUMN"
  | "BAD_CAST"
  | "NULL_VIOLATION"
  | "CHECK_VIOLATION"
  | "TOO_MANY_DELETES"
  | "TOO_MANY_REJECTED"
  | "EMPTY_SOURCE"
  | "NULL_KEY"
  | "DUPLICATE_KEY"
  | "MULTIPLE_MATCHES"
  | "TABLE_NOT_FOUND"
  | "TABLE_EXISTS"
  | "CATALOG_NOT_FOUND"
  | "NAMESPACE_NOT_FOUND"
  | "NAMESPACE_EXISTS"
  | "NAMESPACE_NOT_EMPTY"
  | "VERSION_NOT_FOUND"
  | "VERSION_EXPIRED"
  | "BRANCH_NOT_FOUND"
  | "SOURCE_NOT_FOUND"
  | "SOURCE_UNFIT"
  | "SOURCE_CHANGED"
  | "CHANGES_LOST"
  | "APPEND_ONLY"
  | "LIMIT_EXCEEDED"
  | "CLOSED"
> {}

/** The table or statement needs something that lakemerge cannot honour. Nothing was written. */
export class UnsupportedFeatureError extends LakemergeError<"UNSUPPORTED_FEATURE"> {
  constructor(message: string) {
    super("UNSUPPORTED_FEATURE", message);
  }
}

/** A file of the table is missing or damaged. */
export class CorruptTableError extends LakemergeError<"MISSING_FILE" | "DAMAGED_FILE"> {}

/** Another writer got in the way, and nothing was committed. Running again is safe. */
export class ConflictError extends LakemergeError<
  | "ROW_CONFLICT"
  | "VECTOR_CONFLICT"
  | "TABLE_CHANGED"
  | "TABLE_REPLACED"
  | "RETRIES_EXHAUSTED"
  | "WORK_EXPIRED"
  | "OFFSETS_REWOUND"
> {}

/** The commit may or may not have taken effect. Every file was kept; look at the table's history. */
export class CommitUnknownError extends LakemergeError<"COMMIT_UNKNOWN"> {
  constructor(message: string, options?: { cause?: unknown }) {
    super("COMMIT_UNKNOWN", message, options);
  }
}

/** Storage, a catalog, a key service or memory failed, and nothing was committed. */
export class StorageError extends LakemergeError<
  | "NOT_FOUND"
  | "BUCKET_NOT_FOUND"
  | "NO_SPACE"
  | "ACCESS_DENIED"
  | "UNAVAILABLE"
  | "REQUEST_REFUSED"
  | "KEY_UNAVAILABLE"
  | "OUT_OF_MEMORY"
  | "IO"
> {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function tableExists(name: string): InvalidInputError {
  return new InvalidInputError("TABLE_EXISTS", `There is a table at ${name} already`);
}

export function invalidOption(message: string): InvalidInputError {
  return new InvalidInputError("INVALID_OPTION", message);
}

export function invalidSchema(message: string): InvalidInputError {
  return new InvalidInputError("INVALID_SCHEMA", message);
}

export function damagedFile(location: string, reason: string, cause?: unknown): CorruptTableError {
  return new CorruptTableError("DAMAGED_FILE", `${location} is damaged: ${reason}`, { cause });
}

export function missingFile(location: string): CorruptTableError {
  return new CorruptTableError("MISSING_FILE", `${location} is part of the table, but it is missing`);
}

/** Adds the file that refers to a missing or damaged one, since either of the two may be at fault. */
export function withReferrer(error: unknown, referrer: string | undefined): unknown {
  if (!(error instanceof CorruptTableError) || referrer === undefined) return error;
  return new CorruptTableError(error.code, `${error.message} (listed in ${referrer})`, {
    cause: error.cause,
  });
}

export function isMissingFile(error: unknown): error is CorruptTableError {
  return error instanceof CorruptTableError && error.code === "MISSING_FILE";
}

/** Runs a decoder, and blames the file for whatever it trips over. */
export function decoding<T>(location: string, decode: () => T): T {
  try {
    return decode();
  } catch (error) {
    if (error instanceof LakemergeError) throw error;
    throw damagedFile(location, messageOf(error), error);
  }
}

/** Stops on a broken invariant: a fault in lakemerge, which must never reach a commit. */
export function invariant(condition: unknown, claim: string): asserts condition {
  if (!condition) throw new LakemergeError("INTERNAL", `Internal check failed: ${claim}`);
}

/** Narrows a value that is present by construction. */
export function present<T>(value: T | null | undefined, what = "a value"): T {
  invariant(value !== undefined && value !== null, `${what} is present`);
  return value;
}
