-- A function that returns a set multiplies rows wherever it stands, as it does in the server.
\i include/views.sql
CREATE TABLE t (id int PRIMARY KEY, a text, n int, list int[]);
INSERT INTO t VALUES (1, 'x', 1, '{9, 8, 7}'), (2, 'x', 2, '{}'), (3, 'y', 0, '{5, 6, 4}');
SELECT name, live(name, definition) FROM (VALUES
  ('sorted', 'SELECT id FROM t ORDER BY unnest(list)'),
  ('in_step', 'SELECT id, generate_series(1, n) FROM t ORDER BY unnest(list)'),
  ('in_from', 'SELECT a, count(*) FROM (SELECT a FROM t ORDER BY unnest(list)) s GROUP BY a'),
  ('in_exists', 'SELECT id FROM t WHERE id IN (SELECT n FROM t ORDER BY unnest(list))'),
  ('in_arm', '(SELECT n FROM t ORDER BY unnest(list)) EXCEPT ALL SELECT n FROM t'),
  ('joined', 'SELECT t.id, u.a FROM t LEFT JOIN t u ON u.id = t.n ORDER BY unnest(t.list)'),
  ('over_groups', 'SELECT a, count(*) FROM t GROUP BY a ORDER BY generate_series(1, count(*))'),
  ('grouped', 'SELECT count(*), count(DISTINCT a) AS d FROM t GROUP BY unnest(list) % 2'),
  ('cubed', 'SELECT a, generate_series(1, 2) AS g, count(*) FROM t GROUP BY CUBE (a, g)'),
  ('two_sets', $$SELECT unnest(list) AS u, generate_series(1, n) AS g, sum(id), grouping(a)
                 FROM t GROUP BY GROUPING SETS (u, g, a, ()) HAVING count(*) > 0$$),
  ('windowed', 'SELECT id, count(*) OVER (PARTITION BY a) FROM t ORDER BY unnest(list)'),
  ('by_window', $$SELECT generate_series(1, 2), count(*) OVER (PARTITION BY a ORDER BY unnest(list))
                  FROM t$$),
  ('unread_window', $$SELECT t.id, q.c FROM t JOIN (
                        SELECT count(*) AS c, count(*) OVER (PARTITION BY generate_series(1, 2)) AS w,
                               unnest(ARRAY[7, 8, 9]) FROM t) q ON t.id < q.c$$),
  ('no_window', 'SELECT id FROM t WINDOW w AS (PARTITION BY unnest(list))'),
  ('different', 'SELECT DISTINCT a, unnest(list) % 2 FROM t'),
  ('first_of', 'SELECT DISTINCT ON (a) a, unnest(list) FROM t ORDER BY a, id'),
  ('first_by', 'SELECT DISTINCT ON (unnest(list) % 2) id FROM t ORDER BY unnest(list) % 2, id'),
  ('first_two', 'SELECT id, unnest(list) FROM t ORDER BY id DESC LIMIT 2'),
  ('least_two', 'SELECT id FROM t ORDER BY unnest(list) LIMIT 2')) views (name, definition);
SELECT wrong, behind FROM audit();
INSERT INTO t VALUES (4, 'y', 3, '{3, 1, 2}'), (5, NULL, NULL, NULL);
SELECT wrong, behind FROM audit();
UPDATE t SET list = '{1, 30}' WHERE id = 2;
DELETE FROM t WHERE id IN (1, 5);
SELECT wrong, behind FROM audit();

-- A query is answered from a view only where the functions act at the same step in both.
CREATE TABLE s AS TABLE t;
SELECT count(live(name, definition)) FROM (VALUES
  ('all_values', 'SELECT id, unnest(list) AS u FROM s'),
  ('crossed', $$SELECT n, unnest(list) AS u, generate_series(1, 2) AS g,
                       count(*) OVER (PARTITION BY unnest(list)) FROM s$$)) views (name, definition);
UPDATE s SET list = '{2, 3, 1}' WHERE id = 4;
SET livemv.rewrite = force;
SELECT id, unnest(list) FROM s ORDER BY id DESC LIMIT 2;
SELECT count(*) FROM (SELECT n, unnest(list), generate_series(1, 2) FROM s) q;
SELECT count(*) FROM (SELECT id FROM s ORDER BY unnest(list)) q;
SELECT count(*) FROM (SELECT id, u FROM (SELECT id, unnest(list) AS u FROM s) q
                      WINDOW w AS (ORDER BY generate_series(1, 2))) q;
