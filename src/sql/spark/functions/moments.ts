// Functions on dates and timestamps, in UTC.
import { quoteText } from "../../../duckdb/quote.js";
import { present } from "../../../errors.js";
import { cast } from "../casts.js";
import { wallClock } from "../to-text.js";
import { DATE, decimal, INT, MICROS_IN_DAY, STRING, TIMESTAMP, TIMESTAMP_NTZ } from "../types.js";
import { atom, castSql, partial, provided, total, unfollowed, type Value } from "../value.js";
import { Call, type Rule, type Rules, upTo } from "./call.js";

const DATE_UNITS = {
  year: "year",
  yyyy: "year",
  yy: "year",
  quarter: "quarter",
  month: "month",
  mon: "month",
  mm: "month",
  week: "week",
};
const TIME_UNITS = {
  day: "day",
  dd: "day",
  hour: "hour",
  minute: "minute",
  second: "second",
  millisecond: "millisecond",
};

/** Node lists these under their former names. */
const RENAMED_ZONES = [
  "Asia/Kolkata",
  "Asia/Kathmandu",
  "Asia/Ho_Chi_Minh",
  "Europe/Kyiv",
  "America/Argentina/Buenos_Aires",
];
const WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split(" ");

function datePart(name: string, offset = ""): Rule {
  return upTo(1, (call) =>
    total(INT, [call.moment(0, DATE)], (sql) => castSql(`${name}(${sql})${offset}`, INT)),
  );
}

function timePart(name: string): Rule {
  return upTo(1, (call) =>
    total(INT, [call.moment(0, TIMESTAMP)], (sql) => castSql(`${name}(${wallClock(sql)})`, INT)),
  );
}

function unitAt(call: Call, index: number, units: Readonly<Record<string, string>>): string {
  const written = call.stringLiteral(index);
  const unit = new Map(Object.entries(units)).get(written.toLowerCase());
  return quoteText(unit ?? call.refuse(`with the unit '${written}'`));
}

function truncateTimestamp(call: Call): Value {
  const unit = unitAt(call, 0, { ...DATE_UNITS, ...TIME_UNITS });
  const clock = total(
    TIMESTAMP_NTZ,
    [call.moment(1, TIMESTAMP)],
    (sql) => `date_trunc(${unit}, ${wallClock(sql)})`,
  );
  return cast(clock, TIMESTAMP);
}

function truncateDate(call: Call): Value {
  const unit = unitAt(call, 1, DATE_UNITS);
  return total(DATE, [call.moment(0, DATE)], (sql) => castSql(`date_trunc(${unit}, ${sql})`, DATE));
}

/** By each name that `extract` has for one: the function that gives it. */
const FIELDS = new Map(
  Object.entries({
    year: "year y years yr yrs",
    quarter: "quarter qtr",
    month: "month mon mons months",
    weekofyear: "week w weeks",
    day: "day d days",
    dayofweek: "dayofweek dow",
    dayofyear: "doy",
    hour: "hour h hours hr hrs",
    minute: "minute m min mins minutes",
    second: "second s sec seconds secs",
  }).flatMap(([name, spellings]) => spellings.split(" ").map((spelling) => [spelling, name] as const)),
);

function extract(call: Call): Value {
  const written = call.stringLiteral(0);
  const name = FIELDS.get(written.toLowerCase()) ?? call.refuse(`with the field ${written}`);
  if (name !== "second") return present(MOMENTS[name])(new Call(call.construct, [call.any(1)]));
  const type = decimal(8, 6);
  return total(type, [call.moment(1, TIMESTAMP)], (sql) =>
    castSql(`microsecond(${wallClock(sql)}) * 0.000001`, type),
  );
}

function nextDay(call: Call): Value {
  const written = call.stringLiteral(1).toLowerCase();
  const day = WEEKDAYS.findIndex((name) => [name, name.slice(0, 2), name.slice(0, 3)].includes(written)) + 1;
  if (day === 0) call.refuse(`with the day '${written}'`);
  return partial(
    DATE,
    [call.moment(0, DATE)],
    (sql) => `${sql} + CAST((${day + 6} - isodow(${sql})) % 7 + 1 AS INTEGER)`,
  );
}

/** SQL for the microseconds by which the zone's clocks are ahead at a moment. */
function offsetIn(call: Call): (micros: string) => string {
  const zone = call.stringLiteral(1);
  const [, sign, hours, minutes] = /^([+-])(0\d|1[0-7]):([0-5]\d)$/.exec(zone) ?? [];
  if (sign) return () => `(${sign}${(Number(hours) * 60 + Number(minutes)) * 60_000_000})`;
  // DuckDB takes a zone's name in any case, and Java does not.
  const isKnown =
    zone === "UTC" || Intl.supportedValuesOf("timeZone").includes(zone) || RENAMED_ZONES.includes(zone);
  if (!isKnown) call.refuse(`with the time zone '${zone}'`);
  return (micros) => `(epoch_us(timezone(${quoteText(zone)}, make_timestamptz(${micros}))) - (${micros}))`;
}

function zoned(build: (micros: string, offsetAt: (micros: string) => string) => string): Rule {
  return upTo(2, (call) =>
    partial(TIMESTAMP, [call.moment(0, TIMESTAMP)], (sql) =>
      provided(
        `year(${wallClock(sql)}) BETWEEN 1971 AND 9999`,
        `make_timestamptz(${build(`epoch_us(${sql})`, offsetIn(call))})`,
        unfollowed("be sure of a time zone's rules for ?, outside the years 1971 to 9999,", sql),
      ),
    ),
  );
}

/** Of a time that comes twice or never, Java takes the offset from before the change. */
function fromLocal(local: string, offsetAt: (micros: string) => string): string {
  const [before, after] = [offsetAt(`${local} - ${MICROS_IN_DAY}`), offsetAt(`${local} + ${MICROS_IN_DAY}`)];
  const holds = (offset: string): string => `${offsetAt(`${local} - ${offset}`)} = ${offset}`;
  return `${local} - ${provided(`NOT ${holds(before)} AND ${holds(after)}`, after, before)}`;
}

function shortName(format: string): Rule {
  return upTo(1, (call) => total(STRING, [call.moment(0, DATE)], (sql) => `strftime(${sql}, '${format}')`));
}

const today = upTo(0, () => atom(castSql("current_date()", DATE), DATE));
const now = upTo(0, () => atom(castSql("now()", TIMESTAMP), TIMESTAMP));

export const CLOCKS: Rules = {
  current_date: today,
  curdate: today,
  localtimestamp: upTo(0, () => atom(wallClock("now()"), TIMESTAMP_NTZ)),
  current_timestamp: now,
  now,
};

export const MOMENTS: Rules = {
  year: datePart("year"),
  quarter: datePart("quarter"),
  month: datePart("month"),
  day: datePart("day"),
  dayofmonth: datePart("day"),
  dayofweek: datePart("dayofweek", " + 1"),
  dayofyear: datePart("dayofyear"),
  weekofyear: datePart("weekofyear"),
  hour: timePart("hour"),
  minute: timePart("minute"),
  second: timePart("second"),
  date_trunc: upTo(2, truncateTimestamp),
  trunc: upTo(2, truncateDate),
  weekday: datePart("isodow", " - 1"),
  dayname: shortName("%a"),
  monthname: shortName("%b"),
  extract: upTo(2, extract),
  date_part: upTo(2, extract),
  datepart: upTo(2, extract),
  last_day: upTo(1, (call) => total(DATE, [call.moment(0, DATE)], (sql) => `last_day(${sql})`)),
  next_day: upTo(2, nextDay),
  make_date: upTo(3, (call) =>
    partial(DATE, [call.int(0), call.int(1), call.int(2)], (...parts) => `make_date(${parts.join(", ")})`),
  ),
  unix_date: upTo(1, (call) =>
    call.any(0).type.kind === "date"
      ? partial(INT, [call.any(0)], (sql) => `${sql} - DATE '1970-01-01'`)
      : call.refuseTypes(),
  ),
  date_from_unix_date: upTo(1, (call) => partial(DATE, [call.int(0)], (sql) => `DATE '1970-01-01' + ${sql}`)),
  from_utc_timestamp: zoned((micros, offsetAt) => `${micros} + ${offsetAt(micros)}`),
  to_utc_timestamp: zoned(fromLocal),
};
