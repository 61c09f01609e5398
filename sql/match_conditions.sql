\i include/matching.sql

-- Conditions that imply the view's.
CALL given($$SELECT id, days, fine FROM loan WHERE days BETWEEN 2 AND 6$$);
SELECT ask($$SELECT id FROM loan WHERE days > 1 AND days < 7$$);
SELECT ask($$SELECT id FROM loan WHERE days > 2.5 AND NOT days >= 5::bigint$$);
SELECT ask($$SELECT id, fine FROM loan WHERE days IN (2, 6) OR days = 4 AND fine > 1$$);
CALL given($$SELECT id, days FROM loan WHERE days IN (3, 4, 5)$$);
SELECT ask($$SELECT id FROM loan WHERE days BETWEEN 3 AND 5$$);
CALL given($$SELECT id, days FROM loan WHERE days < 4 OR days >= 4$$);
SELECT ask($$SELECT id FROM loan$$);
CALL given($$SELECT id, genre FROM book WHERE genre LIKE 'cr%'$$);
SELECT ask($$SELECT id FROM book WHERE genre LIKE 'cri%'$$);
SELECT ask($$SELECT genre FROM book WHERE genre IN ('crime', 'crafts')$$);

-- Conditions that contradict each other still imply each of them. The view is used,
-- though the plan reads nothing.
CALL given($$SELECT count(*) AS n FROM loan WHERE days = 2$$);
SELECT ask($$SELECT count(*) FROM loan WHERE days = 1 AND days = 2$$);

-- Expressions: commuted, inside larger ones, and pinned with the column's typmod.
CALL given($$SELECT id, pages * price AS worth FROM book WHERE price = 5$$);
SELECT ask($$SELECT round(price * pages / 7, 3), price FROM book WHERE price = 5$$);

-- Equal is not identical.
CALL given($$SELECT id FROM loan WHERE fine = 1.5$$);
SELECT ask($$SELECT fine FROM loan WHERE fine = 1.5$$);
CALL given($$SELECT fine, count(*) AS n FROM loan GROUP BY fine$$);
SELECT ask($$SELECT count(*) FROM loan WHERE fine > 1$$);
SELECT ask($$SELECT count(*) FROM loan WHERE fine::text = '1.50'$$);
SELECT ask($$SELECT sum(fine) FROM loan$$);
CALL given($$SELECT name, count(*) AS n FROM reader GROUP BY name$$);
SELECT ask($$SELECT count(*) FROM reader WHERE name = 'Ann'$$);
SELECT ask($$SELECT count(*) FROM reader GROUP BY name COLLATE "C"$$)
       = CASE WHEN collisdeterministic THEN 'reads v' -- the server has no ICU
              ELSE 'no: the view lacks name, which the query groups by' END
FROM pg_collation WHERE collname = 'anycase';

-- The sources supply what the view lacks, NULLs included.
CALL given($$SELECT id, reader FROM loan WHERE reader < 3$$);
SELECT ask($$SELECT id FROM loan$$);
SELECT ask($$SELECT id FROM loan WHERE reader > 1$$);
SELECT ask($$SELECT id FROM loan WHERE reader > 2$$);
CALL given($$SELECT book, count(*) AS n, sum(days) AS total FROM loan WHERE days > 3
             GROUP BY book$$);
SELECT ask($$SELECT book, avg(days) FROM loan GROUP BY book$$);
SELECT ask($$SELECT count(*) FROM loan WHERE book > 99$$);

-- No error that the query would not raise.
CALL given($$SELECT id, 10 / days AS rate FROM loan WHERE days > 0$$);
SELECT ask($$SELECT CASE WHEN days > 0 THEN 10 / days END FROM loan$$);
CALL given($$SELECT days, sum(days) AS total FROM loan GROUP BY days$$);
SELECT ask($$SELECT days FROM loan WHERE days IN (1, 2, 3, 4, 5, 6, 7) GROUP BY days
             HAVING 100 / sum(days) > 1$$);
SELECT ask($$SELECT b.id FROM (SELECT sum(days) AS s FROM loan WHERE days IN (1, 2, 3, 4, 5, 6, 7)
             GROUP BY days) q, branch b WHERE 100 / s > 1$$);
SELECT ask($$SELECT CASE WHEN false THEN 1 / 0 ELSE days END AS d FROM loan GROUP BY days$$);
CALL given($$SELECT l.days, b.pages FROM loan l JOIN book b ON b.id = l.book$$);
SELECT ask($$SELECT l.days FROM loan l JOIN book b ON b.id = l.book
             WHERE l.days / b.pages = 0 AND b.pages IN (1, 2, 3, 50, 100, 150, 200)$$);

-- Operators that the catalog calls commutative, and that are not quite.
CREATE TABLE shapes AS SELECT path '[(0,0),(1,1)]' AS p, path '[(2,2),(3,3)]' AS q,
                              numrange '[1.0,2)' AS r, numrange '[1.00,3)' AS s;
CALL given($$SELECT p + q AS joined, r + s AS merged, r && s AS overlap FROM shapes$$);
SELECT ask($$SELECT (p + q, r + s, s && r)::text FROM shapes$$);
SELECT ask($$SELECT q + p FROM shapes$$);
SELECT ask($$SELECT s + r FROM shapes$$);
