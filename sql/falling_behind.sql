-- A view that cannot be folded lets the write commit, says why, and catches up.
\i include/views.sql
CREATE TABLE t (id int PRIMARY KEY, n int);
INSERT INTO t VALUES (1, 1);
SELECT live('inverse', 'SELECT id, 100 / n AS share FROM t');
SELECT live('total', 'SELECT sum(n) FROM t');
CREATE VIEW lagging AS
  SELECT view, stale_reason, pending, last_error FROM livemv.status WHERE NOT fresh ORDER BY view::text;

INSERT INTO t VALUES (2, 0);
INSERT INTO t VALUES (3, 5);
TABLE lagging;
TABLE total;
UPDATE t SET n = 2 WHERE id = 2;
TABLE lagging;
SELECT wrong, behind FROM audit();

-- A row that fails only on its way through the transaction is no failure.
BEGIN;
INSERT INTO t VALUES (4, 0);
DELETE FROM t WHERE id = 4;
COMMIT;
SELECT wrong, behind, recomputed FROM audit();

-- A unique index on the view.
CREATE UNIQUE INDEX ON inverse (share);
INSERT INTO t VALUES (5, 5);
TABLE lagging;
SET livemv.on_stale = compute;
TABLE inverse ORDER BY id;
SET livemv.on_stale = serve;
SELECT livemv.refresh('inverse');
DELETE FROM t WHERE id = 3;
SELECT wrong, behind FROM audit();

BEGIN ISOLATION LEVEL SERIALIZABLE;
INSERT INTO t VALUES (6, 10);
COMMIT;
TABLE lagging;
BEGIN;
INSERT INTO t VALUES (7, 20);
PREPARE TRANSACTION 'falling_behind';
INSERT INTO t VALUES (8, 25);
TABLE lagging;
COMMIT PREPARED 'falling_behind';
TABLE lagging;
INSERT INTO t VALUES (9, 50);
SELECT wrong, behind, recomputed FROM audit();

-- fold_timeout ends a fold that would never end, and the next writer does not try at once.
CREATE FUNCTION stall(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
  AS $$ BEGIN WHILE n = 3 LOOP END LOOP; RETURN n; END $$;
SELECT live('stalled', 'SELECT stall(n) FROM t');
SELECT livemv.enable('stalled', fold_timeout => '500 ms');
INSERT INTO t VALUES (10, 3);
TABLE lagging;
DELETE FROM t WHERE id = 10;
TABLE lagging;
SELECT count(livemv.refresh('stalled'));
SELECT wrong, behind FROM audit();
