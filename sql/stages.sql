-- Each construct gets the strategy that it should, and a small change recomputes none of them.
\i include/views.sql
CREATE TABLE owner (id int PRIMARY KEY, town text, boss int);
CREATE TABLE pet (id int PRIMARY KEY, owner int, kind text, kg numeric, tags text[]);
CREATE INDEX ON pet (owner);
INSERT INTO owner SELECT i, 'town ' || i % 4, nullif(i / 3, 0) FROM generate_series(1, 12) i;
INSERT INTO pet
SELECT i, nullif(i % 15, 0), (ARRAY['cat', 'dog', NULL])[1 + i % 3], i % 7 + 0.5, ARRAY['a', 't' || i % 2]
FROM generate_series(1, 30) i;

SELECT name, live(name, definition) FROM (VALUES
  ('filter', $$SELECT id, upper(kind) FROM pet WHERE kg > 2$$),
  ('joined', $$SELECT p.id, o.town FROM pet p JOIN owner o ON o.id = p.owner$$),
  ('self', $$SELECT a.town, b.town AS up FROM owner a JOIN owner b ON b.id = a.boss$$),
  ('unnested', $$SELECT id, tag FROM pet LEFT JOIN LATERAL unnest(tags) tag ON true$$),
  ('both_', $$SELECT id, kind FROM pet UNION ALL SELECT id::bigint, town FROM owner$$),
  ('tagged', $$SELECT kind FROM pet UNION ALL
               SELECT 'none' COLLATE "C" FROM owner o WHERE NOT EXISTS (SELECT FROM pet WHERE owner = o.id)$$),
  ('sums', $$SELECT kind, count(*), avg(kg), stddev(kg) FROM pet GROUP BY 1 HAVING sum(kg) > 30$$),
  ('kinds', $$SELECT owner, count(DISTINCT kind) FILTER (WHERE kg > 1), sum(kg) FROM pet GROUP BY 1$$),
  ('variety', $$SELECT count(DISTINCT kind), sum(DISTINCT owner), count(DISTINCT kg) AS n, max(id) FROM pet$$),
  ('gaps', $$SELECT n, count(id) FROM generate_series(1, 20) n LEFT JOIN pet ON owner = n GROUP BY 1$$),
  ('matched', $$SELECT id, (id, boss) IN (SELECT owner, id / 3 FROM pet WHERE kg > 6) FROM owner$$),
  ('sizes', $$SELECT DISTINCT count(*) FROM pet GROUP BY owner$$),
  ('cubed', $$SELECT kind, owner, grouping(kind, owner), sum(kg) FROM pet GROUP BY CUBE (1, 2)$$),
  ('either', $$SELECT owner FROM pet UNION SELECT boss FROM owner$$),
  ('common', $$SELECT owner FROM pet INTERSECT ALL SELECT boss FROM owner$$),
  ('spare', $$SELECT owner FROM pet EXCEPT ALL SELECT id FROM owner$$),
  ('lefts', $$SELECT town, kind FROM owner o LEFT JOIN pet p ON p.owner = o.id AND kg > 3$$),
  ('fulls', $$SELECT o.id, p.id AS pet FROM owner o FULL JOIN pet p ON p.owner = o.id$$),
  ('petless', $$SELECT id FROM owner o WHERE NOT EXISTS (SELECT FROM pet WHERE owner = o.id AND kg > 5)$$),
  ('not_in', $$SELECT id FROM owner WHERE id NOT IN (SELECT owner FROM pet WHERE kg > 6)$$),
  ('scalar', $$SELECT id, (SELECT max(kg) FROM pet WHERE owner = o.id) FROM owner o$$),
  ('heaviest', $$SELECT DISTINCT ON (owner) owner, id FROM pet ORDER BY owner, kg DESC, id$$),
  ('ranked', $$SELECT id, rank() OVER (PARTITION BY kind ORDER BY kg) FROM pet$$),
  ('median', $$SELECT kind, percentile_disc(0.5) WITHIN GROUP (ORDER BY kg) FROM pet GROUP BY 1$$),
  ('nested', $$WITH n AS (SELECT owner, count(*) FROM pet GROUP BY 1)
               SELECT town, max(count) FROM n JOIN owner o ON o.id = n.owner GROUP BY 1$$)
) v (name, definition);
SELECT * FROM audit();

INSERT INTO pet VALUES (31, 3, 'cat', 9, '{}'), (32, NULL, 'eel', 6.50, NULL);
SELECT wrong, behind, recomputed FROM audit();
UPDATE owner SET town = 'moved', boss = 12 WHERE id = 3;
SELECT wrong, behind, recomputed FROM audit();
-- Both sides of every join change at once.
WITH gone AS (DELETE FROM owner WHERE id = 6), came AS (INSERT INTO owner VALUES (13, 'new', 13))
UPDATE pet SET owner = 13, kg = 8 WHERE id IN (6, 32);
SELECT wrong, behind, recomputed FROM audit();

-- A row whose value did not change is not written.
UPDATE pet SET kg = kg, kind = kind;
SELECT * FROM audit();
BEGIN;
UPDATE owner SET town = 'away' WHERE id = 1;
UPDATE owner SET town = 'town 1' WHERE id = 1;
COMMIT;
SELECT * FROM audit();

-- What stays on the floor says why, and is right all the same.
SELECT name, live(name, definition) FROM (VALUES
  ('chain', $$WITH RECURSIVE up AS (SELECT id, 0 AS depth FROM owner WHERE boss IS NULL
              UNION ALL SELECT o.id, depth + 1 FROM owner o JOIN up ON o.boss = up.id) TABLE up$$),
  ('numbered', $$SELECT id, row_number() OVER (ORDER BY id) FROM owner$$),
  ('listed', $$SELECT array_agg(id) FROM (SELECT id FROM owner ORDER BY id DESC) o$$),
  ('arrayed', $$SELECT ARRAY(SELECT id FROM owner ORDER BY id)$$),
  ('located', $$SELECT id, tableoid::regclass::oid = 0 AS nowhere FROM owner$$)
) v (name, definition);
SELECT name, reason
FROM unnest('{chain,numbered,listed,located}'::regclass[]) name, livemv.explain_maintenance(name);
SELECT wrong FROM audit();
INSERT INTO owner VALUES (0, 'first', 1);
SELECT wrong, behind, recomputed FROM audit();

-- The indexes that folds would use.
SELECT name, source, missing_indexes
FROM unnest('{self,ranked,joined}'::regclass[]) name, livemv.explain_maintenance(name);
