// Jobs as Spark's users write them. A step that starts with FAILS must fail in both engines.
interface Job {
  readonly name: string;
  readonly formats?: readonly ("iceberg" | "delta")[];
  readonly steps: readonly string[];
}

/** Semicolons at the ends of lines part the steps. */
function job(name: string, ...formats: ("iceberg" | "delta")[]) {
  return (text: TemplateStringsArray): Job => ({
    name,
    formats: formats.length > 0 ? formats : undefined,
    steps: String.raw(text)
      .replaceAll("\\`", "`")
      .trim()
      .split(/;\s*\n\s*/),
  });
}

export const JOBS: readonly Job[] = [
  job("the expressions on which DuckDB differs")`
    CREATE TABLE target (id INT, name STRING, d DATE, ts TIMESTAMP, tags ARRAY<STRING>, amount INT) USING <format>;
    INSERT INTO target SELECT id, elt, DATE '2024-01-05' + id, TIMESTAMP '2024-01-05 01:02:03.5', array('p', 'q'), NULL
      FROM VALUES (0, 'a_a'), (1, 'b_'), (2, 'c_'), (3, 'a_b_a'), (4, 'plain'), (5, "it's_") AS given(id, elt);
    DELETE FROM target WHERE dayofweek(d) IN (1, 7) OR name NOT LIKE '%\_%';
    UPDATE target SET amount = CAST(19.99 AS INT) + 2.9, name = regexp_replace(name, '(a)', '<$1>') || tags[0] || md5(CAST(ts AS STRING));
    UPDATE target AS t SET t.name = concat(name, NULL) WHERE \`id\` = 5;
    FAILS UPDATE target SET amount = amount / (id - 3);
    FAILS UPDATE target SET amount = 3000000000`,

  job("overwrites of partitions")`
    CREATE TABLE target USING <format> PARTITIONED BY (region, day) AS
      SELECT * FROM VALUES (1, 'eu', DATE '2024-01-01'), (2, 'eu', DATE '2024-01-02'), (3, 'us', DATE '2024-01-01'), (4, NULL, NULL) AS given(id, region, day);
    INSERT INTO TABLE target PARTITION (region = 'uk', day) SELECT 5, DATE '2024-01-01';
    INSERT OVERWRITE target PARTITION (region = 'uk', day = '2024-01-01') VALUES (6);
    set spark.sql.sources.partitionOverwriteMode = DYNAMIC;
    INSERT OVERWRITE TABLE target PARTITION (region, day) VALUES (7, 'eu', DATE '2024-01-02'), (8, NULL, NULL);
    INSERT OVERWRITE target SELECT * FROM target WHERE id < 0;
    INSERT OVERWRITE target PARTITION (region = 'eu', day) SELECT id + 10, day FROM target WHERE id = 3;
    INSERT OVERWRITE target PARTITION (region = 'us', day = DATE '2024-1-1') SELECT 1 WHERE false;
    INSERT OVERWRITE target PARTITION (region = 'uk', day = '2024-01-01') SELECT 66;
    SET spark.sql.sources.partitionOverwriteMode=static;
    INSERT OVERWRITE target PARTITION (region = 'eu', day) VALUES (9, DATE '2024-03-03');
    INSERT INTO target REPLACE WHERE region = 'us' SELECT 10, 'us', DATE '2024-04-04';
    FAILS INSERT OVERWRITE target PARTITION (id = 1) VALUES ('eu', DATE '2024-01-01');
    INSERT OVERWRITE target SELECT * FROM target WHERE id > 8`,

  job("overwrites of hidden partitions, and their evolution", "iceberg")`
    CREATE TABLE target (id BIGINT NOT NULL, level STRING, ts TIMESTAMP) USING iceberg PARTITIONED BY (hours(ts), bucket(2, id));
    INSERT INTO target SELECT id, 'info', timestamp_seconds(id * 1000 - 5000) FROM range(12);
    SET spark.sql.sources.partitionOverwriteMode = dynamic;
    INSERT OVERWRITE target SELECT id, 'warn', first(ts) FROM target WHERE id IN (3, 7) GROUP BY id;
    ALTER TABLE target ADD PARTITION FIELD level;
    ALTER TABLE target DROP PARTITION FIELD bucket(2, id);
    ALTER TABLE target REPLACE PARTITION FIELD ts_hour WITH days(ts) AS day;
    ALTER TABLE target ADD PARTITION FIELD truncate(2, level) AS start;
    ALTER TABLE target DROP PARTITION FIELD start;
    ALTER TABLE target WRITE ORDERED BY level DESC NULLS FIRST, id;
    INSERT INTO target VALUES (20, NULL, NULL);
    UPDATE target SET level = upper(level) WHERE ts >= '1970-01-01 00:00:00';
    TRUNCATE TABLE target`,

  job("assignments")`
    CREATE TABLE target (id INT, text VARCHAR(30), price DECIMAL(5,1), at TIMESTAMP, point STRUCT<x: INT, y: STRING>, list ARRAY<BIGINT>) USING <format>;
    INSERT INTO target VALUES (1.9, 1e7, 0.25, DATE '2024-01-01', struct(1.5, true), array(1.5));
    INSERT INTO target (at, id, text) VALUES (TIMESTAMP_NTZ '2024-01-01 01:00:00', 2, TIMESTAMP '2024-01-01 00:00:00.10');
    INSERT INTO target (id, point) SELECT 3, named_struct('y', 1, 'x', 2);
    INSERT INTO target (id, point, text) VALUES (4, struct(1, 2), DEFAULT);
    UPDATE target SET point.x = 7.7, text = price WHERE id = 1;
    UPDATE target SET point = named_struct('y', 2.50, 'x', 3) WHERE id = 2;
    MERGE INTO target t USING (SELECT 2.5D AS id, 1.0F AS text, 9.96D AS price, DATE '2020-02-02' AS at, named_struct('x', 2.7, 'y', 'b') AS point, array(2.9D) AS list) s
      ON t.id = s.id WHEN NOT MATCHED THEN INSERT *;
    FAILS UPDATE target SET price = 99999`,

  job("a history of changes, kept by MERGE")`
    create or replace temporary view people as
      select * from values (1, 'Ada', timestamp '2024-01-01 00:00:00'), (2, 'Bo', timestamp '2024-01-01 00:00:00.5') as given(id, name, seen);
    create or replace table target using <format> comment 'who\'s who' as
      select *, md5(coalesce(cast(id as string), '') || '|' || cast(seen as string)) as version, coalesce(nullif(seen, seen), null) as ended from people;
    create or replace temporary view people as
      select * from values (1, 'Ada L.', timestamp '2024-02-01 00:00:00'), (3, 'Cy', timestamp '2024-02-01 00:00:00') as given(id, name, seen);
    create or replace temp view staged as
      with live as (select * from target where ended is null),
        fresh as (select p.* from people p left outer join live on p.id = live.id where live.id is null or live.seen < p.seen)
      select 'insert' as step, *, md5(id || '|' || seen) as version, null as ended from fresh
      union all select 'close', fresh.*, live.version, fresh.seen from fresh join live using (id);
    merge into target as DEST using staged as SRC on SRC.version = DEST.version
      when matched and DEST.ended is null and SRC.step in ('close') then update set ended = SRC.ended
      when not matched and SRC.step = 'insert' then insert *;
    alter table target add columns (\`note\` string);
    merge into target t using people s on FALSE when matched then update set name = s.name when not matched then insert (id) values (s.id + 10);
    DELETE FROM target AS t WHERE id > 11 AND name IS NULL;
    create or replace table target using <format> partitioned by (name) as select name, count(*) as id from target group by name;
    drop view if exists staged`,

  job("a view keeps its columns", "delta")`
    CREATE TABLE target USING delta AS SELECT 1 AS a, 2 AS b;
    CREATE OR REPLACE TEMP VIEW whole AS SELECT * FROM target;
    FAILS CREATE OR REPLACE TEMP VIEW whole AS SELECT * FROM whole;
    ALTER TABLE target ADD COLUMN id INT;
    INSERT INTO target SELECT 5, * FROM whole`,

  job("subqueries in conditions", "iceberg")`
    CREATE TABLE target USING iceberg AS SELECT id, id % 3 AS kind FROM range(9);
    CREATE OR REPLACE TEMP VIEW returned (oid) AS VALUES (1), (4), (NULL);
    DELETE FROM target WHERE id < (SELECT min(oid) FROM returned);
    UPDATE target AS t1 SET kind = -1 WHERE EXISTS (SELECT oid FROM returned WHERE t1.id = oid);
    DELETE FROM target WHERE id NOT IN (SELECT oid FROM returned);
    DELETE FROM target WHERE id IN (SELECT oid + 1 FROM returned)`,

  job("Delta's own statements", "delta")`
    CREATE TABLE target (id INT, day DATE) USING delta;
    INSERT INTO target VALUES ('1', '2024-01-01'), ('2', '2024-02-01');
    FAILS INSERT INTO target REPLACE WHERE day < '2024-02-01' VALUES (3, DATE '2024-03-01');
    MERGE WITH SCHEMA EVOLUTION INTO target t USING (SELECT 1 AS id, 'x' AS extra) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *;
    OPTIMIZE target ZORDER BY (id);
    DELETE FROM target WHERE id = 2;
    RESTORE TABLE target TO VERSION AS OF 2;
    VACUUM target RETAIN 200 HOURS`,
];
