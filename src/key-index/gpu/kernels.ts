// The kernels, in WGSL. `build` chains the source's keys by hash, and `probe` looks up each resident key in the chains.
import type { KeyKind } from "../packed-keys.js";

export const GROUP_ROWS = 256;
/** The words of a `Step`, in this order. */
export const STEP_FIELDS = [
  "source_rows",
  "longest",
  "bucket_shift",
  "rows",
  "first",
  "end",
  "segment",
  "capacity",
] as const;
/** The words of `tally`, in this order. */
export const TALLY_FIELDS = ["hits", "overflowed", "gave_up", "groups"] as const;
/** The turns that all of one thread's loops may take. Past some such number, drivers end loops silently or reset the device. */
export const MAX_TURNS = 4000;

const SHARED = `
  struct Step { ${STEP_FIELDS.map((name) => `${name}: u32`).join(", ")} }
  struct Tally { ${TALLY_FIELDS.map((name) => `${name}: atomic<u32>`).join(", ")} }
  @group(0) @binding(0) var<uniform> step: Step;
  @group(0) @binding(1) var<storage, read_write> tally: Tally;
  @group(0) @binding(2) var<storage, read> source: array<u32>;
  var<private> turns = 0u;

  fn may_go_on() -> bool {
    turns++;
    if (turns > ${MAX_TURNS}u) { atomicStore(&tally.gave_up, 1u); }
    return turns <= ${MAX_TURNS}u;
  }

  fn bucket_count() -> u32 { return 1u << (32u - step.bucket_shift); }`;

/** Functions that read a buffer laid out as `Segment` says. */
function readers(name: string, rows: string, kind: KeyKind): string {
  const bitmap = `((${rows} + 31u) / 32u)`;
  const isWhole = kind === "integers";
  return `
  fn ${name}_is_live(row: u32) -> bool {
    return (((${name}[row / 32u] & ~${name}[${bitmap} + row / 32u]) >> (row % 32u)) & 1u) == 1u;
  }
  fn ${name}_start(row: u32) -> u32 { return ${isWhole ? `2u * ${bitmap} + 2u * row` : `${name}[2u * ${bitmap} + row]`}; }
  fn ${name}_length(start: u32) -> u32 { return ${isWhole ? "2u" : `1u + (${name}[start] + 3u) / 4u`}; }
  fn ${name}_bucket(start: u32) -> u32 {
    let end = start + ${name}_length(start);
    var hash = 0u;
    for (var at = start; at < end && may_go_on(); at++) {
      hash = (hash ^ ${name}[at]) * 0x9e3779b1u;
      hash ^= hash >> 15u;
    }
    return (hash * 0x85ebca6bu) >> step.bucket_shift;
  }`;
}

/** Counting the groups shows that the kernel ran. */
const ENTRY = `
  @compute @workgroup_size(${GROUP_ROWS})
  fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    if (lane == 0u) { atomicAdd(&tally.groups, 1u); }
    let row = step.first + id.x;
    if (row < step.end) { visit(row); }
  }`;

/** `chains` has a head for each bucket, and then a link for each source row. Both hold a row plus one. */
export const buildKernel = (kind: KeyKind): string => `${SHARED}
  @group(0) @binding(3) var<storage, read_write> chains: array<atomic<u32>>;
  ${readers("source", "step.source_rows", kind)}

  fn visit(row: u32) {
    if (!source_is_live(row)) { return; }
    let head = atomicExchange(&chains[source_bucket(source_start(row))], row + 1u);
    atomicStore(&chains[bucket_count() + row], head);
  }
  ${ENTRY}`;

/** `hits` has three columns of `capacity` words: the segment, the row in it, and the source row. */
export const probeKernel = (kind: KeyKind): string => `${SHARED}
  @group(0) @binding(3) var<storage, read> chains: array<u32>;
  @group(0) @binding(4) var<storage, read> resident: array<u32>;
  @group(0) @binding(5) var<storage, read_write> marks: array<atomic<u32>>;
  @group(0) @binding(6) var<storage, read_write> hits: array<u32>;
  ${readers("source", "step.source_rows", kind)}
  ${readers("resident", "step.rows", kind)}

  // A length comes first, so keys of different lengths differ at once.
  fn is_equal(start: u32, source_at: u32) -> bool {
    let count = resident_length(start);
    for (var at = 0u; at < count; at++) {
      if (resident[start + at] != source[source_at + at] || !may_go_on()) { return false; }
    }
    return true;
  }

  fn report(row: u32, source_row: u32) {
    atomicOr(&marks[row / 32u], 1u << (row % 32u));
    let slot = atomicAdd(&tally.hits, 1u);
    if (slot >= step.capacity) {
      atomicStore(&tally.overflowed, 1u);
      return;
    }
    hits[slot] = step.segment;
    hits[step.capacity + slot] = row;
    hits[2u * step.capacity + slot] = source_row;
  }

  fn visit(row: u32) {
    if (!resident_is_live(row)) { return; }
    let start = resident_start(row);
    if (resident_length(start) > step.longest) { return; }
    for (var link = chains[resident_bucket(start)]; link != 0u && may_go_on(); link = chains[bucket_count() + link - 1u]) {
      if (is_equal(start, source_start(link - 1u))) { report(row, link - 1u); }
    }
  }
  ${ENTRY}`;
