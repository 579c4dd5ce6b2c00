import type { Command } from "./command.js";

function twoColumns(entries: readonly (readonly [string, string])[]): string[] {
  const width = Math.max(...entries.map(([term]) => term.length));
  return entries.map(([term, text]) => `  ${term.padEnd(width)}  ${text}`);
}

export function usageLine({ name, operands, requiredFlags }: Command): string {
  return ["Usage: lakemerge", name, ...operands, requiredFlags, "[flags]"].filter(Boolean).join(" ");
}

export function overview(groups: Readonly<Record<string, readonly Command[]>>): string[] {
  const commands = Object.values(groups).flat();
  const lines = twoColumns(commands.map(({ name, summary }) => [name, summary]));
  return [
    "lakemerge runs MERGE, UPDATE and DELETE on Apache Iceberg and Delta Lake tables.",
    "",
    "Usage: lakemerge COMMAND [arguments] [flags]",
    "       lakemerge COMMAND --help",
    "       lakemerge --version",
    ...Object.entries(groups).flatMap(([job, own]) => ["", `${job}:`, ...lines.splice(0, own.length)]),
    "",
    "Examples:",
    ...commands.flatMap(({ examples }) => examples.slice(0, 1)).map((example) => `  lakemerge ${example}`),
    "",
    "Exit codes: 0 done, 1 failed, 2 bad usage or input, 3 conflict, 4 commit outcome unknown.",
  ];
}

export function commandHelp(command: Command): string[] {
  const flags = Object.entries(command.flags).map(([name, { value, short, repeats, help }]) => {
    const term = [short && `-${short},`, `--${name}`, value, repeats && "..."].filter(Boolean).join(" ");
    return [term, help] as const;
  });
  return [
    usageLine(command),
    "",
    `${command.summary}.`,
    ...(command.details ?? []),
    "",
    "Flags:",
    ...twoColumns(flags),
    "",
    "Examples:",
    ...command.examples.map((example) => `  lakemerge ${example}`),
  ];
}
