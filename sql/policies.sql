-- A reader's row-level policies are applied on top of a view, before anything that could leak.
\set ECHO none
\i include/matching.sql
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
CREATE ROLE regress_clerk;
CREATE ROLE regress_guest;
CREATE TABLE staff (login name, branch int);
INSERT INTO staff VALUES ('regress_clerk', 2), ('regress_clerk', 3);
GRANT SELECT ON branch, book, reader, loan, staff TO PUBLIC;

CREATE FUNCTION clerk(query text) RETURNS text SET role = regress_clerk RETURN ask(query);

-- Replaces a table's policies by one, or by none.
CREATE PROCEDURE policy(target regclass, condition text) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('DROP POLICY IF EXISTS p ON %s', target);
  EXECUTE format('ALTER TABLE %s %s ROW LEVEL SECURITY', target,
                 CASE WHEN condition IS NULL THEN 'DISABLE' ELSE 'ENABLE' END);
  IF condition IS NOT NULL THEN
    EXECUTE format('CREATE POLICY p ON %s TO regress_clerk USING (%s)', target, condition);
  END IF;
END $$;

-- The planner would like to call it first. It fails on a value that only hidden rows have.
CREATE FUNCTION peek(value anyelement, hidden text[]) RETURNS bool LANGUAGE plpgsql IMMUTABLE COST 0.0001 AS $$
BEGIN
  IF value::text = ANY (hidden) THEN RAISE 'saw %', value; END IF;
  RETURN true;
END $$;
CREATE FUNCTION own_branch(int) RETURNS bool LANGUAGE plpgsql STABLE COST 10000
  AS $$ BEGIN RETURN $1 = current_setting('library.branch')::int; END $$;
SET library.branch = 2;

-- On a view's keys.
CALL policy('book', 'own_branch(branch)');
CALL given('SELECT branch, genre, count(*), sum(price) FROM book GROUP BY 1, 2');
SELECT clerk('SELECT genre, avg(price) FROM book GROUP BY 1');
SELECT clerk('SELECT count(*) FROM book');
SELECT clerk('SELECT count(*) FROM book WHERE branch = 1');
SELECT clerk($$SELECT count(*) FROM book WHERE peek(branch, '{1,3}')$$);
SELECT clerk($$SELECT genre FROM book GROUP BY branch, genre HAVING peek(sum(price), '{30.00,27.50,5.00}')$$);
SELECT clerk($$SELECT * FROM (SELECT DISTINCT branch FROM book) b WHERE peek(branch, '{1,3}')$$);
SELECT clerk($$SELECT count(*) FROM book WHERE 1 / (branch - 1) = 1$$);
SELECT clerk('SELECT town, count(genre) FROM branch LEFT JOIN book ON book.branch = branch.id GROUP BY 1');
SET ROLE regress_clerk;
SET livemv.rewrite = force;
EXPLAIN (COSTS OFF) SELECT count(*) FROM book WHERE peek(genre, '{}');
RESET ROLE;

-- A role with no policy sees nothing, and the owner sees everything.
SET ROLE regress_guest;
SELECT count(*), sum(price) FROM book;
RESET ROLE;
SELECT ask('SELECT count(*), sum(price) FROM book');

-- A cached plan follows the role, its settings, row_security and the policies.
PREPARE counted AS SELECT count(*) FROM book;
EXECUTE counted;
SET ROLE regress_clerk;
EXECUTE counted;
SELECT reads('EXECUTE counted');
SET library.branch = 4;
EXECUTE counted;
SET library.branch = 2;
SET row_security = off;
EXECUTE counted;
RESET row_security;
SET ROLE regress_guest;
EXECUTE counted;
RESET ROLE;
ALTER ROLE regress_guest BYPASSRLS;
DISCARD PLANS; -- which not every release does by itself
SET ROLE regress_guest;
EXECUTE counted;
RESET ROLE;
ALTER ROLE regress_guest NOBYPASSRLS;
CREATE POLICY no_crime ON book AS RESTRICTIVE USING (genre <> 'crime');
SET ROLE regress_clerk;
EXECUTE counted;
SELECT reads('EXECUTE counted');
RESET ROLE;
DROP POLICY no_crime ON book;

-- So does one that has a function's body in it.
CREATE FUNCTION stock() RETURNS SETOF bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM book';
PREPARE stocked AS SELECT * FROM stock();
EXECUTE stocked;
SET ROLE regress_clerk;
EXECUTE stocked;
SELECT reads('EXECUTE stocked');
RESET ROLE;

-- A plain view has its owner's policies, or with security_invoker its reader's.
CREATE VIEW as_owner AS TABLE book;
CREATE VIEW as_invoker WITH (security_invoker) AS TABLE book;
CREATE VIEW as_clerk WITH (security_barrier) AS SELECT * FROM book WHERE genre || '' = 'poetry';
ALTER VIEW as_clerk OWNER TO regress_clerk;
GRANT SELECT ON as_owner, as_invoker TO PUBLIC;
SELECT clerk('SELECT count(*) FROM as_owner');
SELECT clerk('SELECT count(*) FROM as_invoker');
CALL given('TABLE book');
SELECT ask($$SELECT id FROM as_clerk WHERE peek(id, '{2,3,4,5,6,7,8,9,10,11,12}')$$);

-- Policies with a subquery, with a whole row, and with no column.
CALL policy('book', 'branch IN (SELECT branch FROM staff WHERE login = current_user)');
SELECT clerk($$SELECT id FROM book WHERE peek(branch, '{1}')$$);
CALL policy('book', 'EXISTS (SELECT FROM staff s WHERE login = current_user AND s.branch = book.branch)');
SELECT clerk($$SELECT id FROM book WHERE peek(branch, '{1}')$$);
SET ROLE regress_clerk;
PREPARE listed AS SELECT id FROM book;
SELECT reads('EXECUTE listed');
RESET ROLE;
REVOKE SELECT ON staff FROM PUBLIC;
SET ROLE regress_clerk;
EXECUTE listed;
RESET ROLE;
CALL policy('book', $$book::text LIKE '%poetry%'$$);
SELECT clerk('SELECT id FROM book');
CALL policy('book', $$current_user = 'somebody'$$);
CALL given('SELECT count(*), sum(price) FROM book');
SELECT clerk('SELECT count(*), sum(price) FROM book');

-- A volatile policy would be called for other rows, or fewer times.
CALL policy('book', 'random() < 2');
SELECT clerk('SELECT count(*) FROM book');
CALL given('SELECT id FROM book UNION ALL SELECT id FROM branch');
SELECT clerk('SELECT id FROM book UNION ALL SELECT id FROM branch');
CALL policy('book', 'id IN (SELECT id FROM branch WHERE random() < 2)');
SELECT clerk('SELECT id FROM book UNION ALL SELECT id FROM branch');

-- A policy raises no error for a row that the view lacks, as for one that a partial index lacks.
CALL policy('book', '10 / (id - 1) > 0');
CALL given('SELECT id FROM book WHERE id % 4 = 0');
SET ROLE regress_clerk;
SET livemv.rewrite = off;
SELECT count(*) FROM book WHERE id % 4 = 0;
SET livemv.rewrite = force;
SELECT count(*) FROM book WHERE id % 4 = 0;
RESET ROLE;
BEGIN;
CREATE INDEX ON book (id) WHERE id % 4 = 0;
SET LOCAL enable_seqscan = off;
SET LOCAL livemv.rewrite = off;
SET LOCAL ROLE regress_clerk;
SELECT count(*) FROM book WHERE id % 4 = 0;
ROLLBACK;
CALL given('SELECT count(*), sum(price) FROM book');

-- A column that the policy tests must be in the view. Neither a join back nor the query's own
-- conditions may stand in for it.
CALL policy('book', 'own_branch(branch)');
SELECT clerk('SELECT count(*) FROM book');
CALL given('SELECT id, genre FROM book WHERE pages >= 0');
SELECT clerk('SELECT id FROM book WHERE pages >= 0');
CALL given('SELECT id, branch FROM book WHERE pages >= 0');
SELECT clerk($$SELECT genre FROM book WHERE pages >= 0 AND peek(id, '{2,3}')$$);
CALL policy('book', 'branch = 2');
SELECT clerk($$SELECT id FROM book WHERE pages >= 0 AND branch * 1 = 2 AND branch IN (2, 2) AND peek(id, '{2,3}')$$);

-- A view's conditions can imply a policy, and a policy a view's. The sources add what the view lacks.
CALL given('SELECT genre, count(*) FROM book WHERE branch = 2 GROUP BY 1');
SELECT clerk('SELECT count(*) FROM book');
CALL policy('book', 'own_branch(branch)');
CALL given('SELECT id, branch, pages FROM book WHERE pages > 60');
SELECT clerk($$SELECT id FROM book WHERE peek(branch, '{1,3}')$$);

-- Totals, windows and limits have seen the hidden rows.
CALL policy('book', 'coalesce(own_branch(branch), true)');
CALL given('SELECT branch, grouping(branch), count(*) FROM book GROUP BY ROLLUP (branch)');
SELECT clerk($$SELECT branch FROM book GROUP BY 1 HAVING peek(count(*), '{12}')$$);
SELECT clerk('SELECT branch, count(*) FROM book GROUP BY ROLLUP (branch)');
CALL given('SELECT branch, rank() OVER (ORDER BY id) AS overall, rank() OVER (PARTITION BY branch ORDER BY id) FROM book');
SELECT clerk('SELECT rank() OVER (PARTITION BY branch ORDER BY id) FROM book');
SELECT clerk('SELECT rank() OVER (ORDER BY id) FROM book');
CALL given('SELECT id, branch FROM book ORDER BY id LIMIT 3');
SELECT clerk('SELECT id, branch FROM book ORDER BY id LIMIT 3');

-- Joins. A foreign key does not promise a row that the reader can see.
CALL policy('book', 'own_branch(branch)');
CALL policy('loan', 'days > 2');
CALL given('SELECT l.id, days, branch, genre FROM loan l JOIN book b ON b.id = l.book');
SELECT clerk($$SELECT genre FROM loan l JOIN book b ON b.id = l.book WHERE peek(days * 10 + branch, '{12,31}')$$);
SELECT clerk('SELECT sum(days) FROM loan');
SELECT clerk('SELECT days, genre FROM loan l LEFT JOIN book b ON b.id = l.book');
CALL given('SELECT l.id, days, b.id AS book, branch, genre FROM loan l LEFT JOIN book b ON b.id = l.book AND pages > 0');
SELECT clerk('SELECT days, genre FROM loan l LEFT JOIN book b ON b.id = l.book AND pages > 0');
SELECT clerk('SELECT days, genre FROM loan l JOIN book b ON b.id = l.book AND pages > 0');

-- The view's join implies the policy, but only in the rows where it found a partner.
CALL policy('book', NULL);
CALL given('SELECT l.id, days, b.id AS book, pages FROM loan l LEFT JOIN book b ON b.id = l.book AND days > 2');
SELECT clerk($$SELECT l.id FROM loan l JOIN book b ON b.id = l.book AND days > 2
               WHERE pages + 0 > 10 AND peek(days, '{0,1,2}')$$);
CALL policy('loan', NULL);
CALL policy('book', $$branch = current_setting('library.branch')::int$$);
CALL policy('branch', $$id = current_setting('library.branch')::int$$);
CALL given('SELECT r.id, town, count(b.id) FROM branch r LEFT JOIN book b ON b.branch = r.id GROUP BY 1');
SELECT clerk('SELECT r.id, count(b.id) FROM branch r LEFT JOIN book b ON b.branch = r.id GROUP BY 1');

-- A view's subqueries have read the hidden rows.
CALL policy('branch', NULL);
CALL given('SELECT id, n FROM branch JOIN (SELECT branch, count(*) AS n FROM book GROUP BY 1) b ON branch = id');
SELECT clerk('SELECT id, n FROM branch JOIN (SELECT branch, count(*) AS n FROM book GROUP BY 1) b ON branch = id');
CALL given('SELECT id FROM branch r WHERE EXISTS (SELECT FROM book WHERE branch = r.id)');
SELECT clerk('SELECT id FROM branch r WHERE EXISTS (SELECT FROM book WHERE branch = r.id)');
CALL given('SELECT branch FROM book UNION ALL SELECT id FROM branch');
SELECT clerk('SELECT branch FROM book UNION ALL SELECT id FROM branch');

-- A view on a view.
CALL policy('book', 'own_branch(branch)');
CALL given('SELECT branch, genre, count(*) AS n FROM book GROUP BY 1, 2');
CALL given('SELECT branch, sum(n) FROM v GROUP BY 1', 'v2');
SELECT clerk($$SELECT count(*) FROM book WHERE peek(branch, '{1,3}')$$);

-- Pending changes pass the policy too, and max_staleness excuses no row that it may hide by now.
CALL given('SELECT id, branch FROM book');
SELECT livemv.enable('v', maintenance => 'deferred', max_staleness => '1 hour');
UPDATE book SET branch = 1 WHERE id = 1;
UPDATE book SET branch = 2 WHERE id = 2;
SELECT clerk($$SELECT id FROM book WHERE peek(id, '{1,3}')$$);
SELECT reason FROM livemv.explain_rewrite('SELECT id FROM book');
SET ROLE regress_clerk;
SELECT reason FROM livemv.explain_rewrite('SELECT id FROM book');
RESET ROLE;
SELECT livemv.enable('v', maintenance => 'manual');
UPDATE book SET branch = 3 WHERE id = 2;
SELECT clerk('SELECT id FROM book');
DROP MATERIALIZED VIEW v;
CREATE MATERIALIZED VIEW v WITH (livemv.refresh_every = '1 hour', livemv.max_staleness = '1 hour')
  AS SELECT id, days FROM loan WHERE back < statement_timestamp();
CALL policy('loan', 'back < statement_timestamp()');
SELECT clerk('SELECT id FROM loan');
DROP MATERIALIZED VIEW v;

-- A view whose own owner is filtered answers nobody, and what it held then is never taken for whole.
GRANT CREATE ON SCHEMA public TO regress_clerk;
ALTER TABLE book OWNER TO regress_clerk;
SET ROLE regress_clerk;
CREATE MATERIALIZED VIEW v WITH (livemv.maintenance = immediate) AS SELECT branch, count(*) FROM book GROUP BY 1;
SELECT ask('SELECT count(*) FROM book');
ALTER TABLE book FORCE ROW LEVEL SECURITY;
RESET ROLE;
SELECT ask('SELECT count(*) FROM book');
INSERT INTO book VALUES (13, 4, 'maps', 10, 1);
REFRESH MATERIALIZED VIEW v;
ALTER TABLE book NO FORCE ROW LEVEL SECURITY;
SELECT answer('SELECT count(*) FROM book', 'force') = answer('SELECT count(*) FROM book', 'off');
SELECT sum(count) FROM v;

DROP OWNED BY regress_clerk, regress_guest CASCADE;
DROP ROLE regress_clerk, regress_guest;
