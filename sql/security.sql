-- Maintenance takes nothing from the writer's or the reader's role, and shows them nothing.
\i include/routes.sql
SET livemv.rewrite = force;

CREATE ROLE regress_owner;
CREATE ROLE regress_writer;
CREATE ROLE regress_reader;
GRANT CREATE ON SCHEMA public TO regress_owner;
CREATE SCHEMA own AUTHORIZATION regress_writer;
GRANT USAGE ON SCHEMA own TO PUBLIC;
CREATE FUNCTION own.fee(int) RETURNS int LANGUAGE sql IMMUTABLE RETURN 1000;
CREATE OPERATOR own.- (LEFTARG = int, RIGHTARG = int, FUNCTION = int4mul);

SET ROLE regress_owner;
CREATE TABLE payments (account int, amount int);
CREATE TABLE accounts (account int PRIMARY KEY, pin text);
INSERT INTO accounts VALUES (1, '11'), (2, '22'), (3, 'secret');
INSERT INTO payments SELECT 9, 1 FROM generate_series(1, 20000);
ANALYZE payments;
GRANT INSERT ON payments TO regress_writer;
CREATE FUNCTION fee(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN 1; END';
CREATE FUNCTION net(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1 - fee($1); END';
CREATE MATERIALIZED VIEW at_once WITH (livemv.maintenance = immediate) AS
  SELECT pin::int, sum(net(amount)) FROM payments JOIN accounts USING (account) GROUP BY 1;
CREATE MATERIALIZED VIEW logged WITH (livemv.maintenance = deferred) AS
  SELECT account, sum(net(amount)) FROM payments GROUP BY 1;
CREATE MATERIALIZED VIEW marked WITH (livemv.maintenance = manual, livemv.on_stale = compute) AS
  SELECT sum(net(amount)) FROM payments;
GRANT SELECT ON logged, marked TO regress_writer;

-- An insert-only writer, whose search_path hides a function, an operator and a table.
SET ROLE regress_writer;
CREATE TEMP TABLE accounts AS SELECT 1 AS account, '99' AS pin;
SET search_path = own, pg_catalog, public;
INSERT INTO payments VALUES (1, 10), (2, 20);
SHOW search_path;
SELECT current_user;

-- The same role as a reader of pending changes, and of a definition.
TABLE logged ORDER BY 1;
SELECT route('TABLE logged');
TABLE marked;
TABLE at_once;
RESET search_path;
DROP TABLE pg_temp.accounts;
SET ROLE regress_owner;
TABLE at_once ORDER BY 1;
SELECT route('TABLE at_once');

-- A reader of the source gets pending changes with no right on the view or its log.
GRANT SELECT ON payments TO regress_reader;
SET ROLE regress_reader;
SELECT sum(net(amount)) FROM payments WHERE account = 1;
SELECT route('SELECT sum(net(amount)) FROM payments WHERE account = 1');

-- But not under a search_path that could give the names in a function's body another meaning.
PREPARE netted AS SELECT sum(public.net(amount)) FROM public.payments WHERE account = 1;
SET search_path = own, public;
EXECUTE netted;
SELECT route('EXECUTE netted');
SELECT reason FROM livemv.explain_rewrite('SELECT sum(net(amount)) FROM payments')
WHERE view = 'logged'::regclass;
RESET search_path;
EXECUTE netted;
SELECT route('EXECUTE netted');
RESET ROLE;
BEGIN;
ALTER FUNCTION net SET search_path = public;
ALTER FUNCTION fee SET search_path = public;
REFRESH MATERIALIZED VIEW logged;
SET LOCAL search_path = own, public;
EXECUTE netted;
SELECT route('EXECUTE netted');
ROLLBACK;

-- A fold that fails on a value tells neither the writer nor a bystander what it was.
SET ROLE regress_writer;
INSERT INTO payments VALUES (3, 30);
SELECT stale_reason, last_error FROM livemv.status WHERE view = 'at_once'::regclass;
SELECT * FROM livemv.explain_rewrite('SELECT count(*) FROM payments');
SELECT livemv.verify('at_once');
\set VERBOSITY sqlstate
SELECT livemv.refresh('at_once');
\set VERBOSITY default
SET ROLE regress_reader;
SELECT view, used FROM livemv.explain_rewrite('SELECT count(*) FROM payments')
WHERE reason ~ 'secret';

-- Nor a monitor, nor one who may read the view alone: by name, by verify, or through a view on it.
RESET ROLE;
GRANT SELECT, TRIGGER ON at_once TO regress_reader;
GRANT CREATE ON SCHEMA public TO regress_reader;
GRANT pg_monitor TO regress_reader;
CREATE MATERIALIZED VIEW plainly AS SELECT pin::int FROM accounts WHERE account <> 3;
SELECT livemv.enable('plainly', maintenance => 'deferred');
GRANT SELECT, TRIGGER ON plainly TO regress_reader;
SET ROLE regress_reader;
CREATE MATERIALIZED VIEW on_top WITH (livemv.maintenance = deferred) AS TABLE plainly;
RESET ROLE;
INSERT INTO accounts VALUES (5, 'private');
SET ROLE regress_reader;
SELECT last_error FROM livemv.status WHERE view = 'at_once'::regclass;
TABLE at_once;
\echo :LAST_ERROR_SQLSTATE
TABLE plainly;
TABLE on_top;
SET client_min_messages = warning;
SELECT livemv.verify('plainly');
RESET client_min_messages;
SELECT livemv.refresh('on_top');
RESET ROLE;
GRANT SELECT ON accounts TO regress_reader;
SET ROLE regress_reader;
TABLE plainly;
SELECT last_error FROM livemv.status WHERE view = 'at_once'::regclass;
RESET ROLE;
REVOKE SELECT ON accounts, at_once FROM regress_reader;
DROP MATERIALIZED VIEW on_top, plainly;
DELETE FROM accounts WHERE account = 5;

-- Nor a writer whose commit fails for a maintained table's sake.
CREATE TABLE wanted (account int);
CREATE TABLE pins (pin int CHECK (pin > 11));
SELECT livemv.maintain_table('pins', 'SELECT pin::int FROM wanted JOIN accounts USING (account)');
GRANT INSERT ON wanted TO regress_writer;
SET ROLE regress_writer;
INSERT INTO wanted VALUES (3);
INSERT INTO wanted VALUES (1);
RESET ROLE;
DROP TABLE pins, wanted;

-- Nor do the side relations, or their statistics.
RESET ROLE;
DELETE FROM payments WHERE account = 3;
SET client_min_messages = error;
ANALYZE;
RESET client_min_messages;
SELECT count(*) > 0, bool_or(has_any_column_privilege('regress_reader', oid, 'SELECT'))
FROM pg_class WHERE relnamespace = 'livemv_store'::regnamespace AND relkind = 'm';
SET ROLE regress_reader;
SELECT count(*) FROM pg_stats WHERE tablename ~ '^livemv_|^at_once';

-- A rewritten query through a plain view needs the rights that the view would ask for.
SET ROLE regress_owner;
CREATE MATERIALIZED VIEW copied WITH (livemv.rewrite) AS TABLE accounts;
CREATE VIEW as_owner AS TABLE accounts;
CREATE VIEW as_invoker WITH (security_invoker) AS TABLE accounts;
CREATE VIEW fenced WITH (security_barrier) AS SELECT * FROM accounts WHERE account * 1 * 1 = 1;
CREATE FUNCTION shown(text) RETURNS bool LANGUAGE plpgsql IMMUTABLE COST 0.001
  AS $$ BEGIN RAISE NOTICE 'sees %', $1; RETURN true; END $$;
GRANT SELECT ON as_owner, as_invoker, fenced TO regress_reader;
SELECT route('TABLE as_invoker');
SET ROLE regress_reader;
SELECT route('TABLE as_owner');
TABLE as_invoker;
SELECT route('SELECT * FROM fenced WHERE shown(pin)');

-- A live view on such views reads what its owner may, and keeps their barriers.
RESET ROLE;
GRANT CREATE ON SCHEMA public TO regress_reader;
GRANT TRIGGER ON accounts TO regress_reader;
SET ROLE regress_reader;
CREATE MATERIALIZED VIEW invoked AS TABLE as_invoker WITH NO DATA;
SELECT livemv.enable('invoked');
CREATE MATERIALIZED VIEW peeking WITH (livemv.rewrite) AS SELECT * FROM fenced WHERE shown(pin);
SET ROLE regress_owner;
INSERT INTO accounts VALUES (4, 'hidden');
UPDATE accounts SET pin = '12' WHERE account = 1;
SET ROLE regress_reader;
SELECT *, livemv.is_fresh('peeking') FROM peeking;

-- The same in a fold that joins to the view, and behind a MATERIALIZED CTE.
CREATE TABLE probes (k int);
CREATE MATERIALIZED VIEW probing WITH (livemv.rewrite) AS
  SELECT k, pin FROM probes JOIN fenced ON k >= account WHERE shown(pin);
INSERT INTO probes VALUES (4);
SELECT *, livemv.is_fresh('probing') FROM probing;
SET ROLE regress_owner;
CREATE MATERIALIZED VIEW numbers WITH (livemv.rewrite) AS
  WITH digits AS MATERIALIZED (SELECT pin FROM accounts WHERE account * 1 * 1 * 1 * 1 < 3)
  SELECT pin FROM digits WHERE pin::int > 20;
SELECT *, livemv.is_fresh('numbers') FROM numbers;

RESET ROLE;
SET client_min_messages = warning;
DROP OWNED BY regress_owner, regress_writer, regress_reader CASCADE;
DROP ROLE regress_owner, regress_writer, regress_reader;
