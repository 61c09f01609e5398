\i include/matching.sql

-- Each way to pair a self-join.
CALL given($$SELECT a.genre AS first, b.genre AS second, b.pages FROM book a
             JOIN book b ON a.sequel = b.id$$);
SELECT ask($$SELECT x.genre AS x, y.genre AS y FROM book x JOIN book y ON y.sequel = x.id
             WHERE x.pages > 50$$);
SELECT ask($$SELECT x.genre FROM book x JOIN book y ON y.sequel = x.branch$$);

-- More tables in the query.
CALL given($$SELECT book, count(*) AS n, sum(days) AS total FROM loan GROUP BY book$$);
SELECT ask($$SELECT genre, sum(days) AS days, sum(price) AS price, sum(days * price) AS both
             FROM loan JOIN book b ON b.id = book GROUP BY genre$$);
SELECT ask($$SELECT genre, count(*) AS all_rows, count(l.id), sum(days) FROM book b
             LEFT JOIN loan l ON b.id = book GROUP BY genre$$);
SELECT ask($$SELECT count(*) FROM loan JOIN reader r ON r.id = reader$$);

-- Joining back, through a second table too.
CALL given($$SELECT b.id, sum(days) AS total FROM loan JOIN book b ON b.id = book
             JOIN branch h ON h.id = branch GROUP BY b.id$$);
SELECT ask($$SELECT town, sum(days) FROM loan JOIN book b ON b.id = book
             JOIN branch h ON h.id = branch GROUP BY town$$);

-- More tables in the view.
CALL given($$SELECT days, reader, town FROM loan JOIN book b ON b.id = book
             JOIN branch h ON h.id = branch LEFT JOIN reader r ON r.id = reader$$);
SELECT ask($$SELECT days FROM loan$$);
SELECT ask($$SELECT days FROM loan LEFT JOIN book b ON b.id = book
             JOIN reader r ON r.id = reader$$);
BEGIN;
ALTER TABLE loan ALTER CONSTRAINT loan_book_fkey DEFERRABLE;
SELECT ask($$SELECT days FROM loan$$);
ROLLBACK;

-- A plan does not outlive the key that it relies on.
SET livemv.rewrite = force;
PREPARE lengths AS SELECT days FROM loan;
SELECT reads('EXECUTE lengths');
BEGIN;
ALTER TABLE book DROP CONSTRAINT book_branch_fkey;
SELECT reads('EXECUTE lengths');
ROLLBACK;
RESET livemv.rewrite;
CALL given($$SELECT genre, max(pages) AS longest, count(*) AS n FROM book b
             LEFT JOIN loan l ON b.id = book GROUP BY genre$$);
SELECT ask($$SELECT genre, max(pages) FROM book GROUP BY genre$$);
SELECT ask($$SELECT genre, count(*) FROM book GROUP BY genre$$);
CALL given($$SELECT b.id, genre, count(l.id) FROM book b LEFT JOIN loan l ON b.id = book
             GROUP BY b.id$$);
SELECT ask($$SELECT genre FROM book$$);
CALL given($$SELECT branch, sum(price * pages) FROM book WHERE id < 7 GROUP BY branch$$);
SELECT ask($$SELECT town, sum(price * pages) FROM book JOIN branch h ON h.id = branch
             GROUP BY town$$);

-- Outer joins.
CALL given($$SELECT l.id AS loan, r.id AS reader, club
             FROM loan l FULL JOIN reader r ON r.id = l.reader$$);
SELECT ask($$SELECT l.id, club FROM reader r FULL JOIN loan l ON l.reader = r.id$$);
SELECT ask($$SELECT l.id, club FROM loan l RIGHT JOIN reader r ON r.id = l.reader$$);
SELECT ask($$SELECT l.id, club FROM loan l JOIN reader r ON r.id = l.reader$$);
SELECT ask($$SELECT r.id FROM reader r LEFT JOIN loan l ON r.id = l.reader WHERE l.id IS NULL$$);
CALL given($$SELECT days, club FROM loan l LEFT JOIN reader r ON r.id = l.reader$$);
SELECT ask($$SELECT days FROM loan l JOIN reader r ON r.id = l.reader WHERE club = 'red'$$);
SELECT ask($$SELECT days, club FROM loan l JOIN reader r ON r.id = l.reader$$);
SELECT ask($$SELECT days, club FROM loan l
             LEFT JOIN reader r ON r.id = l.reader AND club = 'red'$$);
CALL given($$SELECT town, genre, days FROM branch h LEFT JOIN (book b
             LEFT JOIN loan l ON l.book = b.id) ON b.branch = h.id$$);
SELECT ask($$SELECT town, genre, days FROM branch h LEFT JOIN book b ON b.branch = h.id
             LEFT JOIN loan l ON l.book = b.id$$);
CALL given($$SELECT reader, coalesce(fine, 0) AS due FROM loan$$);
SELECT ask($$SELECT r.id, coalesce(fine, 0) FROM reader r LEFT JOIN loan l ON l.reader = r.id$$);

-- The search is bounded.
SELECT string_agg(format('book b%s', i), ', ') AS books, string_agg(format('b%s.sequel = b%s.id',
             i - 1, i), ' AND ') FILTER (WHERE i > 1) AS chain FROM generate_series(1, 20) i \gset
CALL given(format('SELECT b1.pages FROM %s WHERE %s', :'books', :'chain'));
SELECT reads(format('SELECT b1.pages FROM %s WHERE %s', :'books', :'chain'));
SELECT reads(format('SELECT b1.price FROM %s WHERE %s', :'books', :'chain'));

-- A count tells which groups of an outer join the inner join has.
CALL given($$SELECT r.id, club, count(l.id) AS n, sum(days) AS days, count(r.id) AS joined
             FROM reader r LEFT JOIN loan l ON l.reader = r.id GROUP BY r.id$$);
SELECT ask($$SELECT club, count(*), avg(days) FROM loan JOIN reader r ON r.id = reader GROUP BY 1$$);
SELECT ask($$SELECT reader, count(reader), sum(days) FROM loan WHERE reader IS NOT NULL GROUP BY 1$$);
SELECT ask($$SELECT reader, count(*) FROM loan GROUP BY 1$$);
CALL given($$SELECT town, count(*) AS n, count(b.id) AS books, sum(coalesce(pages, 7)) AS padded
             FROM branch h LEFT JOIN book b ON b.branch = h.id AND h.floors > 0 GROUP BY town$$);
SELECT ask($$SELECT town, count(*) FROM branch h JOIN book b ON b.branch = h.id AND h.floors > 0
             GROUP BY town$$);
SELECT ask($$SELECT town, sum(coalesce(pages, 7)) FROM branch h
             JOIN book b ON b.branch = h.id AND h.floors > 0 GROUP BY town$$);
CALL given($$SELECT h.id, count(genre) AS n FROM branch h LEFT JOIN book b ON b.branch = h.id GROUP BY 1$$);
SELECT ask($$SELECT DISTINCT branch FROM book$$);

-- A row at the end of a chain shows those before it, unless its join can do without them.
CALL given($$SELECT town, count(l.id) AS n FROM branch h LEFT JOIN book b ON b.branch = h.id
             LEFT JOIN loan l ON l.book = b.id GROUP BY 1$$);
SELECT ask($$SELECT town, count(*) FROM branch h JOIN book b ON b.branch = h.id
             JOIN loan l ON l.book = b.id GROUP BY 1$$);
CALL given($$SELECT town, count(l.id) AS n FROM branch h LEFT JOIN book b ON b.branch = h.id
             LEFT JOIN loan l ON l.book = coalesce(b.id, 1) GROUP BY 1$$);
SELECT ask($$SELECT town, count(*) FROM branch h JOIN book b ON b.branch = h.id
             JOIN loan l ON l.book = coalesce(b.id, 1) GROUP BY 1$$);

-- The optional side alone. Its column that is equal to the other side's does not show its presence.
CALL given($$SELECT h.id, pages FROM branch h LEFT JOIN book b ON b.branch = h.id$$);
SELECT ask($$SELECT branch, pages FROM book$$);
CALL given($$SELECT h.id, genre FROM branch h LEFT JOIN book b ON b.branch = h.id$$);
SELECT ask($$SELECT branch, genre FROM book WHERE branch > 1$$);

-- A stricter ON clause, where the join finds one row at most.
CALL given($$SELECT l.id, days, club FROM loan l LEFT JOIN reader r ON r.id = reader$$);
SELECT ask($$SELECT l.id, club FROM loan l LEFT JOIN reader r ON r.id = reader AND days > 3$$);
SELECT ask($$SELECT club, count(*) FROM loan LEFT JOIN (SELECT * FROM reader WHERE club <> 'red') r
             ON r.id = reader WHERE club IS NULL OR days = 1 GROUP BY club$$);
CALL given($$SELECT r.id, days FROM reader r LEFT JOIN loan ON r.id = reader$$);
SELECT ask($$SELECT r.id, days FROM reader r LEFT JOIN loan ON r.id = reader AND days > 3$$);

-- UNION from UNION ALL, and not the reverse.
CALL given($$SELECT days FROM loan UNION ALL SELECT pages FROM book$$);
SELECT ask($$SELECT pages FROM book UNION SELECT days FROM loan$$);
CALL given($$SELECT days FROM loan UNION SELECT pages FROM book$$);
SELECT ask($$SELECT days FROM loan UNION ALL SELECT pages FROM book$$);

-- Views that the matcher never sees.
CREATE TABLE whole (k int) PARTITION BY LIST (k);
CREATE TABLE part PARTITION OF whole FOR VALUES IN (1);
CALL given($$SELECT k FROM part$$);
SELECT reason FROM livemv.explain_rewrite('SELECT k FROM whole');
SELECT reason FROM livemv.explain_rewrite('DELETE FROM part');
