-- A change touches about the rows that it alters, although half of the events have one tenant.
\i include/views.sql
\pset format unaligned

CREATE TABLE tenants (id int PRIMARY KEY, name text, since int);
CREATE TABLE events (id int PRIMARY KEY, tenant int, at timestamptz NOT NULL, amount numeric, x float8);
INSERT INTO tenants SELECT i, 't' || i, i FROM generate_series(1, 1000) i;
INSERT INTO events
SELECT i, CASE WHEN i % 2 = 0 THEN 1 ELSE i / 2 % 50 + 2 END, timestamptz '2025-03-29 UTC' + i * interval '1 min', i, i / 4.0
FROM generate_series(1, 3000) i;
CREATE INDEX ON events (tenant, at);
CREATE INDEX ON events (at);
CREATE TABLE teams AS SELECT i AS id, CASE WHEN i % 30 > 0 THEN i - i % 30 + i % 30 / 3 END AS parent
FROM generate_series(0, 2999) i;
CREATE INDEX ON teams (id);
CREATE INDEX ON teams (parent);
ANALYZE tenants, events, teams;

CREATE FUNCTION touched() RETURNS numeric LANGUAGE sql AS $$
  SELECT sum(pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_tuples_inserted(oid)
             + pg_stat_get_xact_tuples_updated(oid) + pg_stat_get_xact_tuples_deleted(oid))
  FROM pg_class WHERE oid >= 16384 $$;

-- Makes the view, and reads it through each change and folds that. Then undoes it all.
CREATE FUNCTION try(definition text, changes text[], most int = 120) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
  change text;
  before numeric;
BEGIN
  result = live('v', definition, 'deferred');
  PERFORM livemv.refresh('v', 'swap');
  FOREACH change IN ARRAY changes LOOP
    EXECUTE change;
    SET LOCAL livemv.on_stale = compute;
    IF differing('v') > 0 THEN result = result || '; wrong before the fold of ' || change; END IF;
    SET LOCAL livemv.on_stale = serve;
    before = touched();
    PERFORM livemv.refresh('v', 'incremental');
    before = touched() - before;
    IF before > most THEN result = format('%s; %s rows for %s', result, before, change); END IF;
    IF differing('v') > 0 THEN result = result || '; wrong after ' || change; END IF;
  END LOOP;
  RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN RETURN result;
END $$;

SELECT ARRAY[$$INSERT INTO events VALUES (3002, 1, '2025-04-01 UTC', 5, 0.5)$$,
             $$UPDATE events SET amount = 7, x = 0.25 WHERE id = 3000$$,
             $$DELETE FROM events WHERE id IN (3000, 3002)$$] AS latest,
       ARRAY[$$INSERT INTO events VALUES (0, 55, '2025-03-30 01:30:30 UTC', 5, 0.5)$$,
             $$UPDATE events SET tenant = 1 WHERE id = 0$$,
             $$DELETE FROM events WHERE id IN (0, 1500)$$] AS anywhere \gset

-- Outer, semi and anti joins, and correlated subqueries.
SELECT name, try(definition, :'anywhere') FROM (VALUES
  ('counter', 'SELECT t.id, count(e.id) FROM tenants t LEFT JOIN events e ON tenant = t.id GROUP BY 1'),
  ('full', 'SELECT name, amount FROM tenants t FULL JOIN events ON tenant = t.id'),
  ('compared', 'SELECT name, amount FROM tenants t LEFT JOIN events e ON tenant = t.id AND e.id < since * 60'),
  ('chain', 'SELECT t.name, e.id, m.parent FROM tenants t LEFT JOIN events e ON tenant = t.id
             LEFT JOIN teams m ON m.id = e.id'),
  ('anti', 'SELECT name FROM tenants t LEFT JOIN events e ON tenant = t.id WHERE e.id IS NULL'),
  ('exists', 'SELECT name, EXISTS (SELECT FROM events WHERE tenant = t.id) FROM tenants t'),
  ('not in', 'SELECT name FROM tenants WHERE id NOT IN (SELECT tenant FROM events)'),
  ('count', 'SELECT name, (SELECT count(*) FROM events e WHERE tenant = t.id AND e.id > since) FROM tenants t'),
  ('lateral', 'SELECT name, s.* FROM tenants t, LATERAL (SELECT sum(amount), count(*) FROM events WHERE tenant = t.id) s')
) v (name, definition);

-- Buckets, floats, and aggregates over sorted rows.
SELECT name, try(definition, :'anywhere', 300) FROM (VALUES
  ('hours', $$SELECT date_trunc('hour', at), array_agg(id ORDER BY id) FROM events GROUP BY 1$$),
  ('local hours', $$SELECT date_trunc('hour', at AT TIME ZONE 'Europe/Berlin'), mode() WITHIN GROUP (ORDER BY id)
                    FROM events GROUP BY 1$$),
  ('epoch', 'SELECT floor(extract(epoch FROM at) / 600) * 600 AS t, array_agg(id ORDER BY id) FROM events GROUP BY 1'),
  ('division', 'SELECT id / 20 AS k, array_agg(amount ORDER BY id) FROM events GROUP BY 1'),
  ('floats', 'SELECT tenant, sum(x), avg(x), count(DISTINCT amount) FROM events GROUP BY 1'),
  ('sorted', 'SELECT k, array_agg(amount) FROM (SELECT id, amount, id / 20 AS k FROM events ORDER BY 3, at DESC) s
              GROUP BY 1')
) v (name, definition);

-- The first rows, and windows.
SELECT name, try(definition, :'latest') FROM (VALUES
  ('distinct on', 'SELECT DISTINCT ON (tenant) tenant, amount FROM events ORDER BY tenant, at DESC'),
  ('numbered', 'SELECT * FROM (SELECT id, row_number() OVER (PARTITION BY tenant ORDER BY at DESC) FROM events) s
                WHERE row_number <= 3'),
  ('listed', 'SELECT * FROM (SELECT id, rank() OVER (PARTITION BY tenant ORDER BY at DESC) FROM events) s
              WHERE rank IN (1, 3)'),
  ('with previous', 'SELECT * FROM (SELECT id, row_number() OVER w, lead(amount, 2) OVER w, lag(id) OVER w FROM events
                     WINDOW w AS (PARTITION BY tenant ORDER BY at DESC)) s WHERE row_number <= 2'),
  ('join to max', 'SELECT amount FROM events e WHERE at = (SELECT max(at) FROM events WHERE tenant = e.tenant)'),
  ('lateral limit', 'SELECT name, amount FROM tenants t LEFT JOIN LATERAL
                     (SELECT amount FROM events WHERE tenant = t.id ORDER BY at DESC LIMIT 2) e ON true'),
  ('long limit', 'SELECT id, amount FROM events ORDER BY at DESC LIMIT 1000'),
  ('no cut', 'SELECT id, amount FROM events ORDER BY amount LIMIT 100000'),
  ('running', 'SELECT id, sum(amount) OVER (PARTITION BY tenant ORDER BY at) FROM events'),
  ('two orders', 'SELECT id, rank() OVER (ORDER BY at), lag(x) OVER (PARTITION BY tenant ORDER BY id) FROM events'),
  ('range', $$SELECT id, avg(amount) OVER (ORDER BY at RANGE '5 min' PRECEDING) FROM events$$),
  ('of partition', 'SELECT id, at - min(at) OVER (PARTITION BY tenant) AS age FROM events'),
  ('read twice', 'WITH n AS (SELECT tenant, amount, row_number() OVER (PARTITION BY tenant ORDER BY at) FROM events)
                  SELECT a.amount - b.amount AS rise FROM n a
                  JOIN n b ON b.tenant = a.tenant AND b.row_number = a.row_number')
) v (name, definition);
SELECT try('SELECT * FROM (SELECT id, row_number() OVER (w ORDER BY at DESC), count(*) OVER w, sum(amount) OVER w
            FROM events WINDOW w AS (PARTITION BY tenant)) s WHERE row_number = 1', :'latest', 200);
SELECT try('SELECT count(DISTINCT n), sum(n) FROM (SELECT row_number() OVER () AS n, id FROM events) s', :'anywhere');

-- Recursion. Giving 67 the parent 81 makes a cycle that no root reaches, on which the rounds of a
-- UNION ALL would never end.
SELECT name, try(definition, ARRAY['INSERT INTO teams VALUES (5000, 7)', 'DELETE FROM teams WHERE id = 38',
                                   'UPDATE teams SET parent = 81 WHERE id = 67'], 300) FROM (VALUES
  ('closure', 'WITH RECURSIVE r (a, b) AS (SELECT id, id FROM teams UNION
               SELECT a, id FROM r JOIN teams ON parent = b) TABLE r')
) v (name, definition);
SELECT try('WITH RECURSIVE r AS (SELECT id, 0 AS depth FROM teams WHERE parent IS NULL UNION ALL
            SELECT t.id, depth + 1 FROM r JOIN teams t ON parent = r.id) TABLE r',
           ARRAY['INSERT INTO teams VALUES (5000, 7)', 'UPDATE teams SET parent = 31 WHERE id = 2']);
SELECT try('WITH RECURSIVE r AS (SELECT id, 0 AS depth FROM teams WHERE parent IS NULL UNION ALL
            SELECT t.id, depth + 1 FROM r JOIN teams t ON parent = r.id) TABLE r',
           ARRAY['UPDATE teams SET parent = 81 WHERE id = 67'], 1000000);

-- A closure whose change outgrows work_mem is still folded. Its links have cycles, and two ways round.
CREATE TABLE links AS SELECT i AS a, i - i % 40 + (i + s) % 40 AS b FROM generate_series(0, 3999) i, generate_series(1, 2) s;
CREATE INDEX ON links (a);
ANALYZE links;
SELECT live('closure', 'WITH RECURSIVE r AS (TABLE links UNION SELECT r.a, l.b FROM r JOIN links l ON l.a = r.b) TABLE r');
SELECT wrong, behind FROM audit();
SET work_mem = '64kB';
DELETE FROM links WHERE a = 3 OR b = 45 OR a IN (80, 81);
INSERT INTO links VALUES (79, 3), (3, 4);
RESET work_mem;
SELECT * FROM audit();
DROP TABLE links CASCADE;

-- A parent that comes or goes with its children is never seen with none.
CREATE TABLE bills (id int PRIMARY KEY, total int);
CREATE TABLE guests (bill int);
SELECT live('shares', 'SELECT id, total / (SELECT count(*) FROM guests WHERE bill = id) AS share FROM bills'),
       live('dear_bills', 'SELECT id FROM bills WHERE total / (SELECT count(*) FROM guests WHERE bill = id) > 3');
SELECT wrong, behind FROM audit();
WITH b AS (INSERT INTO bills VALUES (1, 12), (2, 6)) INSERT INTO guests VALUES (1), (1), (2), (2);
WITH b AS (DELETE FROM bills WHERE id = 2) DELETE FROM guests WHERE bill = 2;
SELECT * FROM audit();
DROP TABLE bills, guests CASCADE;

-- Twelve leaves change at once. A term for each set of them would be 4,095 joins.
SELECT try(format('SELECT t0.id, t11.parent FROM teams t0 %s',
                  string_agg(format('%s JOIN teams t%s ON t%2$s.id = t%s.id', (ARRAY['', 'LEFT'])[i / 8 + 1], i, i - 1), ' ')),
           ARRAY['INSERT INTO teams VALUES (5000, 7)', 'DELETE FROM teams WHERE id = 38'], 3000)
FROM generate_series(1, 11) i;

-- A stage fails on a row that the definition never reads, and the view is rebuilt all the same.
CREATE TABLE parent (k int);
CREATE TABLE child () INHERITS (parent);
INSERT INTO parent VALUES (0);
SELECT live('unread', 'SELECT k FROM (SELECT k, sum(1 / k) FROM parent GROUP BY k) s');
TRUNCATE child;
SELECT wrong, behind FROM audit();

-- Means and variances of floats roll up.
SELECT live('moments', 'SELECT tenant, id % 2 AS odd, count(x), avg(x), stddev(x) FROM events GROUP BY 1, 2');
CREATE VIEW overall AS SELECT avg(x)::real, var_pop(x)::real, stddev_samp(x)::real FROM events;
TABLE overall;
SET livemv.rewrite = force;
TABLE overall;
SELECT view FROM livemv.explain_rewrite('TABLE overall') WHERE used;
SELECT livemv.float_sum('\x01');

-- A cast that changes the order is no bucket, and a frame may end before its own row.
SET livemv.rewrite = off;
CREATE TABLE odd (id int, o oid, at timestamp);
INSERT INTO odd VALUES (1, 1, '2021-01-01'), (2, 2, '2021-01-31');
SELECT live('relabelled', 'SELECT o::int / 10 AS k, min(id) FROM odd GROUP BY 1'),
       live('short_month', $$SELECT id, count(*) OVER (ORDER BY at RANGE BETWEEN UNBOUNDED PRECEDING
                                                       AND '1 month -29 days' FOLLOWING) FROM odd$$),
       live('any_numbers', 'SELECT row_number() OVER (), id FROM odd');
INSERT INTO odd VALUES (3, 3, '2020-01-01');
DELETE FROM odd WHERE id = 1;
TABLE relabelled;
SELECT * FROM short_month ORDER BY id;
SELECT *, livemv.verify('any_numbers') FROM any_numbers ORDER BY id;
DROP MATERIALIZED VIEW any_numbers;

-- Subqueries that a join would run on rows which the definition keeps from them.
CREATE TABLE few (id int PRIMARY KEY, k int);
INSERT INTO few VALUES (1, 1), (2, 1), (3, 0);
SELECT live('framed', 'SELECT l.* FROM few a, LATERAL (SELECT sum(id) OVER (ORDER BY id ROWS a.id - 1 PRECEDING)
                                                       FROM few b WHERE b.k = a.k) l');
SELECT live('endless', 'WITH RECURSIVE t (n) AS (SELECT id FROM few UNION ALL SELECT n + 1 FROM t)
                        SELECT EXISTS (SELECT FROM t WHERE n > 10)');
SELECT live('filtered', 'SELECT count(DISTINCT 10 / k) FILTER (WHERE k <> 0) FROM few');
SELECT live('guarded', 'SELECT id, CASE WHEN k <> 0 THEN (SELECT count(*) FROM few b WHERE b.id = 2 / a.k) END FROM few a');
SELECT live('records', 'SELECT id, (SELECT array_agg(ROW(b.id, b.k) ORDER BY b.id) FROM few b WHERE b.k = a.k)::text FROM few a');
SELECT live('ranked', 'SELECT a.id, (SELECT count(*) FROM few o WHERE o.id > a.id) FROM few a JOIN odd USING (id)');
SELECT live('doubled', 'WITH c0 AS (TABLE few), ' || string_agg(format(
         'c%s AS (SELECT x.id, y.k FROM c%s x JOIN c%2$s y ON y.id = x.k)', i, i - 1), ', ' ORDER BY i) || ' TABLE c12')
FROM generate_series(1, 12) i;
INSERT INTO few VALUES (4, 2), (5, 0);
UPDATE few SET k = 3 WHERE id = 2;
SELECT wrong, behind FROM audit();

-- A window that stops at the tenth entry of an index costs less than a scan of its view.
SELECT live('places', 'SELECT id, rank() OVER (ORDER BY at) AS place FROM events');
SET livemv.rewrite = on;
SELECT count(*) FROM livemv.explain_rewrite(
  'SELECT * FROM (SELECT id, rank() OVER (ORDER BY at) AS place FROM events) s WHERE place <= 10') WHERE used;

-- Many groups of one hour lose their greatest value. Each reads that hour of one partition.
CREATE TABLE readings (at timestamptz, device int, value int) PARTITION BY RANGE (at);
CREATE INDEX ON readings (at);
CREATE TABLE undated PARTITION OF readings DEFAULT;
DO $$ BEGIN FOR d IN 0..19 LOOP
  EXECUTE format('CREATE TABLE day_%s PARTITION OF readings FOR VALUES FROM (%L) TO (%L)',
                 d, date '2025-01-01' + d, date '2025-01-02' + d);
END LOOP; END $$;
INSERT INTO readings SELECT timestamptz '2025-01-01' + s * interval '30 min', device, s
FROM generate_series(0, 959) s, generate_series(1, 100) device;
ANALYZE readings;
SELECT try($$SELECT date_trunc('hour', at, 'UTC'), device, max(value) FROM readings GROUP BY 1, 2$$,
           ARRAY['DELETE FROM readings WHERE value = 101',
                 $$INSERT INTO readings VALUES ('2025-01-02', 1, 5000), (NULL, 1, 1), ('2025-01-02', 2, 5000),
                                               ('2025-01-03', 2, 5001), ('infinity', 3, 1), (NULL, 1, 2)$$], 40000);

-- A CASE with several arms beside a join or a subquery. A later arm guards its subquery.
SELECT try($$SELECT t.id, CASE WHEN since > 2 THEN 1 WHEN since < 2 THEN 2 END, parent
             FROM tenants t LEFT JOIN teams USING (id)$$, ARRAY['UPDATE tenants SET since = 1 WHERE id = 5']),
       try($$SELECT id, CASE WHEN since = 0 THEN 0
                             WHEN EXISTS (SELECT FROM teams WHERE id = 7 / since) THEN 1 END
             FROM tenants$$, ARRAY['UPDATE tenants SET since = 0 WHERE id = 5']);
