-- What PostgreSQL 16, 17 and 18 add. A server skips what it lacks, so a check that holds prints nothing.
\set ECHO none
\i include/matching.sql
\set ECHO none
\i include/views.sql
SELECT current_setting('server_version_num')::int / 10000 AS major \gset
SELECT :major >= 16 AS since_16, :major >= 17 AS since_17, :major >= 18 AS since_18 \gset

CREATE PROCEDURE expect(actual anyelement, pattern text) LANGUAGE plpgsql AS $$
BEGIN
  IF (actual::text LIKE pattern) IS NOT TRUE THEN RAISE 'got %, not %', actual, pattern; END IF;
END $$;
CREATE FUNCTION outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE statement;
  RETURN 'done';
EXCEPTION WHEN OTHERS THEN RETURN SQLSTATE;
END $$;
-- The views that are wrong or not fresh.
CREATE FUNCTION amiss() RETURNS text LANGUAGE sql
  RETURN (SELECT concat('wrong: ' || wrong, 'behind: ' || behind) FROM audit());

CREATE TABLE docs (id int PRIMARY KEY, shelf int NOT NULL, body jsonb, at timestamptz, span interval);
INSERT INTO docs SELECT i, i % 3, jsonb_build_object('n', i, 'tags', jsonb_build_array(i, i + 1)),
                        timestamptz '2024-01-01' + i * interval '7 hours', i * interval '1 day'
FROM generate_series(1, 30) i;
CREATE PROCEDURE churn() LANGUAGE sql AS $$
  INSERT INTO docs SELECT max(id) + 1, 4, '{"n": "x", "tags": [7]}', '2024-02-01 23:00', '1 h' FROM docs;
  UPDATE docs SET shelf = shelf + 1, body = body || '{"tags": [0, 0]}' WHERE id % 5 = 0;
  DELETE FROM docs WHERE id = (SELECT min(id) FROM docs);
$$;
CALL expect(live('shelves', 'SELECT shelf, count(*), sum(span) FROM docs GROUP BY 1'), 'docs: algebraic');

\if :since_16
-- any_value, SQL/JSON constructors and predicates, subqueries with no alias, and SYSTEM_USER.
CALL expect(live('sampled', 'SELECT shelf, any_value(shelf * 2) AS twice FROM docs GROUP BY 1'), 'docs: %');
CALL expect(live('built', $$SELECT id, json_object('at': at, 'n': json_array(id, shelf)) AS doc,
                                   body::text IS JSON OBJECT AS is_object FROM docs$$), 'docs: linear');
CALL expect(live('listed', $$SELECT shelf, json_arrayagg(id ORDER BY id) AS ids,
                                    json_objectagg(id: shelf RETURNING jsonb) AS map
                             FROM (TABLE docs) GROUP BY 1$$), 'docs: keyed');
CALL churn();
CALL expect(amiss(), '');
CALL expect(ask('SELECT shelf, any_value(shelf * 2) FROM docs GROUP BY 1'), 'reads sampled');
CALL expect(ask('SELECT json_arrayagg(id ORDER BY id) FROM docs GROUP BY shelf'), 'reads listed');
CALL expect(ask('SELECT json_arrayagg(shelf ORDER BY shelf) FROM docs'), 'no: %');
CALL expect(ask('SELECT json_arrayagg(id ORDER BY id RETURNING text) FROM docs GROUP BY shelf'), 'no: %');
CALL given('SELECT json_agg_strict(1) OVER (ORDER BY id) AS sofar FROM loan');
CALL expect(ask('SELECT json_arrayagg(1) OVER (ORDER BY id) FROM loan'), 'no: %OVER%');
DROP MATERIALIZED VIEW v;
CALL expect(ask('SELECT json_object(shelf: count(*)) FROM docs GROUP BY shelf'), 'reads shelves');
CALL expect(ask($$SELECT json_object('at': at, 'n': json_array(id, shelf)) FROM docs$$), 'reads built');
SET TimeZone = 'Asia/Tokyo';
CALL expect(ask($$SELECT json_object('at': at, 'n': json_array(id, shelf)) FROM docs$$), 'no: TimeZone is not%');
CALL churn();
SET TimeZone = 'UTC';
CALL expect(amiss(), '');
CALL expect(outcome($$SELECT live('who', 'SELECT id, system_user AS who FROM docs')$$), '0A000');
DROP MATERIALIZED VIEW sampled, built, listed;
\endif

\if :since_17
-- SQL/JSON queries, JSON_TABLE, AT LOCAL and infinite intervals.
CALL expect(live('queried', $$SELECT id, json_value(body, '$.n' RETURNING int DEFAULT -1 ON ERROR) AS n,
                                     json_query(body, '$.tags[*]' WITH WRAPPER) AS tags
                              FROM docs WHERE json_exists(body, '$.tags[*] ? (@ < $top)' PASSING 20 AS top)$$),
            'docs: linear');
CALL expect(live('tabled', $$SELECT shelf, t.tag, count(*), max(t.place) FROM docs,
                             JSON_TABLE(body, '$' COLUMNS (NESTED '$.tags[*]'
                                        COLUMNS (place FOR ORDINALITY, tag int PATH '$'))) t
                             GROUP BY 1, 2$$), 'docs: algebraic');
CALL expect(live('local', 'SELECT (at AT LOCAL)::date AS day, count(*) FROM docs GROUP BY 1'), 'docs: algebraic');
SET TimeZone = 'Asia/Tokyo';
CALL churn();
CALL expect(ask('SELECT (at AT LOCAL)::date, count(*) FROM docs GROUP BY 1'), 'no: %TimeZone is not%');
SET TimeZone = 'UTC';
CALL expect(amiss(), '');
CALL expect(ask('SELECT (at AT LOCAL)::date, count(*) FROM docs GROUP BY 1'), 'reads local');
CALL expect(ask($$SELECT sum(json_value(body, '$.n' RETURNING int DEFAULT -1 ON ERROR)) FROM docs
                  WHERE json_exists(body, '$.tags[*] ? (@ < $top)' PASSING 20 AS top)$$), 'reads queried');
CALL expect(ask($$SELECT json_value(body, '$.n' RETURNING int DEFAULT -2 ON ERROR) FROM docs
                  WHERE json_exists(body, '$.tags[*] ? (@ < $top)' PASSING 20 AS top)$$), 'reads docs queried');
CALL expect(ask($$SELECT json_value(to_jsonb(shelf), '$ + $n' PASSING count(*) AS n DEFAULT 0 ON EMPTY),
                         json_scalar(shelf), json_serialize(json(shelf::text))
                  FROM docs GROUP BY shelf$$), 'reads shelves');
CALL expect(ask($$SELECT t.tag, count(*) FROM docs, JSON_TABLE(body, '$' COLUMNS (NESTED '$.tags[*]'
                  COLUMNS (place FOR ORDINALITY, tag int PATH '$'))) t GROUP BY 1$$), 'reads tabled');
CALL expect(ask($$SELECT t.tag, count(*) FROM docs, JSON_TABLE(body, '$' COLUMNS (NESTED '$.tags[0]'
                  COLUMNS (place FOR ORDINALITY, tag int PATH '$'))) t GROUP BY 1$$), 'no: %');
CALL expect(outcome($$SELECT live('today', 'SELECT at::timetz AT LOCAL FROM docs')$$), '0A000');
UPDATE docs SET span = 'infinity' WHERE id = 20;
CALL expect(amiss(), '');
UPDATE docs SET span = '1 day' WHERE id = 20;
CALL expect(amiss(), '');

-- MERGE that returns rows, acts on rows that its source lacks, and reads a view.
CREATE TABLE tally (shelf int, n bigint);
INSERT INTO tally VALUES (1, 0), (99, 0);
CALL expect(live('tallied', 'SELECT count(*), sum(n) FROM tally'), 'tally: algebraic');
SELECT $$WITH merged AS (
  MERGE INTO tally t USING (SELECT shelf, count(*) FROM docs GROUP BY 1) s ON s.shelf = t.shelf
  WHEN MATCHED THEN UPDATE SET n = count
  WHEN NOT MATCHED THEN INSERT VALUES (shelf, count)
  WHEN NOT MATCHED BY SOURCE THEN DELETE
  RETURNING merge_action() AS action, t.n)
SELECT string_agg(DISTINCT action, ' ') AS actions, sum(n) = (SELECT count(*) FROM docs) AS adds_up
FROM merged$$ AS merging \gset
CALL expect(reads(:'merging'), 'shelves tally');
SET livemv.rewrite = force;
:merging \gset
SET livemv.rewrite = off;
CALL expect(concat(:'actions', ' ', :'adds_up'), 'DELETE INSERT UPDATE t');
CALL expect(amiss(), '');
DROP MATERIALIZED VIEW queried, tabled, local;

-- MAINTAIN allows a refresh, and nothing else.
CREATE ROLE regress_keeper;
GRANT MAINTAIN ON shelves TO regress_keeper;
SET ROLE regress_keeper;
CALL expect(outcome('REFRESH MATERIALIZED VIEW shelves'), 'done');
CALL expect(outcome('REFRESH MATERIALIZED VIEW CONCURRENTLY shelves'), 'done');
CALL expect(outcome($$SELECT livemv.refresh('shelves')$$), 'done');
CALL expect(outcome('REINDEX TABLE shelves'), 'done');
CALL expect(outcome($$SELECT livemv.refresh('tallied')$$), '42501');
CALL expect(outcome($$SELECT livemv.enable('shelves', maintenance => 'manual')$$), '42501');
CALL expect(outcome($$SELECT livemv.disable('shelves')$$), '42501');
CALL expect(outcome($$SELECT livemv.verify('shelves')$$), '42501');
RESET ROLE;
GRANT pg_maintain TO regress_keeper;
SELECT format('REFRESH MATERIALIZED VIEW %s', min(oid)::regclass) AS emptying
FROM pg_class WHERE relnamespace = 'livemv_store'::regnamespace AND relkind = 'm' \gset
GRANT USAGE ON SCHEMA livemv_store TO regress_keeper;
SET ROLE regress_keeper;
CALL expect(outcome(:'emptying') <> 'done', 'true');
RESET ROLE;
DROP OWNED BY regress_keeper;
DROP ROLE regress_keeper;
CALL churn();
CALL expect(amiss(), '');
\endif

\if :since_18
-- RETURNING old and new, beside a subquery that a view answers.
SELECT $$UPDATE tally t SET n = (SELECT count(*) + 1 FROM docs d WHERE d.shelf = t.shelf) WHERE shelf = 0
         RETURNING new.n - (SELECT count(*) FROM docs WHERE shelf = old.shelf) AS more$$ AS updating \gset
CALL expect(reads(:'updating'), '%shelves%');
SET livemv.rewrite = force;
:updating \gset
SET livemv.rewrite = off;
CALL expect(:more, '1');
CALL expect(amiss(), '');
DROP TABLE docs, tally CASCADE;

-- A foreign key proves nothing while it is NOT ENFORCED.
CALL given('SELECT l.id, days, genre FROM loan l JOIN book b ON b.id = l.book');
CALL expect(ask('SELECT sum(days) FROM loan'), 'reads v');
PREPARE total AS SELECT sum(days) FROM loan;
CALL expect(reads('EXECUTE total'), 'v');
ALTER TABLE loan ALTER CONSTRAINT loan_book_fkey NOT ENFORCED;
CALL expect(reads('EXECUTE total'), 'loan');
UPDATE loan SET book = 99 WHERE id = 1;
REFRESH MATERIALIZED VIEW v;
CALL expect(ask('SELECT sum(days) FROM loan'), 'no: the view also joins table book%');
DELETE FROM loan WHERE book = 99;
ALTER TABLE loan ALTER CONSTRAINT loan_book_fkey ENFORCED;
REFRESH MATERIALIZED VIEW v;
CALL expect(ask('SELECT sum(days) FROM loan'), 'reads v');

-- Nor does NOT NULL while it is NOT VALID.
ALTER TABLE loan ADD CONSTRAINT has_reader NOT NULL reader NOT VALID;
CALL given('SELECT count(*) FROM loan');
CALL expect(ask('SELECT count(reader) FROM loan'), 'no: %');
DELETE FROM loan WHERE reader IS NULL;
ALTER TABLE loan VALIDATE CONSTRAINT has_reader;
REFRESH MATERIALIZED VIEW v;
CALL expect(ask('SELECT count(reader) FROM loan'), 'reads v');

-- A temporal foreign key asks for rows that cover a period, not for one that is equal to it.
CREATE TABLE lease (room int4range, during daterange, rent int, PRIMARY KEY (room, during WITHOUT OVERLAPS));
CREATE TABLE stay (room int4range NOT NULL, during daterange NOT NULL, guests int,
                   FOREIGN KEY (room, PERIOD during) REFERENCES lease (room, PERIOD during));
INSERT INTO lease VALUES ('[1,2)', '[2024-01-01,2024-02-01)', 10), ('[1,2)', '[2024-02-01,2024-03-01)', 20);
INSERT INTO stay VALUES ('[1,2)', '[2024-01-01,2024-02-01)', 1), ('[1,2)', '[2024-01-20,2024-02-10)', 2);
DROP MATERIALIZED VIEW v;
CALL expect(live('stays', 'SELECT room, during, guests, rent FROM stay JOIN lease USING (room, during)'), '%linear');
CALL expect(ask('SELECT guests FROM stay'), 'no: the view also joins table lease%');
UPDATE lease SET rent = rent + 1;
INSERT INTO stay VALUES ('[1,2)', '[2024-02-01,2024-03-01)', 3);
CALL expect(amiss(), '');

-- A virtual column matches its expression.
ALTER TABLE book ADD sheets int GENERATED ALWAYS AS (pages / 2) VIRTUAL;
CALL given('SELECT sheets, count(*) FROM book GROUP BY 1');
CALL expect(ask('SELECT pages / 2, count(*) FROM book GROUP BY 1'), 'reads v');
CALL expect(ask('SELECT count(*) FROM book WHERE sheets > 30'), 'reads v');
\endif
