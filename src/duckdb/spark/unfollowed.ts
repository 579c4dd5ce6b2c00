/** Fails the query, as `raiseSql` does. */
export function unfollowed(what: string): never {
  throw new Error(`lakemerge:INVALID_VALUE:lakemerge cannot ${what.slice(0, 200)} as Spark does`);
}
