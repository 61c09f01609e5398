-- A small library, and helpers of the matching tests.
\set ECHO none
\pset format unaligned
\pset tuples_only on
SET client_min_messages = error;
SET jit = off;
SET TimeZone = 'UTC';
DO $$ BEGIN
  CREATE COLLATION anycase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN CREATE COLLATION anycase FROM "C"; -- a server without ICU
END $$;
CREATE TABLE branch (id int PRIMARY KEY, town text NOT NULL, floors int);
CREATE TABLE book (id int PRIMARY KEY, branch int NOT NULL REFERENCES branch, genre varchar(10),
                   pages int NOT NULL, price numeric(6,2) NOT NULL, sequel int REFERENCES book);
CREATE TABLE reader (id int PRIMARY KEY, name text COLLATE anycase NOT NULL, club text);
CREATE TABLE loan (id int PRIMARY KEY, book int NOT NULL REFERENCES book, reader int REFERENCES reader,
                   days int NOT NULL, fine numeric, day date NOT NULL, out timestamp NOT NULL,
                   back timestamptz);
INSERT INTO branch VALUES (1, 'Ayr', 2), (2, 'Ayr', NULL), (3, 'Bath', 1), (4, 'Cork', 3);
INSERT INTO book SELECT i, 1 + i % 3, (ARRAY['crime', 'poetry', 'crafts', NULL])[1 + i % 4], 50 * (i % 5),
                        2.5 * i, nullif(i / 2, 0) FROM generate_series(1, 12) i;
INSERT INTO reader VALUES (1, 'ann', 'red'), (2, 'ANN', NULL), (3, 'bo', 'red'), (4, 'cy', 'blue');
INSERT INTO loan
SELECT i, 1 + i * 7 % 10, nullif(i % 4, 0), i % 9, (ARRAY[1.5, 1.50, 2, NULL, 0.125])[1 + i % 5], t, t,
       CASE WHEN i % 7 <> 0 THEN t AT TIME ZONE 'UTC' END
FROM generate_series(1, 120) i, LATERAL (SELECT timestamp '2023-12-01' + i * interval '31 hours 10 min') s (t);
ANALYZE branch, book, reader, loan;

-- Replaces the live view v, or adds another.
CREATE PROCEDURE given(definition text, name text = 'v') LANGUAGE plpgsql AS $$
BEGIN
  IF name = 'v' THEN DROP MATERIALIZED VIEW IF EXISTS v, v2, v3 CASCADE; END IF;
  EXECUTE format('CREATE MATERIALIZED VIEW %I AS %s', name, definition);
  PERFORM livemv.enable(name, maintenance => 'manual');
END $$;

-- A query's rows as printed, and its columns' names, types and collations.
CREATE FUNCTION answer(query text, rewrite text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  PERFORM set_config('livemv.rewrite', rewrite, true);
  EXECUTE 'CREATE TEMP TABLE result AS ' || query;
  SELECT concat((SELECT array_agg(r::text ORDER BY r::text COLLATE "C") FROM result r),
                array_agg((attname, atttypid, atttypmod, attcollation) ORDER BY attnum))
  INTO result FROM pg_attribute WHERE attrelid = to_regclass('result') AND attnum > 0;
  DROP TABLE result;
  RETURN result;
END $$;

-- The relations that a statement's plan reads.
CREATE FUNCTION reads(statement text, rewrite text = 'force') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  plan jsonb;
BEGIN
  PERFORM set_config('livemv.rewrite', rewrite, true);
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || statement INTO plan;
  RETURN (SELECT string_agg(DISTINCT name #>> '{}', ' ')
          FROM jsonb_path_query(plan, 'strict $.**."Relation Name"') name);
END $$;

-- What a query reads once it is rewritten, or else why it is not. An error if its answer changes.
CREATE FUNCTION ask(query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF answer(query, 'force') <> answer(query, 'off') THEN RAISE 'wrong answer'; END IF;
  IF reads(query) <> reads(query, 'off') THEN RETURN 'reads ' || reads(query); END IF;
  SET LOCAL livemv.rewrite = force;
  RETURN 'no: ' || (SELECT string_agg(reason, '; ' ORDER BY view::text) FROM livemv.explain_rewrite(query));
END $$;
\set ECHO all
