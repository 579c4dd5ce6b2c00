import { type DuckDBConnection, DuckDBScalarFunction, VARCHAR } from "@duckdb/node-api";

export type TextFunction = (...texts: string[]) => string | null;

/** Lets SQL call JavaScript, on all connections of the database. A NULL argument gives NULL. */
export function registerTextFunctions(
  connection: DuckDBConnection,
  functions: Readonly<Record<string, TextFunction>>,
): void {
  for (const [name, compute] of Object.entries(functions)) {
    const parameterTypes = Array.from({ length: compute.length }, () => VARCHAR);
    connection.registerScalarFunction(
      DuckDBScalarFunction.create({
        name,
        parameterTypes,
        returnType: VARCHAR,
        mainFunction(_, input, output) {
          const columns = parameterTypes.map((_, place) => input.getColumnVector(place));
          for (let row = 0; row < input.rowCount; row++) {
            const texts = columns.map((column) => column.getItem(row));
            output.setItem(row, texts.every((text) => typeof text === "string") ? compute(...texts) : null);
          }
          output.flush();
        },
      }),
    );
  }
}
