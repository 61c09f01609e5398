-- Any name works, values are read in any letter case, and a migration can run twice.
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
SET livemv.rewrite = force;
\set schema '"A ""schema"".%s"'
\set source '"Orders, it''s a name of 63 bytes, which is the most there is: é"'
\set view '"Totals; it''s a name of 63 bytes, which is the most there is: é"'
\set table '"Tables; it''s a name of 63 bytes, which is the most there is: é"'
\set union '"Unions; it''s a name of 63 bytes, which is the most there is: é"'
\set key '"Select, it''s a name of 63 bytes, which is the most there is: é"'
\set role '"regress_Role, a name of 63 bytes, which is the most there is.é"'
CREATE ROLE :role;
CREATE SCHEMA :schema;
SET search_path = :schema;
CREATE TABLE :source (:key int, "order" numeric);
CREATE TABLE :table (:key int, "Count" bigint);
CREATE TABLE "Other" (LIKE :source);
INSERT INTO :source SELECT i % 3, i FROM generate_series(1, 3000) i;
ANALYZE :source;
SELECT octet_length(relname) FROM pg_class WHERE oid = :'source'::regclass;
\set totals 'SELECT ' :key ', avg("order") AS "Avg", max("order") AS "Max" FROM ' :source ' GROUP BY 1'
\set counts 'SELECT ' :key ', count(*) FROM ' :source ' GROUP BY 1'

SELECT $$
  CREATE MATERIALIZED VIEW IF NOT EXISTS :view WITH (livemv.maintenance = "Deferred") AS :totals;
  ALTER MATERIALIZED VIEW :view SET (livemv.maintenance = IMMEDIATE), RESET (livemv.on_stale);
  SELECT livemv.enable(:'view'), livemv.redefine(:'view', :'totals');
  SELECT livemv.maintain_table(:'table', :'counts'), livemv.trust(:'role', :'source');
  SELECT livemv.create_union(:'union', ARRAY[:'source'::regclass], member_column => 'From');
  SELECT livemv.union_add(:'union', '"Other"');
  SELECT livemv.suspend(:'source'), livemv.suspend(:'source');
  SELECT livemv.resume(:'source'), livemv.resume(:'source');
$$ AS up, $$
  SELECT livemv.disable(:'view'), livemv.release_table(:'table'), livemv.untrust(:'role', :'source');
  SELECT livemv.union_drop(:'union', '"Other"');
$$ AS down \gset
:up
:up
INSERT INTO :source VALUES (7, 1);
SELECT view, maintenance, fresh, livemv.verify(view) FROM livemv.status ORDER BY view::text COLLATE "C";
SELECT label FROM livemv.union_members ORDER BY label COLLATE "C";
SELECT view FROM livemv.explain_rewrite(:'totals') WHERE used;
SELECT missing_indexes[1] FROM livemv.explain_maintenance(:'view') \gexec
SELECT missing_indexes FROM livemv.explain_maintenance(:'view');
SELECT livemv.invalidate_candidate(:'view'), livemv.refresh_candidate(:'view');

-- A refresh counts once, however many stages it computes.
SELECT recomputations AS before FROM livemv.status WHERE view = :'view'::regclass \gset
SELECT method FROM livemv.refresh(:'view', 'Swap');
SELECT method FROM livemv.refresh(:'view', 'AUTO');
SELECT recomputations - :before FROM livemv.status WHERE view = :'view'::regclass;

-- The user's schema has nothing of ours but indexes.
SELECT count(*) FROM pg_class WHERE relnamespace = :'schema'::regnamespace AND relkind <> 'i';

ALTER MATERIALIZED VIEW :view SET (livemv.max_staleness = '5 minuts');
:down
:down
SELECT count(*) FROM livemv.status;
SELECT count(*) FROM livemv.union_members;

-- A union that differs from the one asked for is not passed over.
\set VERBOSITY sqlstate
SELECT livemv.create_union(:'union', ARRAY[:'source'::regclass]);
SELECT livemv.create_union(:'union', '{"\"Other\""}', member_column => 'From');

SELECT sql AS advice FROM livemv.advise(ARRAY[:'totals']) \gset
:advice
SELECT view FROM livemv.explain_rewrite(:'totals') WHERE used;
DROP ROLE :role;
