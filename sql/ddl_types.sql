-- DDL on what a view uses and does not select from: row types and text search configurations.
\i include/views.sql

-- A side relation that holds a source's rows blocks no ALTER TABLE, and is never read amiss.
CREATE TABLE t (k int, v int, w int);
INSERT INTO t VALUES (1, 1, 1), (1, 1, 1), (2, 2, 2);
CREATE TABLE u AS SELECT 1 AS k;
SELECT live('kinds', 'SELECT r::text, n FROM (SELECT t AS r, count(*) AS n FROM t GROUP BY t) s');
SELECT live('packed', $$SELECT k, rows::text FROM u
                        JOIN (SELECT k, array_agg(t ORDER BY v) AS rows FROM t GROUP BY k) s USING (k)$$,
            'deferred');
SELECT count(DISTINCT atttypid) AS stored_row_types FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
WHERE relnamespace = 'livemv_store'::regnamespace AND atttypid IN ('t'::regtype, 't[]'::regtype);
ALTER TABLE t ADD COLUMN note text DEFAULT 'none';
ALTER TABLE t ALTER COLUMN w TYPE text USING 'number ' || w;
INSERT INTO t VALUES (1, 1, 'number 1'), (1, 3, 'three');
SELECT count(livemv.refresh('packed'));
SELECT wrong, behind FROM audit();
TABLE kinds ORDER BY r;
DROP TABLE t CASCADE;

CREATE TEXT SEARCH DICTIONARY stems (TEMPLATE = snowball, LANGUAGE = english);
CREATE TEXT SEARCH CONFIGURATION words (COPY = simple);
CREATE TABLE docs AS SELECT 'the cats' AS body, 'words'::regconfig AS config;
SELECT live('named', $$SELECT to_tsvector('words', body) FROM docs$$);
SELECT live('other', $$SELECT to_tsvector('simple', body) FROM docs$$);
SELECT live('by_column', 'SELECT to_tsvector(config, body) FROM docs');
SET default_text_search_config = 'public.words';
SELECT live('by_default', 'SELECT to_tsvector(body) FROM docs');
SELECT wrong, behind FROM audit();

-- A view that names the configuration is rebuilt. One that may use any is stale until a fold.
ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH stems;
SELECT behind, recomputed FROM audit();
TABLE named;
INSERT INTO docs VALUES ('the dogs', 'words');
SELECT wrong, behind FROM audit();
ALTER TEXT SEARCH DICTIONARY stems (STOPWORDS = english);
SELECT behind, recomputed FROM audit();
SET livemv.on_stale = compute;
SELECT wrong FROM audit();
TABLE by_default ORDER BY 1;
DROP TABLE docs CASCADE;

-- No view can list a new label before its command commits, not even a table with constraints.
CREATE TYPE size AS ENUM ('small');
CREATE TABLE shirts AS SELECT 'small'::size;
\set sizes 'SELECT size, count(shirts) FROM unnest(enum_range(NULL::size)) s (size) LEFT JOIN shirts USING (size) GROUP BY 1'
SELECT live('sizes', :'sizes');
CREATE TABLE stock (size size PRIMARY KEY, count bigint);
SELECT livemv.maintain_table('stock', :'sizes');
ALTER TYPE size ADD VALUE 'large';
\set read 'SELECT *, livemv.is_fresh(''stock'') FROM sizes FULL JOIN stock USING (size, count) ORDER BY 1'
:read;
INSERT INTO shirts VALUES ('large');
:read;
DROP TABLE stock, shirts CASCADE;

-- DDL that is rolled back inside another command does not hide that command.
CREATE TABLE numbers AS SELECT 1 AS n;
CREATE FUNCTION scaled(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT n';
SELECT live('scaled_numbers', 'SELECT scaled(n) FROM numbers');
CREATE FUNCTION try_ddl() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
  CREATE TABLE trial ();
  RAISE division_by_zero;
EXCEPTION WHEN division_by_zero THEN
END $$;
CREATE EVENT TRIGGER before_livemv ON ddl_command_end WHEN TAG IN ('CREATE FUNCTION')
  EXECUTE FUNCTION try_ddl();
CREATE OR REPLACE FUNCTION scaled(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT n * 10';
DROP EVENT TRIGGER before_livemv;
SELECT wrong, behind, scaled FROM audit(), scaled_numbers;
