// Hidden names for work in progress, which no engine takes for part of a table, and which vacuum removes.
const NAME = String.raw`(^|[/\\])\.lakemerge-[\da-f-]+\.tmp`;
const SCRATCH = new RegExp(`${NAME}$`);
const IN_SCRATCH = new RegExp(`${NAME}(/|$)`);

export function scratchIn(folder: string, uuid: string): string {
  return `${folder}/.lakemerge-${uuid}.tmp`;
}

export function isScratch(location: string): boolean {
  return SCRATCH.test(location);
}

export function isOrLiesInScratch(location: string): boolean {
  return IN_SCRATCH.test(location);
}
