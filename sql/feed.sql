-- A copy that follows a view's feed stays equal to its stored rows.
\i include/views.sql
\pset format unaligned
\pset tuples_only on
CREATE TABLE orders (id int, shop int, total numeric);
INSERT INTO orders SELECT i, i % 3, i FROM generate_series(1, 9) i;
SELECT format('CREATE MATERIALIZED VIEW %s WITH (livemv.maintenance = %s, livemv.keep_changes = ''1h'') AS %s', name, mode, query)
FROM (VALUES ('totals', 'immediate', 'SELECT shop, sum(total) FROM orders GROUP BY 1'),
             ('repeats', 'deferred', 'SELECT shop FROM orders'),
             ('by_hand', 'manual', 'SELECT shop, max(total) FROM orders GROUP BY 1')) v (name, mode, query) \gexec
CREATE TABLE counts (shop int PRIMARY KEY, gone int, n bigint CHECK (n > 0));
ALTER TABLE counts DROP gone;
SELECT livemv.maintain_table('counts', 'SELECT shop, count(*) FROM orders GROUP BY 1', keep_changes => '1h');

CREATE TABLE copies (view regclass, data text, weight bigint);
CREATE TABLE positions AS SELECT view, NULL::bigint AS position FROM livemv.status;
-- Follows every feed, and names the views whose copies then differ.
CREATE FUNCTION follow() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  p record;
  differs boolean;
  wrong text := '';
BEGIN
  FOR p IN TABLE positions LOOP
    PERFORM livemv.refresh(p.view);
    EXECUTE format('INSERT INTO copies SELECT $1, data::text, weight FROM livemv.feed(NULL::%s, $2)', p.view) USING p.view, p.position;
    UPDATE positions SET position = livemv.feed_position(view) WHERE view = p.view;
    EXECUTE format('SELECT EXISTS (SELECT FROM (SELECT data, weight FROM copies WHERE view = $1 UNION ALL SELECT v::text, -1 FROM %s v) u
                    GROUP BY data HAVING sum(weight) <> 0)', p.view) INTO differs USING p.view;
    IF differs THEN wrong := wrong || ' ' || p.view; END IF;
  END LOOP;
  RETURN 'differing:' || wrong;
END $$;
SELECT follow();

SELECT livemv.feed_position('totals') AS start \gset
UPDATE orders SET total = 100 WHERE id = 1;
BEGIN; DELETE FROM orders; SELECT method FROM livemv.refresh('totals'); ROLLBACK;
DELETE FROM orders WHERE shop = 2;
SELECT dense_rank() OVER (ORDER BY seq), weight, data FROM livemv.feed(NULL::totals, :start);
SELECT count(*) FROM livemv.feed(NULL::totals, livemv.feed_position('totals'));
SELECT follow();
INSERT INTO orders VALUES (10, 5, 1), (11, 5, 1);
REFRESH MATERIALIZED VIEW totals;
REFRESH MATERIALIZED VIEW by_hand;
VACUUM FULL totals;
SELECT follow();
SELECT livemv.redefine('totals', 'SELECT shop, sum(-total) FROM orders GROUP BY 1');
SELECT follow();
TRUNCATE orders;
SELECT follow();
INSERT INTO orders VALUES (1, 1, 1);
SELECT follow();

-- A position that cannot be followed is refused.
\set VERBOSITY sqlstate
SELECT livemv.feed(NULL::totals, :start + 1);
SELECT livemv.feed(NULL::totals, livemv.feed_position('totals') + 1);
SELECT livemv.feed_position('totals') AS totals, livemv.feed_position('counts') AS counts, livemv.feed_position('repeats') AS repeats \gset
SELECT livemv.redefine('totals', 'SELECT shop, sum(total), count(*) FROM orders GROUP BY 1');
SELECT livemv.feed(NULL::totals, :totals);
SELECT livemv.feed_position('totals') AS totals \gset
ALTER MATERIALIZED VIEW totals RENAME count TO n;
SELECT livemv.feed(NULL::totals, :totals);
ALTER TABLE counts ALTER n TYPE numeric;
SELECT livemv.feed(NULL::counts, :counts);
ALTER MATERIALIZED VIEW repeats RESET (livemv.keep_changes);
SELECT livemv.feed_position('repeats');
ALTER MATERIALIZED VIEW repeats SET (livemv.keep_changes = '1h');
SELECT livemv.feed(NULL::repeats, :repeats);
\set VERBOSITY default
REFRESH MATERIALIZED VIEW by_hand WITH NO DATA;
SELECT livemv.feed(NULL::by_hand, NULL);
SELECT livemv.feed(NULL::int, NULL);
SELECT weight, data FROM livemv.feed(NULL::totals);

-- It shows every column of every row.
CREATE ROLE regress_consumer;
GRANT SELECT (shop) ON totals TO regress_consumer;
GRANT SELECT ON counts, repeats TO regress_consumer;
ALTER TABLE counts ENABLE ROW LEVEL SECURITY;
SET ROLE regress_consumer;
SELECT livemv.feed(NULL::totals);
SELECT livemv.feed(NULL::counts);
SELECT weight, data FROM livemv.feed(NULL::repeats);
RESET ROLE;
DROP OWNED BY regress_consumer;
DROP ROLE regress_consumer;
