-- A foreign key spares a fold the scan of an unindexed child, for as long as it is known to hold.
\i include/views.sql
CREATE TABLE shelf (id int PRIMARY KEY, room text);
CREATE TABLE crate (id int PRIMARY KEY, shelf int REFERENCES shelf);
INSERT INTO shelf VALUES (1, 'cellar');
INSERT INTO crate SELECT i, 1 FROM generate_series(1, 100) i;
SELECT live('placed', 'SELECT c.id, room FROM crate c JOIN shelf s ON s.id = c.shelf');
SELECT live('listed', 'SELECT c.id, room FROM crate c LEFT JOIN shelf s ON s.id = c.shelf', 'deferred');
CREATE PROCEDURE change(statement text, INOUT scanned boolean = NULL, INOUT wrong text = NULL)
LANGUAGE plpgsql AS $$
DECLARE
  before numeric;
BEGIN
  EXECUTE statement;
  before := rows_read('crate');
  COMMIT;
  PERFORM livemv.refresh('listed');
  scanned := rows_read('crate') > before;
  wrong := (audit()).wrong;
END $$;

CALL change($$INSERT INTO shelf VALUES (2, 'attic'), (3, 'loft')$$);
CALL change($$DELETE FROM shelf WHERE id = 3$$);
-- It proves nothing of an update, or when the child changes too.
CALL change($$UPDATE shelf SET room = 'vault' WHERE id = 1$$);
CALL change($$INSERT INTO shelf VALUES (4, 'hall'); INSERT INTO crate VALUES (101, 4)$$);

-- A replica's write may leave an orphan, whose parent comes later.
CALL change($$SET LOCAL session_replication_role = replica; INSERT INTO crate VALUES (102, 5), (103, 6)$$);
CALL change($$INSERT INTO shelf VALUES (5, 'shed')$$);
-- A recomputation finds the orphan that is left.
SELECT count(livemv.refresh(view, 'merge')) FROM livemv.status;
CALL change($$INSERT INTO shelf VALUES (6, 'barn')$$);
SELECT count(livemv.refresh(view, 'merge')) FROM livemv.status;
CALL change($$INSERT INTO shelf VALUES (7, 'porch')$$);

-- So may a write while the key is dropped.
ALTER TABLE crate DROP CONSTRAINT crate_shelf_fkey;
CALL change($$INSERT INTO crate VALUES (104, 8)$$);
CALL change($$INSERT INTO shelf VALUES (8, 'yard'); ALTER TABLE crate ADD FOREIGN KEY (shelf) REFERENCES shelf$$);

-- The matcher drops a join on the word of the same keys.
DROP MATERIALIZED VIEW listed;
SELECT count(livemv.refresh('placed', 'merge'));
CREATE FUNCTION crates(OUT rewritten boolean, OUT counted bigint) SET livemv.rewrite = force
LANGUAGE sql AS $$
  SELECT bool_or(used), (SELECT count(id) FROM crate WHERE shelf > 0)
  FROM livemv.explain_rewrite('SELECT count(id) FROM crate WHERE shelf > 0')
$$;
SELECT live('shelved', 'SELECT c.id, c.shelf FROM crate c JOIN shelf s ON s.id = c.shelf');
SELECT * FROM crates();
SET session_replication_role = replica;
INSERT INTO crate VALUES (105, 9);
RESET session_replication_role;
SELECT * FROM crates();
INSERT INTO shelf VALUES (9, 'roof');
SELECT count(livemv.refresh('shelved', 'merge'));
SELECT * FROM crates();
ALTER TABLE crate DISABLE TRIGGER ALL;
INSERT INTO crate VALUES (106, 10);
ALTER TABLE crate ENABLE TRIGGER ALL;
SELECT * FROM crates();

-- A trigger can turn a cascade away.
CREATE TABLE label (shelf int REFERENCES shelf ON DELETE CASCADE);
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER keep BEFORE DELETE ON label FOR EACH ROW EXECUTE FUNCTION refuse();
INSERT INTO label VALUES (7);
SELECT live('labelled', 'SELECT room FROM label JOIN shelf s ON s.id = label.shelf');
DELETE FROM shelf WHERE id = 7;
SELECT wrong FROM audit();
