\i include/matching.sql
CALL given($$SELECT book, count(*) AS n FROM loan GROUP BY book$$);
SELECT ask($$SELECT id, (SELECT count(*) FROM loan WHERE book = b.id) FROM book b$$);
SELECT ask($$SELECT id FROM book b WHERE NOT EXISTS (SELECT * FROM loan WHERE book = b.id)$$);
SELECT ask($$SELECT book FROM loan EXCEPT SELECT sequel FROM book$$);
SELECT ask($$WITH c AS MATERIALIZED (SELECT book, count(*) AS n FROM loan
             GROUP BY book) SELECT max(n) FROM c$$);
SELECT ask($$SELECT book, rank() OVER (ORDER BY count(*), book) FROM loan GROUP BY book
             ORDER BY 2 LIMIT 3$$);
SELECT ask($$SELECT * FROM (SELECT (SELECT count(*) FROM loan WHERE book = 1) LIMIT 1) q$$);
SELECT ask($$SELECT jsonb_set('{}', '{a}', '1'), make_interval(1), count(*) FROM loan$$);
CREATE TABLE tally (book int, n bigint);
SELECT reads('INSERT INTO tally SELECT book, count(*) FROM loan GROUP BY book');
SELECT reads('UPDATE book b SET pages = (SELECT count(*) FROM loan WHERE book = b.id)');
SELECT reads('DELETE FROM loan WHERE book IN (SELECT book FROM loan GROUP BY book
             HAVING count(*) > 99)');
SELECT reads('SELECT * FROM loan WHERE days = (SELECT count(*) FROM loan) FOR UPDATE');
SELECT ask($$SELECT count(*) FROM loan TABLESAMPLE system (100)$$);
SELECT ask($$SELECT count(*) FROM loan WHERE random() < 2$$);

-- Several views, and a view on a view.
CALL given('SELECT id, town FROM branch WHERE floors > 1', 'v2');
SELECT ask($$SELECT town, count(*) FROM loan, branch h WHERE h.id = book AND floors > 1
             GROUP BY town$$);
CALL given('SELECT sum(n) AS n FROM v', 'v3');
SELECT ask($$SELECT sum(n) FROM v$$);

-- A generic plan must be right for every value.
CALL given($$SELECT id, days FROM loan WHERE days > 3$$);
SET livemv.rewrite = force;
SET plan_cache_mode = force_generic_plan;
PREPARE within(int) AS SELECT count(*) FROM loan WHERE days > 3 AND id < $1;
PREPARE beyond(int) AS SELECT count(*) FROM loan WHERE days > $1;
SELECT reads('EXECUTE within(50)'), reads('EXECUTE beyond(5)');
EXECUTE beyond(5);
EXECUTE beyond(-1);
RESET livemv.rewrite;

-- An index lookup is not traded for a scan.
SELECT reads('SELECT days FROM loan WHERE id = 5 AND days > 3', 'on');

-- What cannot be taken apart.
CALL given($$SELECT id, book, days, sum(days) OVER (PARTITION BY book ORDER BY id) AS running
             FROM loan$$);
SELECT ask($$SELECT id, sum(days) OVER w + 1 AS next FROM loan WHERE book = 2
             WINDOW w AS (PARTITION BY book ORDER BY id)$$);
SELECT ask($$SELECT id, sum(days) OVER (PARTITION BY book ORDER BY id) FROM loan WHERE days > 2$$);
CALL given($$SELECT id, days FROM loan ORDER BY days DESC, id LIMIT 10$$);
SELECT ask($$SELECT id FROM loan ORDER BY days DESC, id LIMIT 3 OFFSET 7$$);
SELECT ask($$SELECT id FROM loan ORDER BY days DESC, id LIMIT 3 OFFSET 8$$);
SELECT ask($$SELECT id FROM loan WHERE id > 50 ORDER BY days DESC, id LIMIT 10$$);
CALL given($$SELECT DISTINCT ON (book) book, days FROM loan ORDER BY book, id DESC$$);
SELECT ask($$SELECT DISTINCT ON (book) days FROM loan WHERE book < 5 ORDER BY book, id DESC$$);
CALL given($$SELECT id FROM branch UNION SELECT days FROM loan$$);
SELECT ask($$SELECT id FROM branch UNION SELECT days FROM loan ORDER BY 1 LIMIT 2$$);
SELECT ask($$SELECT id FROM branch UNION ALL SELECT days FROM loan$$);
CALL given($$WITH RECURSIVE s (id) AS (SELECT 1 UNION SELECT b.id FROM book b
             JOIN s ON sequel = s.id) SELECT id FROM s$$);
SELECT ask($$WITH RECURSIVE t (n) AS (SELECT 1 UNION SELECT k.id FROM book k
             JOIN t ON sequel = n) SELECT sum(n) FROM t$$);
CALL given($$SELECT b.id, g.n FROM book b, generate_series(1, b.branch) g (n)$$);
SELECT ask($$SELECT sum(i) FROM book, generate_series(1, branch) i$$);

-- Subqueries and arms that are nearly the view's.
CALL given($$SELECT genre, q.* FROM book b JOIN (SELECT book, sum(days), max(day) FROM loan
             GROUP BY book) q ON q.book = b.id$$);
SELECT ask($$SELECT genre, n FROM (SELECT sum(days) + 1 AS n, book FROM loan WHERE book > 3
             GROUP BY book) q JOIN book b ON q.book = b.id$$);
CALL given($$SELECT id, days FROM loan UNION ALL SELECT id, pages FROM book$$);
SELECT ask($$SELECT pages * 2 AS n FROM book WHERE id > 3
             UNION ALL SELECT days * 2 FROM loan WHERE id > 3$$);
SELECT ask($$SELECT pages FROM book WHERE id > 4 UNION ALL SELECT days FROM loan WHERE id > 3$$);
CALL given($$SELECT id, 'out' AS kind FROM loan UNION ALL SELECT id, 'in' FROM book$$);
SELECT ask($$SELECT id, 'in' AS kind FROM book UNION ALL SELECT id, 'out' FROM loan$$);
CALL given($$SELECT book, reader FROM loan INTERSECT SELECT id, branch FROM book$$);
SELECT ask($$SELECT branch, id FROM book INTERSECT SELECT reader, book FROM loan$$);
SELECT ask($$SELECT branch FROM book INTERSECT SELECT reader FROM loan$$);
CALL given($$SELECT book FROM loan EXCEPT SELECT id FROM book$$);
SELECT ask($$SELECT id FROM book EXCEPT SELECT book FROM loan$$);

-- Tests for rows, from joins.
CALL given($$SELECT b.id, genre, l.book, days FROM book b LEFT JOIN loan l ON l.book = b.id$$);
SELECT ask($$SELECT genre FROM book b WHERE NOT EXISTS (SELECT FROM loan WHERE book = b.id)$$);
SELECT ask($$SELECT DISTINCT genre FROM book WHERE id IN (SELECT book FROM loan WHERE days > 7)$$);
CALL given($$SELECT days, club FROM loan JOIN reader r ON r.id = reader$$);
SELECT ask($$SELECT days FROM loan WHERE reader IN (SELECT id FROM reader WHERE club = 'red')$$);
SELECT ask($$SELECT club FROM reader r WHERE EXISTS (SELECT FROM loan WHERE reader = r.id)$$);

-- A barrier stays where it is.
CREATE VIEW short WITH (security_barrier) AS SELECT id, days FROM loan
             WHERE days IN (1, 2, 3, 4, 5, 6, 7);
CALL given($$SELECT id, days FROM loan WHERE days < 8$$);
SELECT ask($$SELECT id FROM short WHERE 10 / days > 2$$);

-- Names and origins, as the client sees them.
SET livemv.rewrite = force;
\pset tuples_only off
SELECT days AS length FROM loan WHERE days < 8 ORDER BY id DESC LIMIT 2;

-- A subquery as an operand of a condition that is examined for errors.
CALL given($$SELECT town, count(*) FROM branch GROUP BY town$$);
SELECT ask($$SELECT * FROM (SELECT town, count(*) FROM branch GROUP BY 1 HAVING count(*) > 1) b
             WHERE town LIKE (SELECT 'A%' FROM reader LIMIT 1) AND count + (SELECT 1.5) > 0$$);

-- DISTINCT ON chooses by windows that it does not show, and before set-returning functions.
\pset tuples_only on
\set favourite 'SELECT DISTINCT ON (reader) reader, book FROM loan %s ORDER BY reader, sum(days) OVER (PARTITION BY book), book'
CALL given(format(:'favourite', ''));
SELECT ask(format(:'favourite', ''));
SELECT ask(format(:'favourite', 'WHERE reader = 1'));
CALL given($$SELECT branch, generate_series(1, 3) FROM book$$);
SELECT ask($$SELECT DISTINCT branch, generate_series(1, 3) FROM book$$);
SELECT ask($$SELECT DISTINCT ON (branch) branch, generate_series(1, 3) FROM book ORDER BY branch$$);

-- A subquery's column names show in its whole rows.
\set rows 'FROM branch b LEFT JOIN (SELECT id AS %I FROM book LIMIT 99) s ON b.id = s.%1$I'
CALL given(format('SELECT * FROM (SELECT to_jsonb(s) ' || :'rows' || ' LIMIT 9) q', 'one'));
SELECT ask(format('SELECT * FROM (SELECT to_jsonb(s) ' || :'rows' || ' LIMIT 9) q', name))
FROM unnest(ARRAY['one', 'other']) name;
CALL given(format('SELECT town ' || :'rows' || $$ WHERE to_jsonb(s) ? 'one'$$, 'one'));
SELECT ask(format('SELECT town ' || :'rows' || $$ WHERE to_jsonb(s) ? 'one'$$, name))
FROM unnest(ARRAY['one', 'other']) name;

-- The columns of SEARCH and CYCLE are the rewriter's, in a view as in a query.
\set walk 'WITH RECURSIVE r AS (SELECT id, sequel FROM book UNION ALL SELECT b.id, b.sequel FROM r JOIN book b ON b.id = r.sequel)'
CALL given(:'walk' || ' CYCLE id SET seen USING path SELECT id, seen, path::text FROM r');
SELECT ask(:'walk' || ' CYCLE id SET seen USING path SELECT path::text FROM r WHERE NOT seen');
SELECT ask(:'walk' || ' CYCLE sequel SET seen USING path SELECT path::text FROM r');

-- A dropped column is no field of a whole row.
CREATE TABLE shelf (id int, gone int, label text);
ALTER TABLE shelf DROP gone;
INSERT INTO shelf VALUES (1, 'one'), (2, NULL);
CALL given('TABLE shelf');
SELECT ask('SELECT shelf FROM shelf WHERE shelf IS NOT NULL');
