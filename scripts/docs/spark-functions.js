// Writes docs/spark-functions.md from the translator's own tables. The check of the docs compares the two.
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { functionNames } from "../../dist/modules/sql/spark/functions/rules.js";

export const PAGE = fileURLToPath(new URL("../../docs/spark-functions.md", import.meta.url));

export function pageText() {
  const sections = Object.entries(functionNames()).map(([heading, names]) => {
    const list = names.map((name) => `\`${name}\``).join(", ");
    return `## ${heading}\n\n${list.replace(/(.{1,110})(?: |$)/g, "$1\n")}`;
  });
  const head = `# Spark's functions

These functions work in [Spark's dialect](spark-sql.md), beside \`struct\`, \`typeof\` and the generators.
\`node scripts/docs/spark-functions.js\` makes this page from the translator.
`;
  return [head, ...sections].join("\n");
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(PAGE, pageText());
