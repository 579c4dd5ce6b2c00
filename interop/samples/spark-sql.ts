// Spark SQL expressions, and the edge values to try them on.
import { type DataType, type Field, newField } from "../../src/table/schema.js";

export interface SampleColumn {
  readonly field: Field;
  readonly sparkType: string;
  /** As text that both engines cast alike. Every column also gets a NULL. */
  readonly values: readonly string[];
}

function columns(
  names: string,
  sparkType: string,
  type: DataType,
  values: string | string[],
): SampleColumn[] {
  const texts = typeof values === "string" ? values.split(" ") : values;
  return names.split(" ").map((name) => ({ field: newField(name, type), sparkType, values: texts }));
}

function decimals(names: string, precision: number, scale: number, values: string): SampleColumn[] {
  return columns(names, `DECIMAL(${precision},${scale})`, { kind: "decimal", precision, scale }, values);
}

function strings(names: string, values: string[]): SampleColumn[] {
  return columns(names, "STRING", { kind: "string" }, values);
}

function codePoints(...ranges: [first: number, last: number][]): string {
  return ranges
    .flatMap(([first, last]) =>
      Array.from({ length: last - first + 1 }, (_, at) => String.fromCodePoint(first + at)),
    )
    .join("");
}

const MOMENTS = [
  "0001-01-01 00:00:00",
  "1582-10-10 12:00:00.25",
  "1969-12-31 23:59:59.999999",
  "1970-01-01 00:00:00",
  "2021-01-03 07:08:09.0012",
  "9999-12-31 23:59:59.999999",
];

export const COLUMNS: readonly SampleColumn[] = [
  ...columns("p q", "BOOLEAN", { kind: "boolean" }, "true false"),
  ...columns("y", "TINYINT", { kind: "byte" }, "-128 -1 0 127"),
  ...columns("i j", "INT", { kind: "int" }, "-2147483648 -7 -1 0 2 2147483647"),
  ...columns("n k", "INT", { kind: "int" }, "-9 -2 0 1 3 8"),
  ...columns(
    "l",
    "BIGINT",
    { kind: "long" },
    "-9223372036854775808 -7 0 9007199254740993 9223372036854775807",
  ),
  ...columns("f", "FLOAT", { kind: "float" }, "NaN -Infinity -0.0 0.1 2.5 16777216 3.4e38"),
  ...columns("x z", "DOUBLE", { kind: "double" }, "NaN Infinity -7.5 -0.0 0 0.1 1e308"),
  ...columns(
    "r",
    "DOUBLE",
    { kind: "double" },
    "NaN -Infinity -0.0 -0.4 -2.5 0.285 1.005 2.675 0.30000000000000004 5e-5 4.9e-5 5e-7 9.5e-9 1.5e-18 1e-300 127.9 2147483647.5 -2147483648.9 123456789012.345 9223372036854775807 1e19 2e23 3.4028235e38 1e39",
  ),
  ...decimals("m", 10, 2, "-99999999.99 -2.50 -0.05 0 0.07 1.00 127.99"),
  ...decimals("o", 4, 4, "-0.5 0 0.0003 0.9999"),
  ...decimals(
    "w",
    38,
    18,
    "-1.000000000000000005 0 0.1 7.5 12345678901.234567890123456789 99999999999999999999.999999999999999999",
  ),
  ...decimals("h", 38, 0, "-3 0 1 99999999999999999999999999999999999999"),
  ...columns(
    "d",
    "DATE",
    { kind: "date" },
    "0001-01-01 1582-10-10 1969-12-31 1970-01-01 2021-01-03 2024-02-29 9999-12-31",
  ),
  ...columns("ts", "TIMESTAMP", { kind: "timestamptz" }, MOMENTS),
  ...columns("ntz", "TIMESTAMP_NTZ", { kind: "timestamp" }, MOMENTS),
  ...strings("s t", ["", "a", "ab", " \u00a0a\t ", "aé😀b\uffff", "e\u0301%_\\"]),
  ...strings("line", [
    "",
    "a",
    "A",
    "a\n",
    "a\r",
    "a\r\n",
    "\na",
    "a\u2028",
    "a\vb",
    "a.b",
    "a_b",
    "a%",
    "a\\b",
    "ab-12",
    "é",
    "😀",
    "٣",
    "me@x.org",
    "aaa",
    "]",
  ]),
  ...strings("cased", [
    codePoints(
      [0, 0x148],
      [0x14a, 0x17f],
      [0x300, 0x344],
      [0x370, 0x38f],
      [0x391, 0x3a2],
      [0x3a4, 0x3af],
      [0x3b1, 0x52f],
      [0x1ea0, 0x1ef9],
    ),
    codePoints([0x900, 0xeff], [0x2600, 0x27bf], [0x3000, 0x30ff], [0x1f300, 0x1faff]),
    ...["ªº中אع€–™©℃½´\u00ad", "ⓐⒶ", "ΟΔΟΣ", "ŉ", "ΐ", "ﬁ", "ǅ", "ა"],
  ]),
  ...strings("numeral", [
    "",
    "0",
    "-0",
    " 12\n",
    "+7",
    "007",
    "1.",
    ".5",
    "2.345",
    "-0.005",
    "1e3",
    "1_0",
    "0x1F",
    "1d",
    "128",
    "9223372036854775808",
    "0.1234567890123456789012345678901234567890123",
    "16777217.0000001",
    "1e999",
    "NaN",
    "-inf",
    "Infinity",
    "-nan",
    "TRUE",
    " y",
    "no",
    "on",
  ]),
  ...strings("moment", [
    "",
    "2024-02-29",
    "2023-02-29",
    "0000-01-01",
    "2024-1-5",
    " 1969-12-31 23:59:59.9999999 ",
    "2024-01-05T10:20",
    "2024-01-05 10:20:30Z",
    "2024-01-05 01:20:30.5+05:30",
    "1500-03-01 01:20:30-08:00",
    "2024-01-05 24:00:00",
    "2024-01-05 x",
    "2024/01/05",
    "2024-01",
    "infinity",
  ]),
  ...columns("clock", "TIMESTAMP", { kind: "timestamptz" }, [
    "2023-01-31 10:00:00",
    "2024-02-29 09:59:59.5",
    "2024-03-10 02:30:00",
    "2024-03-31 01:30:00",
    "2024-11-03 01:30:00",
  ]),
  ...strings("written", [
    "",
    "n/a",
    "05/01/2024",
    "5/1/2024",
    "31/02/2024",
    "20240105",
    "2024-01-05 10:20:30",
    "2024-01-05 24:00:00",
    "2024-01-05 10:20:30.12",
    "2024-01-05T10:20:30.123+05:30",
    "05-JAN-24",
    "January 5, 2024 12:07 am",
    "2024-01-05 ",
  ]),
  ...strings("encoded", ["", "YQ==", "YWI", "YW Jj", "0aF", "C3A9", "x".repeat(80)]),
  ...strings("doc", [
    "",
    "null",
    "n/a",
    "{}",
    "[1, 2]",
    '{"a": 1, "b": "x\\n\\u00e9\\u0001", "c": [1, null], "d": {"e": true}}',
    '{"a": null, "b": 2.50, "c": [], "d": {"e": null, "f": [1e2, "\\u001f/"]}}',
    '{"A": 1, "a": 2, "a": 3}',
    "{'a': 7} x",
    '{"a": "7", "b": {"k": 1}}',
    '{"a": 3000000000, "c": 1}',
    '{"a": 1, "b": "19.99"}',
    '{"b": -0.0e1}',
    '{"b": -0}',
    '{"a": 1',
    '[{"a": 1}]',
  ]),
];

/** Arrays, maps and structs, one for each value of `n` or `k`. */
const NESTED: Readonly<Record<string, string>> = {
  ints: "CASE n WHEN -9 THEN array(3, NULL, 1, 3, NULL) WHEN -2 THEN array() WHEN 0 THEN array(NULL) WHEN 1 THEN array(8, -2, 1) WHEN 3 THEN array(0) END",
  more: "CASE k WHEN -9 THEN array(NULL, 3) WHEN -2 THEN array() WHEN 0 THEN array(1, 1, 7) WHEN 1 THEN array(5) END",
  words:
    "CASE n WHEN -9 THEN array('b', NULL, '', 'é', 'B') WHEN -2 THEN array() WHEN 0 THEN array(NULL) WHEN 1 THEN array('a, b') END",
  pairs: "CASE n WHEN -9 THEN map(3, 'c', 1, NULL) WHEN -2 THEN map() WHEN 0 THEN map(0, '') END",
  record:
    "CASE WHEN n < 3 THEN named_struct('a', nullif(n, 0), 'B c', array(string(n), NULL), 'd', named_struct('e', n > 0)) END",
};

/** One expression a line, or several with semicolons between. */
function list(text: TemplateStringsArray): string[] {
  return String.raw(text)
    .split(/[;\n]/)
    .map((expression) => expression.trim().replace(/#(\w+)/g, (_, name: string) => `(${NESTED[name]})`))
    .filter(Boolean);
}

/** Each is tried on all combinations of its columns' values. We must give Spark's value, NULL or error. */
export const EXACT = list`
  p AND q; p OR q; NOT p; ! p; p = q; p < q; p <=> q; p IS TRUE; p IS NOT FALSE; NOT p IS NULL AND q OR p
  p IS DISTINCT FROM q; CAST(p AS INT); CAST(p AS DECIMAL(3,1)); if(p, q, NULL); double(p)
  i + j; i - j; i * j; i / j; i % j; i div j; mod(i, j); - i; + i; abs(i); i + 1 > 5; i - - 1; i == j; i != j
  j <> 0 AND i / j > 1; j = 0 OR i % j = 0 OR i div j > 0; i + 1 / j; (1 / i) / j; coalesce(i, 1 div j)
  CASE WHEN j = 0 THEN 0 ELSE i div j END; CASE i WHEN 0 THEN 'a' WHEN j THEN 'b' END; if(j = 0, 1.5, i % j)
  i IN (0, 2); i NOT IN (j, NULL); i IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, NULL); i IN ('2', 3); i = '2'
  i BETWEEN - 1 AND j; i NOT BETWEEN j AND 2.5; nullif(i, j); nvl(i, j); ifnull(i, 0.5); greatest(i, j, 0); least(i, j)
  isnull(i); isnotnull(i); CAST(i AS TINYINT); i :: BOOLEAN; CAST(i AS FLOAT); CAST(i AS DECIMAL(5,2)); round(i, 1)
  floor(i); i > 1.5; i * 0.5; i + NULL; i || j; pmod(i, 7); pmod(n, k); CAST(i AS SMALLINT) > 70000
  y + y; y * 2; - y; abs(y); y % - 1Y; y div - 1Y; y + 1S; pmod(y, - 100Y); y + l; l * y; l div y; l % y; l / y
  abs(l); int(l); float(l); l = 9007199254740992D; l + 0.5; CAST(l AS DECIMAL(19,0)); pmod(l, 10); l = '9007199254740992'
  x + z; x - z; x * z; x / z; x % z; - x; abs(x); x = z; x < z; x >= z; x <=> z; x IN (0, z); isnan(x); boolean(x)
  greatest(x, z); least(x, z); nullif(x, z); x > '0.1'; x = 0.1; x * 1.1
  f + f; f * 0.1F; f / 3F; f % 2F; f + 1; f * 1.1; f = 0.1; f = 0.1F; f = 16777217; isnan(f); bigint(f); ceil(f); round(f, 1)
  coalesce(f, 16777217); CAST(f AS DECIMAL(12,3)) IS NULL AND f IS NULL OR f > 1e30
  CAST(r AS TINYINT); int(r); bigint(r); float(r); floor(r); ceil(r); ceiling(r); round(r); round(r, 2)
  m + o; m - o; m * o; m / o; o / m; m % o; m > o; coalesce(m, o); greatest(m, o); - m; abs(o); m * 100; m / 3; 1 / m
  m + 1Y; m * 10L; m * CAST(2 AS INT); m * - 15; m % 2; m + NULL; m = 1; m IN (1, 0.07); m > '0.07'; round(m); round(m, 1)
  round(o, 2); round(m, 5); floor(m); ceil(m); floor(o); ceil(o); int(m); int(o); tinyint(m); double(m); float(m); boolean(o)
  CAST(m AS DECIMAL(9,1)); CAST(o AS DECIMAL(3,3)); CAST(o AS DECIMAL(1,0)); CAST(m AS DECIMAL); o * 0.05; o + 0; o * 0.0
  double(w); float(w); round(w, 17); floor(w); w > 0; w = h; h > 0.5; h >= 1.4; coalesce(w, h); h + 1; h * 2; h % 7; bigint(w); ceil(h)
  year(d); quarter(d); month(d); day(d); dayofmonth(d); dayofweek(d); dayofyear(d); weekofyear(d); hour(d); timestamp(d)
  trunc(d, 'YEAR'); trunc(d, 'quarter'); trunc(d, 'MM'); trunc(d, 'week'); date_trunc('month', d); unix_timestamp(d)
  datediff(d, '2000-01-01'); year(date_add(d, - 400)); dayofyear(date_sub(d, 366)); day(date_sub(d, '3')); day(date_add(d, '-40')); month(d + 1); day(31 + d); day(d - 1)
  d > '1970-01-01'; d IN ('2024-02-29', DATE '1970-01-01'); d = ts; d < ntz; coalesce(d, ts); datediff(ts, d); date_format(d, 'yyyyMMdd')
  year(ts); dayofweek(ts); hour(ts); minute(ts); second(ts); date(ts); to_date(ts); CAST(ts AS TIMESTAMP_NTZ); unix_timestamp(ts)
  date_trunc('YEAR', ts); date_trunc('quarter', ts); date_trunc('week', ts); date_trunc('DD', ts); date_trunc('hour', ts)
  date_trunc('minute', ts); date_trunc('second', ts); date_trunc('millisecond', ts); trunc(ts, 'month'); ts >= '1970-01-01 00:00:00'
  date_format(ts, 'yyyy-MM'); date_format(ts, 'yyyy-MM-dd-HH'); date_format(ts, 'yy/M/d H:mm:ss.SSS DDD')
  date_format(ts, "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"); ts < TIMESTAMP '1970-01-01 01:00:00+01:00'
  hour(ntz); date(ntz); timestamp(ntz); unix_timestamp(ntz); date_trunc('day', ntz); date_format(ntz, 'yyyy-MM-dd HH'); ntz > TIMESTAMP '1970-01-01'
  s < t; s = t; s || t; concat(s, 1, t); concat_ws(s, t, 'x', NULL); replace(s, t, 'x'); replace(s, t); greatest(s, t)
  startswith(s, t); endswith(s, t); contains(s, t); length ( s ) < 5; len(s); char_length(s); character_length(binary(s))
  trim(s); ltrim(s); rtrim(s); md5(s); sha1(s); sha2(s, 256); md5(binary(s)); binary(s) < binary(t); lpad(s, 5, t); rpad(s, 7, t)
  substring(s, n, k); substr(s, n); left(s, n); right(s, n); lpad(s, n); rpad(s, n, 'é😀'); lpad(s, n, '')
  substring(s, i, j); left(s, i); right(s, i); substr(s, i); lpad(n, 3, '0')
  line LIKE 'a_'; line LIKE '%a'; line NOT LIKE '_'; line LIKE 'a\_b'; line LIKE 'a\\\\b'; line LIKE 'a!%' ESCAPE '!'; line LIKE 'a.b'; line LIKE ''
  line ILIKE 'A%'; line ILIKE 'É'; line RLIKE 'a.'; line RLIKE '^.'; line RLIKE '\\s'; line RLIKE '\\d'; line RLIKE '\\W'; line RLIKE ''
  line REGEXP '^(a|b){2,}?'; line RLIKE '[^a-z\\s]'; line RLIKE r'[\w.-]+@'; line RLIKE r'[\]\u00e9]|\\'; regexp_like(line, '(?:a*)+b|]'); line RLIKE '[^a][^a]'
  equal_null(i, j); nvl2(i, j, 1.5); zeroifnull(m); nullifzero(m); p IS UNKNOWN; i !< j; (i, 1) = (j, 1); (i, 1) IN ((0, 1), (2, 2)); line LIKE ANY ('a%', '%b')
  try_add(i, j); try_subtract(i, j); try_multiply(i, j); try_divide(i, j); try_mod(i, j); try_divide(m, o); try_divide(x, z); negative(i); round(i, - 1); round(y, - 2)
  i & j; i | y; i ^ j; ~ i; i << n; shiftright(l, n); shiftrightunsigned(i, n); shiftleft(l, n); shiftright(y, n); shiftrightunsigned(l, n); smallint(i); i + '2'; '1.5' * m
  TRY_CAST(i AS TINYINT); TRY_CAST(m AS DECIMAL(3,1)); TRY_CAST(x AS INT); bigint(ts); double(ts); int(ts); timestamp(i); CAST(19.99 AS INT) + y
  sqrt(x); exp(x); ln(x); log(x); log10(x); log2(x); sign(x); signum(m); pow(x, 2); power(n, 3); pi() * n; sqrt(m); ln(m); exp(n); log2(i); log10(l)
  string(x); string(m); string(o); string(w); string(p); string(ts); string(ntz); string(d); md5(CAST(ts AS STRING)); concat(m, d); string(binary(s))
  btrim(s); btrim(s, t); trim(BOTH t FROM s); trim(LEADING 'a' FROM s); trim(TRAILING FROM s); instr(s, t); locate(t, s); locate(t, s, 2); position(t IN s); position(t, s, 3)
  split_part(line, 'a', n); split_part(s, t, - 1); substring_index(line, 'a', n); substring_index(line, 'ab', - 1); translate(s, t, 'xy'); translate(line, 'aab', '12')
  repeat(s, n); space(n); reverse(s); ascii(s); chr(i); char(l); chr(n + 233); octet_length(s); bit_length(s); substring(s FROM n FOR 2)
  like(line, 'a%'); ilike(line, 'A_'); rlike(line, 'a+'); regexp(line, '-'); line LIKE s; line NOT LIKE '%\_%'; s LIKE t
  regexp_replace(line, 'a', 'x'); regexp_replace(line, '(a)(.)?', '<$2$1\\$\\\\>'); regexp_replace(line, '[^a-z]+', ''); regexp_replace(line, '^a*', '-'); regexp_replace(line, '\\s*', '')
  regexp_extract(line, '(\\w+)-(\\d+)', 2); regexp_extract(line, '(x)?a'); regexp_extract(line, 'a*', 0); regexp_extract_all(line, '(a)|b'); regexp_substr(line, '\\d+'); regexp_count(line, 'a')
  split(line, 'a'); split(line, '\\.'); split(line, '[-@.]+', - 1); split(s, ''); split(line, '@')[0]
  weekday(d); dayname(d); monthname(d); last_day(d); dayofyear(next_day(d, 'SUN')); unix_date(d); date_from_unix_date(n); make_date(2024, n, k); date_diff(d, ts); year(dateadd(d, 1))
  extract(YEAR FROM d); extract(DOW FROM d); extract(SECOND FROM ts); date_part('week', ts); datepart('doy', d); extract(HOUR FROM ntz); int(d - DATE '2000-01-01')
  unix_seconds(ts); unix_millis(ts); unix_micros(ts); timestamp_seconds(i); timestamp_millis(i); timestamp_micros(i); from_unixtime(i); from_unixtime(i, 'dd.MM.yy'); to_unix_timestamp(d)
  add_months(clock, n); months_between(clock, ts); months_between(d, clock, false); timestampadd(MONTH, n, clock); timestampadd(HOUR, n, clock); dateadd(WEEK, n, clock)
  timestampdiff(MONTH, clock, ts); timestampdiff(YEAR, ts, clock); timestampdiff(DAY, clock, ts); datediff(SECOND, clock, ts); timestampdiff(MONTH, clock, TIMESTAMP '2024-02-29 09:59:59')
  clock + INTERVAL 1 MONTH; clock - INTERVAL '1' YEAR; clock + INTERVAL 2 DAYS 3 HOURS; date(clock) + INTERVAL 1 DAY; date(clock) - INTERVAL 90 MINUTES; date(clock) + INTERVAL '1 month'
  clock - INTERVAL '1 02:03:04.5' DAY TO SECOND; clock + INTERVAL '1-2' YEAR TO MONTH; clock + n * INTERVAL 1 DAY; clock - ts > INTERVAL 1 DAY; date(clock) + INTERVAL 1 WEEK; clock + (- INTERVAL 1 HOUR)
  from_utc_timestamp(clock, 'America/New_York'); to_utc_timestamp(clock, 'America/New_York'); to_utc_timestamp(clock, 'Europe/London'); from_utc_timestamp(clock, '+05:30'); to_utc_timestamp(clock, 'Asia/Kolkata')
  from_utc_timestamp(clock + INTERVAL 7900 YEARS, 'America/New_York'); to_utc_timestamp(clock + INTERVAL 3000 YEARS, 'Europe/Berlin')
  date_format(clock, 'EEE, d MMM yyyy hh:mm a XXX'); date_format(clock, 'EEEE MMMM Q y h D Z xxx SSSSSSSSS'); to_timestamp(d); to_timestamp_ntz(d); to_timestamp_ltz(ntz); to_date(ts, 'yyyy')
  current_date() > d; curdate() > d; current_timestamp() > ts; now() > ts; localtimestamp() > ntz; unix_timestamp() > n
  to_date(written, 'dd/MM/yyyy'); to_date(written, 'd/M/yyyy'); to_date(written, 'yyyyMMdd'); to_date(written, 'dd-MMM-yy'); unix_timestamp(written); to_timestamp_ntz(written, 'yyyy-MM-dd HH:mm:ss')
  to_timestamp(written, 'yyyy-MM-dd HH:mm:ss.SSS'); to_timestamp(written, "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"); to_timestamp(written, 'MMMM d, yyyy h:mm a'); unix_timestamp(written, 'dd/MM/yyyy')
  #ints; #words; #pairs; #record; array(n, 1.5); array(s, t); array(array(n), NULL); struct(n, k + 1, s AS z); map(1, s, 2L, n); map_from_arrays(array(1, 2), array(n, k)); CAST(#ints AS ARRAY<STRING>)
  #ints[k]; get(#ints, k); element_at(#ints, k); try_element_at(#ints, k); size(#ints); cardinality(#pairs); array_size(#ints); array_contains(#ints, k); array_position(#ints, k); array_remove(#ints, k)
  array_append(#ints, k); array_prepend(#ints, k); array_distinct(#ints); array_compact(#ints); array_union(#ints, #more); array_intersect(#ints, #more); array_except(#ints, #more); arrays_overlap(#ints, #more)
  array_join(#words, '|'); array_join(#words, ', ', '?'); concat_ws('-', #words, 'x', #words); array_max(#ints); array_min(#words); array_sort(#words); sort_array(#ints); sort_array(#ints, false); reverse(#ints)
  slice(#ints, k, 2); slice(#ints, 2, k); sequence(n, k); sequence(n, 3, k); sequence(date(clock), date(clock) + 2); flatten(array(#ints, #more)); concat(#ints, #more); #ints = #more; #ints <=> #more; coalesce(#ints, #more)
  #pairs[k]; element_at(#pairs, k); try_element_at(#pairs, k); map_keys(#pairs); map_values(#pairs); map_entries(#pairs); map_from_entries(map_entries(#pairs)); map_from_entries(array(struct(1, n), if(n > 0, struct(2, n), NULL))); map_contains_key(#pairs, k); map_concat(#pairs, map(9, k || 'x')); #record.d.e; #record['a']; array(#record).a
  transform(#ints, e -> e * k); transform(#ints, (e, at) -> e + at); filter(#ints, e -> e > k); filter(#ints, (e, at) -> at > 0); exists(#ints, e -> e = k); forall(#ints, e -> e > k); transform(#ints, e -> filter(#more, o -> o > e))
  aggregate(#ints, 0, (sum, e) -> sum + coalesce(e, k)); reduce(#words, '', (path, e) -> concat_ws('/', path, e), path -> length(path)); map_filter(#pairs, (key, v) -> key > k); transform_keys(#pairs, (key, v) -> key + coalesce(k, 0)); transform_values(#pairs, (key, v) -> v || key)
  to_json(#record); to_json(#pairs); to_json(#words); to_json(struct(s, binary(s) AS b)); to_json(struct(line)); to_json(array(x)); to_json(struct(m, p)); to_json(struct(ts, d)); to_json(map('k', ntz))
  get_json_object(doc, '$'); get_json_object(doc, '$.a'); get_json_object(doc, '$.b'); get_json_object(doc, '$.c[1]'); get_json_object(doc, '$.d'); get_json_object(doc, "$['d'].e"); get_json_object(doc, '$[0]')
  hash(i, s); hash(p, y); hash(l); hash(f); hash(x); hash(m); hash(w); hash(h); hash(d, ts); hash(ntz); hash(binary(s)); hash(#ints, #record); hash(line, NULL)
  xxhash64(i, s); xxhash64(p, y); xxhash64(l); xxhash64(f); xxhash64(x); xxhash64(m); xxhash64(w); xxhash64(d, ts); xxhash64(encoded); xxhash64(#words, #record)
  sha(s); sha2(s, 224); sha2(s, 384); sha2(s, 512); crc32(s); hex(s); hex(i); hex(l); hex(unhex(encoded)); base64(encoded); base64(binary(s)); hex(encode(s, 'UTF-8')); decode(binary(s), 'utf-8')
`;

/** The same, but for some values we may raise an error that says that we cannot follow Spark. */
export const GUARDED = list`
  pmod(i, j); CAST(r AS DECIMAL(20,4)); CAST(r AS DECIMAL(38,18)); CAST(r AS DECIMAL(10,0)); CAST(f AS DECIMAL(12,3)); round(r, 6); round(r, 8)
  w + w; w * w; w * 1.5; w / 3; w / w; w + h; w % h; h / 7; - w; abs(w); - h
  upper(cased); lower(cased); ucase(line); lcase(line); string(d + 1); string(d - 1)
  line RLIKE '^a$'; line RLIKE '^.$|b$'; line RLIKE r'^[^@\s]+@[a-z]+\.[a-z]{2,3}$'; line RLIKE '^$'; line RLIKE r'a\s$'
  tinyint(numeral); bigint(numeral); double(numeral); float(numeral); boolean(numeral); CAST(numeral AS DECIMAL(5,2)); numeral > 5
  date(moment); to_date(moment); timestamp(moment); CAST(moment AS TIMESTAMP_NTZ); year(moment); hour(moment)
  TRY_CAST(numeral AS INT); TRY_CAST(numeral AS DOUBLE); TRY_CAST(numeral AS BOOLEAN); TRY_CAST(numeral AS DECIMAL(5,2)); TRY_CAST(moment AS DATE); try_to_timestamp(moment); to_timestamp(moment)
  try_to_timestamp(written, 'dd/MM/yyyy'); try_to_timestamp(written, 'yyyy-MM-dd HH:mm:ss'); string(r); string(f); pow(x, z); pow(n, k); initcap(line); initcap(s || ' aB c'); hex(unbase64(encoded)); timestamp(x); to_json(array(w)); ln(r); exp(r); log10(r)
  from_json(doc, 'a INT, b STRING, c ARRAY<INT>, d STRUCT<e: BOOLEAN>'); from_json(doc, 'array<bigint>'); from_json(doc, 'map<string, string>'); from_json(doc, 'struct<a: double, b: decimal(4,1)>')
  regexp_replace(line, '\\s+$', ''); line RLIKE '\\ba'; line RLIKE '(?i)^A'; add_months(d, n); d + INTERVAL 1 YEAR; ts - INTERVAL 1 SECOND
`;

export const FAILS = Symbol("fails");

/** Expressions without columns, and Spark's result as text. Most are where DuckDB's own result differs. */
export const KNOWN_RESULTS: readonly (readonly [string, string | null | typeof FAILS])[] = [
  [String.raw`'a\'b\n\u00e9\U0001F600\101\%\q' "c" r'\n'`, "a'b\né😀A\\%qc\\n"],
  [String.raw`'\uD83D\uDE00\0\Z\200'`, "😀\0\x1a200"],
  [`'it''s ""'`, `it's ""`],
  ["1 /* one */ + 2 -- three", "3"],
  ["- 2147483648 - 1", FAILS],
  ["-2147483649 - 1", "-2147483650"],
  ["9223372036854775808 + 1", "9223372036854775809"],
  ["127Y + 1Y", FAILS],
  ["1.50BD * .5", "0.750"],
  ["0.00 / 3", "0.000000"],
  ["1.0 / 3.00", "0.333333"],
  ["1 + 2 * 3 || 4", "74"],
  ["CAST(2.7 AS INT)", "2"],
  ["CAST(-2.7D AS INT)", "-2"],
  ["CAST('2.7' AS INT)", FAILS],
  ["CAST(1e0 / 0 AS INT)", FAILS],
  ["CAST(round(0.285D, 2) AS DECIMAL(3,2))", "0.29"],
  ["7 div -2", "-3"],
  ["pmod(-7, 3)", "2"],
  ["try_to_timestamp('2020-01-05', 'dd/MM/yyyy')", null],
  ["upper('a™')", "A™"],
  ["1 = 1 OR 1 / 0 > 1", "true"],
  ["concat('a', NULL)", null],
  ["coalesce(NULL, NULL) IS NULL", "true"],
  ["NULL = NULL", null],
  ["upper('straße')", "STRASSE"],
  ["substring('abc', 0, 2) || substring('abc', -5, 3)", "aba"],
  ["md5(X'A0B') = md5(x '0a0b')", "true"],
  ["dayofweek(DATE '2024-01-07')", "1"],
  ["DATE '2024-2-29' + 1", "2024-03-01"],
  ["TIMESTAMP '2024-01-01 00:30:00.120+01:00'", "2023-12-31 23:30:00.12"],
  ["TIMESTAMP_NTZ '1969-12-31T23:59:59'", "1969-12-31 23:59:59"],
  ["'a' RLIKE '^A|a$' AND 'a\\n' RLIKE '^a$'", "true"],
];
