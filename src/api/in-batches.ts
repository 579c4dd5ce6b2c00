/** The key of the methods by which the command line reads rows in batches. A name would become part of the interface. */
export const IN_BATCHES = Symbol("in batches");

/** The same for a lake's runner. */
export const RUNNER = Symbol("runner");
