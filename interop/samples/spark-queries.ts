// Spark SQL queries over two small tables. The rows of one without ORDER BY at its end count in any order.
export const TABLES = {
  sales: {
    schema:
      "id INT, shop STRING, qty INT, price DECIMAL(8,2), weight DOUBLE, day DATE, paid BOOLEAN, tags ARRAY<STRING>, extra MAP<STRING, INT>, buyer STRUCT<name: STRING, age: INT>",
    rows: `(1, 'a', 2, 1.25, 0.5D, DATE '2024-01-07', true, array('x', 'y'), map('k', 1), named_struct('name', 'Al', 'age', 30)),
      (2, 'a', NULL, 10.00, -0.0D, DATE '2024-01-08', false, array(), map(), named_struct('name', 'Bo', 'age', NULL)),
      (3, 'b', 2147483647, NULL, 2.25D, NULL, NULL, NULL, NULL, NULL),
      (4, NULL, 2, 0.01, NULL, DATE '2024-01-08', true, array(NULL, 'x'), map('k', NULL, 'l', 2), named_struct('name', 'Al', 'age', 30)),
      (5, 'b', 7, 999999.99, 0.0D, DATE '2024-02-29', true, array('z'), map('m', 3), named_struct('name', NULL, 'age', 1)),
      (6, 'a', 0, -3.33, 8.0D, DATE '2024-01-10', false, array('x'), map('k', 9), NULL)`,
  },
  shops: {
    schema: "shop STRING, city STRING, size BIGINT, code STRING",
    rows: "('a', 'Oslo', 2, '01'), ('c', 'Rome', 7, '2'), (NULL, 'Bern', NULL, NULL), ('a', 'Oslo', 2, '01')",
  },
};

export const QUERIES = String.raw`
  SELECT * FROM sales ORDER BY qty, id
  SELECT id, qty FROM sales ORDER BY qty DESC, 1 DESC
  SELECT id FROM sales ORDER BY shop NULLS LAST, price DESC NULLS FIRST LIMIT 4 OFFSET 1
  SELECT shop, - id AS id FROM sales ORDER BY ALL
  SELECT - id AS id FROM sales s ORDER BY s.shop, id
  SELECT * EXCEPT (tags, extra), buyer.* FROM sales WHERE buyer.age > 0 OR shop = "b"
  SELECT id + 1 AS next, next * 2 AS twice, CAST(id AS STRING), (shop) FROM sales
  SELECT DISTINCT shop, paid FROM sales
  SELECT DISTINCT weight FROM sales WHERE id IN (2, 5)
  SELECT /*+ BROADCAST(sales) */ ID, Shop FROM sales WHERE qty <> 0 AND 14 div qty > 1
  SELECT count(*) a, count(qty) b, count(DISTINCT shop) c, count(shop, qty) d, count(DISTINCT shop, paid) e, count_if(paid) f, count(1) FILTER (WHERE id > 2) g FROM sales
  SELECT sum(qty) a, sum(price) b, sum(weight) c, avg(qty) d, avg(price) e, mean(weight) f, sum(DISTINCT qty) g, avg(CAST(price AS DECIMAL(20,2))) h FROM sales
  SELECT shop, min(price) a, max(day) b, min_by(id, price) c, max_by(qty, id) d, max(paid) e FROM sales GROUP BY shop
  SELECT shop, bool_and(paid) a, every(paid) b, bool_or(paid) c, any(paid) d, some(paid) e FROM sales GROUP BY 1
  SELECT shop, sort_array(collect_list(qty)) a, sort_array(collect_set(qty)) b, sort_array(array_agg(paid)) c FROM sales GROUP BY ALL
  SELECT id, first(qty) a, last(qty, true) b, any_value(shop) c, first_value(price) IGNORE NULLS d, last_value(day) e FROM sales GROUP BY id
  SELECT count(*) a, sum(qty) b, avg(price) c, collect_list(id) d, count_if(paid) e, max(shop) f FROM sales WHERE id < 0
  SELECT upper(shop) AS big, sum(qty) / count(*) AS each FROM sales GROUP BY big HAVING count(*) > 1 AND each > 0
  SELECT shop FROM sales GROUP BY shop ORDER BY max(id)
  SELECT weight FROM sales WHERE id = 2 UNION SELECT 1
  SELECT rank() OVER (PARTITION BY id + 1 ORDER BY qty + 1) AS place FROM sales
  SELECT id, rank() OVER (PARTITION BY id % 2 ORDER BY CASE WHEN qty > 0 THEN 14 div qty END) AS place FROM sales
  SELECT year(day) * 100 + month(day) AS period, count(*) AS n FROM sales GROUP BY year(day), month(day)
  SELECT weight, buyer, count(*) AS n FROM sales GROUP BY weight, buyer
  SELECT sum(code) AS a, avg(code) AS b FROM shops HAVING count(*) > 0
  SELECT sum(9223372036854775807L - id) AS total FROM sales
  SELECT id, row_number() OVER (PARTITION BY shop ORDER BY qty, id) a, rank() OVER w b, dense_rank() OVER w c, percent_rank() OVER w d, cume_dist() OVER w e FROM sales WINDOW w AS (ORDER BY qty DESC)
  SELECT id, ntile(4) OVER (ORDER BY id) a, lag(qty) OVER (ORDER BY id) b, lead(qty, 2, -1) OVER (ORDER BY id) c, lag(qty) IGNORE NULLS OVER (ORDER BY id) d, nth_value(qty, 2) OVER (ORDER BY id) e FROM sales
  SELECT id, sum(qty) OVER (ORDER BY day) a, avg(price) OVER (PARTITION BY shop) b, count(*) OVER () c, last(qty, true) OVER (ORDER BY id) d, first(shop) OVER (ORDER BY id DESC ROWS 1 PRECEDING) e FROM sales
  SELECT id, sum(id) OVER (ORDER BY qty RANGE BETWEEN 2 PRECEDING AND CURRENT ROW) a, count(*) OVER (ORDER BY day RANGE BETWEEN INTERVAL 1 DAY PRECEDING AND INTERVAL 2 DAYS FOLLOWING) b FROM sales
  SELECT id, collect_list(qty) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) a, max(price) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) b FROM sales
  SELECT shop, sum(qty) AS total, rank() OVER (ORDER BY sum(qty)) AS place, sum(sum(price)) OVER () AS everything FROM sales GROUP BY shop
  SELECT id FROM (SELECT *, row_number() OVER (PARTITION BY shop ORDER BY day DESC, id) AS rn FROM sales) WHERE rn = 1
  SELECT s.id, p.city FROM sales s JOIN shops p ON s.shop = p.shop AND s.qty <= p.size
  SELECT id, city FROM sales LEFT OUTER JOIN shops ON sales.shop <=> shops.shop
  SELECT id, city FROM sales s RIGHT JOIN shops p ON s.id = p.code
  SELECT * FROM (SELECT id, shop FROM sales) FULL JOIN shops USING (shop)
  SELECT shop, s.shop AS own, p.shop AS other FROM sales s LEFT JOIN shops p USING (shop)
  SELECT * FROM (SELECT id, shop FROM sales) NATURAL JOIN shops
  SELECT id FROM sales s LEFT SEMI JOIN shops p ON s.shop = p.shop
  SELECT id FROM sales s LEFT ANTI JOIN shops p ON s.shop = p.shop
  SELECT id, city FROM sales, shops WHERE id < 3 AND size > id
  SELECT a.id, b.id AS other, city FROM sales a CROSS JOIN shops JOIN sales b ON a.id + 1 = b.id AND size = b.qty
  SELECT id, n FROM sales s, LATERAL (SELECT count(*) AS n FROM shops WHERE shops.shop = s.shop)
  SELECT id FROM sales WHERE shop IN (SELECT shop FROM shops) OR qty NOT IN (SELECT size FROM shops)
  SELECT id FROM sales WHERE (shop, qty) IN (SELECT shop, size FROM shops)
  SELECT id FROM sales WHERE (shop, qty) NOT IN (SELECT shop, size FROM shops WHERE shop IS NOT NULL)
  SELECT id FROM sales WHERE id IN (SELECT code FROM shops)
  SELECT id FROM sales s WHERE NOT EXISTS (SELECT 1 FROM shops p WHERE p.shop = s.shop)
  SELECT id, (SELECT max(size) FROM shops p WHERE p.shop = s.shop) + 1 AS most, price / (SELECT sum(price) FROM sales) AS share FROM sales s
  SELECT (SELECT city FROM shops) AS city
  WITH big AS (SELECT * FROM sales WHERE qty > 1), named (a, b) AS (SELECT id, shop FROM big) SELECT x.a, y.b FROM named x JOIN named y ON x.a = y.a + 1
  WITH shops AS (SELECT city FROM shops) SELECT * FROM (WITH inside AS (SELECT * FROM shops) SELECT * FROM inside)
  SELECT qty, shop FROM sales UNION SELECT size, shop FROM shops ORDER BY qty, shop
  SELECT price FROM sales UNION ALL SELECT size FROM shops UNION ALL SELECT NULL
  SELECT id FROM sales UNION ALL SELECT code FROM shops
  SELECT shop FROM sales INTERSECT ALL SELECT shop FROM shops
  SELECT shop FROM sales EXCEPT ALL SELECT shop FROM shops
  SELECT shop FROM sales MINUS SELECT shop FROM shops INTERSECT SELECT 'a'
  (SELECT id FROM sales ORDER BY id DESC LIMIT 1) UNION ALL (SELECT 0)
  VALUES (1, 'a'), (2.5, NULL)
  SELECT * FROM VALUES (1, array(1)), (2, NULL) AS given(a, b)
  SELECT id * 2 AS twice FROM range(1, 9, 3)
  TABLE shops
  SELECT shop, collect_list(id) a, first(qty) b, last(price) c FROM (SELECT * FROM sales DISTRIBUTE BY shop SORT BY shop, id DESC) GROUP BY shop
  WITH sorted AS (SELECT id, price FROM sales CLUSTER BY price) SELECT collect_list(twice) AS ids FROM (SELECT id * 2 AS twice FROM sorted WHERE id > 1)
  SELECT id + 1 x0, ${Array.from({ length: 9 }, (_, at) => `if(x${at} > 3, x${at} - 1, x${at} * 2) x${at + 1}`).join(", ")}, x1 + rank() OVER (ORDER BY id) AS last FROM sales
  SELECT shop, count(*) AS n, n + 1 AS more, more * n AS most FROM sales GROUP BY shop
  SELECT - id >> 1 AS halved, - id >>> 28 AS top FROM sales
  SELECT map(id, 1, qty, 2) AS repeated FROM sales WHERE id = 2
  SELECT map_concat(extra, map('k', 0)) AS repeated FROM sales
  SELECT count(DISTINCT u) AS ids, max(a) < 1 AS low, min(b) >= 0 AS high FROM (SELECT uuid() u, rand() a, random() b FROM sales)
  SELECT id, tag FROM sales LATERAL VIEW explode(tags) t AS tag
  SELECT id, t.* FROM sales LATERAL VIEW OUTER posexplode(extra) t
  SELECT id, explode_outer(tags) FROM sales
  SELECT posexplode(tags) AS (at, tag), id FROM sales
  SELECT id, inline(array(buyer, buyer)) FROM sales
  SELECT * FROM explode(sequence(1, 3))
  SELECT id, tags[0] AS first FROM sales
  SELECT id, extra['k'] AS k, extra.l, buyer.name FROM sales WHERE size(tags) > 0 AND tags[0] = 'x'
  SELECT parse_json(to_json(buyer)) IS NULL AS absent FROM sales
  SELECT 1 / (id - 1) AS ratio FROM sales
  SELECT shop, qty FROM sales GROUP BY shop
  SELECT shop FROM sales JOIN shops ON true
`
  .trim()
  .split(/\s*\n\s*/);
