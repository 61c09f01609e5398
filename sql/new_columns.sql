-- Both forms of redefine drop, move and retype columns under a view's dependents.
\i include/views.sql
\pset format unaligned
\pset tuples_only on
SET client_min_messages = notice;
CREATE TABLE orders (id int PRIMARY KEY, shop int, total numeric, note text);
INSERT INTO orders SELECT i, i % 3, i, (SELECT string_agg(md5(i || '.' || j), '') FROM generate_series(1, 200) j) FROM generate_series(1, 9) i;
CREATE TABLE shops AS SELECT i AS shop, 'shop ' || i AS name FROM generate_series(0, 3) i;
SELECT live('mv', 'SELECT shop, count(*) AS n, min(id) AS low, sum(total) AS total FROM orders GROUP BY 1');
CREATE UNIQUE INDEX by_shop ON mv (shop) WHERE total > 0;
CREATE INDEX by_n ON mv (n);
COMMENT ON INDEX by_shop IS 'one each';
COMMENT ON COLUMN mv.total IS 'money';
CREATE ROLE regress_columns;
GRANT SELECT (total) ON mv TO regress_columns;
SELECT live('above', 'SELECT sum(total) FROM mv');
CREATE VIEW joined AS
  SELECT shop, j.name, j.money, (SELECT count(*) FROM mv m WHERE m.total > j.money) AS better
  FROM (shops FULL JOIN mv AS m (shop, a, b, money) USING (shop) JOIN (VALUES (1)) v (one) ON true) j;
CREATE VIEW theirs AS SELECT max(total) FROM mv;
ALTER VIEW theirs OWNER TO regress_columns;
-- The dependents' rows, by their rules and by their printed definitions, and what else they have.
CREATE FUNCTION dependents() RETURNS SETOF text LANGUAGE sql AS $$
  SELECT string_agg(j::text, ' ' ORDER BY shop) FROM joined j UNION ALL
  SELECT concat_ws(' ', (TABLE above), (TABLE theirs), differing('joined'), differing('mv')) UNION ALL
  SELECT string_agg(concat_ws(':', attname, atttypid::regtype, col_description(attrelid, attnum), cardinality(attacl)), ' ' ORDER BY attnum)
  FROM pg_attribute WHERE attrelid = 'mv'::regclass AND attnum > 0 UNION ALL
  SELECT concat_ws(' ', indexdef, obj_description(indexname::regclass)) FROM pg_indexes WHERE tablename = 'mv' AND indexname !~ '^livemv'
$$;
SELECT dependents();

SELECT livemv.redefine('mv', 'SELECT shop, count(*) AS n FROM orders GROUP BY 1');
SELECT livemv.redefine('mv', 'SELECT shop, sum(total)::float8 AS total FROM orders GROUP BY 1');
\echo :SQLSTATE
\set shorter '''SELECT sum(total) AS total, min(id)::text AS low, shop FROM orders GROUP BY shop'''
CREATE VIEW whole AS SELECT to_json(mv) FROM mv;
SELECT livemv.redefine('mv', :shorter);
DROP VIEW whole;
CREATE FUNCTION best() RETURNS numeric RETURN (SELECT max(total) FROM mv);
SELECT livemv.redefine('mv', :shorter);
DROP FUNCTION best;
CREATE TABLE defaults (value json DEFAULT to_json(ROW(0, 0, 0, 0)::mv));
SELECT livemv.redefine('mv', :shorter);
DROP TABLE defaults;

SELECT livemv.redefine('mv', :shorter);
SELECT dependents();
INSERT INTO orders VALUES (10, 1, 100);
SELECT wrong, behind FROM audit();

SELECT livemv.enable('mv', 'deferred', keep_changes => '1h');
SELECT livemv.feed_position('mv') AS position \gset
INSERT INTO orders VALUES (11, 3, 1000);
CALL livemv.redefine_concurrently('mv', 'SELECT max(note) AS note, shop, sum(total) AS total FROM orders GROUP BY shop');
SELECT maintenance, rewrite, fresh, keep_changes FROM livemv.status WHERE view = 'mv'::regclass;
SELECT method FROM livemv.refresh('above');
SELECT dependents();
DELETE FROM orders WHERE id > 8;
SELECT method FROM livemv.refresh('mv');
SELECT wrong, behind FROM audit();
\set VERBOSITY sqlstate
SELECT livemv.feed(NULL::mv, :position);
\set VERBOSITY default
VACUUM FULL mv;
SELECT sum(length(note)) FROM mv;

-- A call that fails leaves the view as it was, and nothing else.
SELECT count(*) AS relations FROM pg_class \gset
CALL livemv.redefine_concurrently('mv', 'SELECT shop, 1 / (total - 3) AS total FROM orders');
\set VERBOSITY sqlstate
CALL livemv.redefine_concurrently('mv', 'SELECT shop, total FROM orders');
\set VERBOSITY default
CALL livemv.redefine_concurrently('mv', 'SELECT shop, total, now() FROM orders');
BEGIN;
CALL livemv.redefine_concurrently('mv', :shorter);
ROLLBACK;
SELECT count(*) - :relations, differing('mv') FROM pg_class;

-- A plain view has nothing to catch up with.
SELECT livemv.disable('mv');
CALL livemv.redefine_concurrently('mv', :shorter);
SELECT dependents();
SELECT wrong, behind FROM audit();
DROP OWNED BY regress_columns;
DROP ROLE regress_columns;
