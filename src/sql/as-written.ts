import { helperName } from "../duckdb/quote.js";

/** A marked name as SQL quotes it, though a message may have cut it off. Group 1 is a JSON array's inside. */
function markedName(kind: string): RegExp {
  return new RegExp(`"?${helperName(kind)}:\\[([^\\]]*)(?:\\]"?|$)`, "g");
}

/** For messages: undoes the marking of catalog names and of time travel. */
export function asWritten(text: string): string {
  const partsOf = (array: string): string[] => array.replace(/["\\]/g, "").split(",");
  return text
    .replace(markedName("catalog"), (_, array: string) => partsOf(array).join("."))
    .replace(markedName("relation"), (_, array: string) => {
      const [kind = "", ...operands] = partsOf(array);
      return `table_${kind}(${operands.join(", ")})`;
    })
    .replace(markedName("past"), (_, array: string) => {
      const [table = "", isVersion, value = ""] = partsOf(array);
      return `${table} ${isVersion === "false" ? "TIMESTAMP" : "VERSION"} AS OF ${value}`;
    });
}
