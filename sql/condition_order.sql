-- Conditions are tested in the server's order, so that one protects the next as it does there.
\i include/views.sql
CREATE TABLE t (id int, x int);
INSERT INTO t VALUES (1, 0), (2, 5);
CREATE VIEW nonzero AS SELECT * FROM t WHERE x + 0 <> 0;
SELECT name, live(name, definition) FROM (VALUES
  ('above', 'SELECT id FROM nonzero WHERE 10 / x > 1'),
  ('joined', 'SELECT n.id FROM t JOIN nonzero n ON n.id = t.id AND 10 / n.x > 1'),
  ('outer_joined', 'SELECT n.id FROM t LEFT JOIN nonzero n ON n.id = t.id AND 10 / n.x > 1'),
  ('cheaper', 'SELECT id FROM t WHERE 10 / x > 1 AND x <> 0')) views (name, definition);
SELECT wrong, behind FROM audit();
INSERT INTO t VALUES (3, 0), (4, 2);
SELECT wrong, behind, recomputed FROM audit();
