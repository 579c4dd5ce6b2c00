// Sums and differences of dates, timestamps and intervals.
import { cast, floorDivided, momentAt, narrowed } from "../casts.js";
import { wallClock } from "../to-text.js";
import * as types from "../types.js";
import { castSql, partial, provided, total, type Value } from "../value.js";
import { type Call, type Rule, type Rules, upTo } from "./call.js";

const { DATE, INT, LONG, MICROS_IN, MICROS_IN_DAY, MONTHS_IN, TIMESTAMP, TIMESTAMP_NTZ } = types;

function microsOf(sql: string): string {
  return `CAST(epoch_us(${sql}) AS HUGEINT)`;
}

function shiftDays(symbol: "+" | "-", date: Value, days: Value): Value {
  return partial(DATE, [date, days], (start, count) => `${start} ${symbol} ${count}`);
}

/** A day past the new month's end becomes its last. */
function shiftMonths(symbol: "+" | "-", moment: Value, months: Value): Value {
  const clock = partial(
    TIMESTAMP_NTZ,
    [moment, months],
    (start, count) => `${wallClock(start)} ${symbol} to_months(${count})`,
  );
  return cast(clock, moment.type);
}

function shifted(symbol: "+" | "-", moment: Value, span: Value): Value {
  if (span.type.kind === "months") return shiftMonths(symbol, moment, span);
  if (moment.type.kind === "date" && span.type.kind === "days")
    return shiftDays(
      symbol,
      moment,
      total(INT, [span], (sql) => castSql(`${sql} // ${MICROS_IN_DAY}`, INT)),
    );
  const type = moment.type.kind === "date" ? TIMESTAMP : moment.type;
  return partial(type, [moment, span], (start, micros) =>
    momentAt(`(${microsOf(start)} ${symbol} ${micros})`, type),
  );
}

function ofIntervals(symbol: string, call: Call): Value {
  const [left, right] = [call.any(0), call.any(1)];
  const exact = (type: types.SparkType): Value =>
    partial(type, [left, right], (a, b) =>
      narrowed(`CAST(${a} AS HUGEINT) ${symbol} ${b}`, type, `concat(${a}, ' ${symbol} ', ${b})`),
    );
  if (symbol === "+" || symbol === "-")
    return exact(types.commonType([left.type, right.type], call.construct));
  const [span, factor] = types.isInterval(left.type) ? [left, right] : [right, left];
  if (symbol !== "*" || !types.isIntegral(factor.type)) call.refuseTypes();
  return exact(span.type.kind === "months" ? span.type : types.DAY_TIME);
}

/** Undefined if no operand is a date, a timestamp or an interval. */
export function momentArithmetic(symbol: string, call: Call): Value | undefined {
  const [left, right] = [call.any(0), call.any(1)];
  if (!call.operands.some(({ type }) => types.isMoment(type)))
    return call.operands.some(({ type }) => types.isInterval(type)) ? ofIntervals(symbol, call) : undefined;
  if (symbol !== "+" && symbol !== "-") return call.refuseTypes();
  if (symbol === "-" && types.isMoment(left.type) && types.isMoment(right.type)) {
    const type = left.type.kind === "date" && right.type.kind === "date" ? types.DAYS : types.DAY_TIME;
    return partial(type, [left, right], (end, start) => `${microsOf(end)} - ${microsOf(start)}`);
  }
  const place = types.isMoment(left.type) ? 0 : symbol === "+" ? 1 : call.refuseTypes();
  const [moment, span] = [call.any(place), call.any(1 - place)];
  if (types.isInterval(span.type)) return shifted(symbol, moment, span);
  if (moment.type.kind !== "date" || span.type.kind === "void") call.refuseTypes();
  return shiftDays(symbol, moment, call.exactInt(1 - place));
}

function unitOf(call: Call): { isMonthly: boolean; size: bigint } {
  const unit = call.stringLiteral(0).toLowerCase();
  const size = MONTHS_IN.get(unit) ?? MICROS_IN.get(unit) ?? call.refuse(`with the unit ${unit}`);
  return { isMonthly: MONTHS_IN.has(unit), size };
}

function timestampAdd(call: Call): Value {
  const { isMonthly, size } = unitOf(call);
  const type = isMonthly ? types.YEAR_MONTH : types.DAY_TIME;
  const span = partial(type, [call.as(1, LONG)], (sql) =>
    narrowed(`CAST(${sql} AS HUGEINT) * ${size}`, type, sql),
  );
  return shifted("+", call.any(2).type.kind === "timestamp" ? call.any(2) : call.moment(2, TIMESTAMP), span);
}

function monthNumber(clock: string): string {
  return `(year(${clock}) * 12 + month(${clock}))`;
}

/** Whole units, towards zero. */
function timestampDiff(call: Call): Value {
  const { isMonthly, size } = unitOf(call);
  return partial(LONG, [call.moment(1, TIMESTAMP), call.moment(2, TIMESTAMP)], (start, end) => {
    if (!isMonthly) return `(${microsOf(end)} - ${microsOf(start)}) // ${size}`;
    // As Java does: the end's day counts only once its time of day has come.
    const [from, to] = [wallClock(start), wallClock(end)];
    const [day, time] = [(sql: string) => castSql(sql, DATE), (sql: string) => `CAST(${sql} AS TIME)`];
    const last = `(${day(to)} + CASE WHEN ${day(to)} > ${day(from)} AND ${time(to)} < ${time(from)} THEN -1
      WHEN ${day(to)} < ${day(from)} AND ${time(to)} > ${time(from)} THEN 1 ELSE 0 END)`;
    const packed = (date: string): string => `(${monthNumber(date)} * 32 + day(${date}))`;
    return `(${packed(last)} - ${packed(from)}) // 32 // ${size}`;
  });
}

function monthsBetween(call: Call): Value {
  const rounds = !call.has(2) || call.flag(2);
  return partial(types.DOUBLE, [call.moment(0, TIMESTAMP), call.moment(1, TIMESTAMP)], (...moments) => {
    const [end = "", start = ""] = moments.map(wallClock);
    const months = `CAST(${monthNumber(end)} - ${monthNumber(start)} AS DOUBLE)`;
    const isLast = (clock: string): string => `day(${clock}) = day(last_day(${clock}))`;
    const seconds = (clock: string): string =>
      `(day(${clock}) * 86400 + hour(${clock}) * 3600 + minute(${clock}) * 60 + second(${clock}))`;
    const exact = `(${months} + CAST(${seconds(end)} - ${seconds(start)} AS DOUBLE) / ${31 * 86_400})`;
    return provided(
      `day(${end}) = day(${start}) OR ${isLast(end)} AND ${isLast(start)}`,
      months,
      rounds ? `floor(${exact} * 1e8 + 0.5) / 1e8` : exact,
    );
  });
}

function sinceEpoch(microsInUnit: bigint): Rule {
  return upTo(1, (call) =>
    call.any(0).type.kind === "timestamptz"
      ? partial(LONG, [call.any(0)], (sql) => floorDivided(`epoch_us(${sql})`, microsInUnit))
      : call.refuseTypes(),
  );
}

function afterEpoch(microsInUnit: bigint): Rule {
  return upTo(1, (call) =>
    types.isIntegral(call.any(0).type)
      ? partial(TIMESTAMP, [call.any(0)], (sql) =>
          momentAt(`CAST(${sql} AS HUGEINT) * ${microsInUnit}`, TIMESTAMP),
        )
      : call.refuseTypes(),
  );
}

/** Spark takes a string only as a constant, which is what a parameter from the command line is. */
function daysOf(call: Call): Value {
  return /^-?\d{1,9}$/.test(String(call.any(1).literal)) && call.any(1).type.kind === "string"
    ? call.int(1)
    : call.exactInt(1);
}

const dateAdd = upTo(2, (call) => shiftDays("+", call.moment(0, DATE), daysOf(call)));
const dateDiff = upTo(2, (call) =>
  partial(INT, [call.moment(0, DATE), call.moment(1, DATE)], (end, start) => `${end} - ${start}`),
);

export const MOMENT_ARITHMETIC: Rules = {
  date_add: dateAdd,
  dateadd: dateAdd,
  date_sub: upTo(2, (call) => shiftDays("-", call.moment(0, DATE), daysOf(call))),
  datediff: dateDiff,
  date_diff: dateDiff,
  add_months: upTo(2, (call) => shiftMonths("+", call.moment(0, DATE), call.int(1))),
  months_between: upTo(3, monthsBetween),
  timestampadd: upTo(3, timestampAdd),
  timestampdiff: upTo(3, timestampDiff),
  unix_seconds: sinceEpoch(1_000_000n),
  unix_millis: sinceEpoch(1000n),
  unix_micros: sinceEpoch(1n),
  timestamp_seconds: afterEpoch(1_000_000n),
  timestamp_millis: afterEpoch(1000n),
  timestamp_micros: afterEpoch(1n),
};
