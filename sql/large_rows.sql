-- A row's values may pass 1 GB together, since a table stores each of them apart.
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
CREATE TABLE seed AS SELECT repeat(repeat('x', 1000), 54000) AS v;
SELECT format('CREATE TABLE wide (id int, k int, %s)', string_agg('v' || i || ' text', ', ')) AS make,
       string_agg('v', ', ') AS vs,
       string_agg(format('octet_length(v%s)::bigint', i), ' + ') AS size
  FROM generate_series(1, 20) i \gset
:make;
CREATE MATERIALIZED VIEW sizes WITH (livemv.maintenance = deferred) AS
  SELECT id, :size AS size FROM wide;
CREATE MATERIALIZED VIEW counts WITH (livemv.maintenance = immediate) AS
  SELECT k, count(*) FROM wide GROUP BY k;
CREATE VIEW state AS SELECT view, fresh, stale_reason FROM livemv.status ORDER BY view::text;

-- Only the view that reads the large values does without a record of the row.
BEGIN;
INSERT INTO wide SELECT 1, 1, :vs FROM seed;
SELECT stale_reason FROM state WHERE view = 'sizes'::regclass;
TABLE sizes;
TABLE counts;
COMMIT;
SELECT fresh FROM state WHERE view = 'counts'::regclass;
TABLE sizes;
SELECT count(livemv.refresh(view)) FROM livemv.status;

-- An update that leaves them alone does not concern it.
UPDATE wide SET k = 2;
TABLE state;
TABLE counts;

-- A small change can meet them in a join.
CREATE TABLE picks (id int);
CREATE MATERIALIZED VIEW picked WITH (livemv.maintenance = deferred) AS
  SELECT id, v1, v2, v3, v4, v5 FROM wide JOIN picks USING (id);
BEGIN;
INSERT INTO picks VALUES (1);
SELECT id, octet_length(v5) FROM picked;
ROLLBACK;

DELETE FROM wide;
TABLE sizes;
TABLE counts;
