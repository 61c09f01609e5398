-- A constraint says nothing of the rows from before it, which a pending change may still hold.
\i include/views.sql
CREATE TABLE items (id int PRIMARY KEY, code int NOT NULL);
CREATE TABLE banned (code int, since int);
INSERT INTO items VALUES (1, 1), (2, 2);
INSERT INTO banned VALUES (1, 0), (NULL, 0);
\set allowed 'SELECT id FROM items WHERE code NOT IN (SELECT code FROM banned WHERE since <= id)'
SELECT live('at_commit', :'allowed'), live('later', :'allowed', 'deferred');
BEGIN;
DELETE FROM banned WHERE code IS NULL;
ALTER TABLE banned ALTER code SET NOT NULL;
COMMIT;
SELECT FROM livemv.refresh('later');
SELECT * FROM at_commit FULL JOIN later USING (id);
SELECT wrong, behind FROM audit();

-- Nor of a maintained table's rows before the commit that checks them.
CREATE TABLE requests (code int, since int);
SELECT livemv.maintain_table('banned', 'TABLE requests');
SET livemv.on_stale = compute;
BEGIN;
INSERT INTO requests VALUES (NULL, 2);
TABLE at_commit;
ROLLBACK;
