import { parseArgs } from "node:util";

const ROW_STEP = 20_000;

const SHARED = {
  rows: { initial: 10_000_000, help: `Rows in the table, a multiple of ${ROW_STEP}` },
  runs: { initial: 5, help: "Repetitions to take the median of" },
  rebuild: {
    initial: false,
    help: "Load the cached tables again, as after a change to how files are written",
  },
  help: { initial: false, help: "Show this help" },
};

export function refuse(message) {
  console.error(message);
  process.exit(2);
}

function parse(flags) {
  const typeOf = ({ initial }) => (typeof initial === "boolean" ? "boolean" : "string");
  try {
    return parseArgs({
      options: Object.fromEntries(flags.map(([name, flag]) => [name, { type: typeOf(flag) }])),
    });
  } catch (error) {
    return refuse(`${error.message}. See --help.`);
  }
}

/** A flag has the type of its initial value. */
export function readFlags(own) {
  const flags = Object.entries({ ...own, ...SHARED });
  const { values } = parse(flags);
  if (values.help) {
    for (const [name, { initial, help }] of flags) {
      console.log(`--${name.padEnd(8)} ${help}${initial ? ` (default ${initial})` : ""}`);
    }
    process.exit(0);
  }
  for (const [name, { initial }] of flags) {
    values[name] ??= initial;
    if (typeof initial !== "number") continue;
    values[name] = Number(values[name]);
    if (!Number.isSafeInteger(values[name]) || values[name] < 1)
      refuse(`--${name} must be a positive integer.`);
  }
  if (values.rows % ROW_STEP !== 0) refuse(`--rows must be a multiple of ${ROW_STEP}.`);
  return values;
}
