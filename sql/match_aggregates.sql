\i include/matching.sql
CALL given($$SELECT book, reader, count(*) AS n, sum(fine) AS fines, count(fine) AS fined,
             sum(days) AS days, max(day) AS latest, count(DISTINCT days) AS lengths FROM loan
             GROUP BY book, reader$$);
SELECT ask($$SELECT reader, count(id), sum(days) / 7 AS weeks, avg(fine), max(day) FROM loan
             GROUP BY reader$$);
SELECT ask($$SELECT count(*), sum(fine) FROM loan WHERE book > 99$$);
SELECT ask($$SELECT count(DISTINCT reader), min(book), sum(book) FROM loan$$);
SELECT ask($$SELECT sum(days) FILTER (WHERE reader = 1) AS one,
             sum(CASE WHEN reader = 2 THEN fine ELSE 0 END) AS two FROM loan$$);
SELECT ask($$SELECT book, reader, grouping(book, reader), count(*) FROM loan
             GROUP BY CUBE (book, reader)$$);
SELECT ask($$SELECT book, count(*) FROM loan WHERE reader = 1 GROUP BY ROLLUP (book, reader)$$);
SELECT ask($$SELECT DISTINCT reader FROM loan$$);
SELECT ask($$SELECT reader FROM loan$$);

-- What does not roll up serves the same groups.
SELECT ask($$SELECT book, count(DISTINCT days) FROM loan WHERE reader = 2 GROUP BY book$$);
SELECT ask($$SELECT count(DISTINCT days) FROM loan WHERE reader = 2 AND book = 99$$);
SELECT ask($$SELECT b.id, genre, reader, count(DISTINCT days) FROM loan JOIN book b ON b.id = book
             GROUP BY b.id, reader$$);
SELECT ask($$SELECT book, count(DISTINCT days) FROM loan GROUP BY book$$);

-- A total has a row even for no rows.
CALL given($$SELECT count(*) AS n, max(days) AS longest FROM loan WHERE days > 99$$);
SELECT ask($$SELECT count(*), max(days) FROM loan WHERE days > 99$$);
SELECT ask($$SELECT town, count(*) FROM loan, branch WHERE days > 99 GROUP BY town$$);
SELECT ask($$SELECT max(1) FROM loan WHERE days > 99$$);
CALL given($$SELECT book, count(*) AS n FROM loan GROUP BY book HAVING sum(days) > 45$$);
SELECT ask($$SELECT book, count(*) FROM loan GROUP BY book HAVING sum(days) > 45 AND book > 2$$);
SELECT ask($$SELECT * FROM (SELECT book, sum(days) AS total FROM loan GROUP BY book) q
             WHERE total > 40$$);
SELECT ask($$SELECT count(*) FROM loan HAVING sum(days) > 45$$);

-- Grouping sets in the view.
CALL given($$SELECT book, reader, grouping(book, reader) AS level, count(DISTINCT days) AS n
             FROM loan GROUP BY CUBE (book, reader)$$);
SELECT ask($$SELECT reader, count(DISTINCT days) FROM loan GROUP BY reader$$);
SELECT ask($$SELECT count(DISTINCT days) FROM loan$$);
SELECT ask($$SELECT book, reader, count(DISTINCT days) FROM loan GROUP BY ROLLUP (book, reader)$$);
CALL given($$SELECT book, days, count(*) AS n FROM loan GROUP BY ROLLUP (book, days)$$);
SELECT ask($$SELECT book, count(*) FROM loan GROUP BY book$$);
CALL given($$SELECT reader, count(*) AS n FROM loan GROUP BY ROLLUP (reader)$$);
SELECT ask($$SELECT reader, count(*) FROM loan GROUP BY ROLLUP (reader)$$);
SELECT ask($$SELECT reader, count(*) FROM loan GROUP BY reader$$);
CALL given($$SELECT book, days, count(*) AS n FROM loan GROUP BY ROLLUP (book, days)
             HAVING days IS NOT NULL$$);
SELECT ask($$SELECT book, count(*) FROM loan GROUP BY book$$);

-- A domain's values are those of its base type.
CREATE DOMAIN amount AS numeric(6,2);
CREATE TABLE fee AS SELECT book, fine::amount AS paid FROM loan;
CALL given($$SELECT book, sum(paid), count(paid) FROM fee GROUP BY book$$);
SELECT ask($$SELECT avg(paid), sum(paid * 2) FROM fee$$);
