-- The constraints, triggers and policies of a maintained table.
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
CREATE TABLE accounts (id int PRIMARY KEY, name text);
CREATE TABLE entries (account int, amount int);
INSERT INTO accounts VALUES (1, 'ann'), (2, 'bob');
INSERT INTO entries VALUES (1, 10), (2, 20);
CREATE VIEW state AS SELECT view, fresh, livemv.verify(view) FROM livemv.status;

CREATE TABLE balances (
  account int PRIMARY KEY REFERENCES accounts,
  balance bigint NOT NULL CONSTRAINT solvent CHECK (balance >= 0),
  place bigint UNIQUE);
SELECT livemv.maintain_table('balances', $$
  SELECT account, sum(amount), rank() OVER (ORDER BY sum(amount) DESC) FROM entries GROUP BY 1 $$);

-- Only the state at commit counts.
BEGIN;
INSERT INTO entries VALUES (1, -50);
SELECT balance FROM balances WHERE account = 1;
INSERT INTO entries VALUES (1, 45);
COMMIT;
BEGIN;
INSERT INTO entries VALUES (1, -50);
COMMIT;
INSERT INTO entries VALUES (1, 15);
INSERT INTO entries VALUES (3, 1);
INSERT INTO accounts VALUES (3, 'cy');
INSERT INTO entries VALUES (3, NULL);
BEGIN ISOLATION LEVEL SERIALIZABLE;
INSERT INTO entries VALUES (1, -50);
COMMIT;
-- Two rows exchange their unique values.
INSERT INTO entries VALUES (1, 100);
SET enable_seqscan = off;
SELECT * FROM balances WHERE place > 0 ORDER BY place;
RESET enable_seqscan;
TABLE state;

-- A foreign key in either direction is checked against the query's rows.
CREATE TABLE notes (account int REFERENCES balances);
BEGIN;
INSERT INTO entries VALUES (3, 1);
INSERT INTO notes VALUES (3);
COMMIT;
DELETE FROM entries WHERE account = 3;
DELETE FROM accounts WHERE id = 2;
BEGIN;
DELETE FROM notes;
DELETE FROM entries WHERE account = 3;
DELETE FROM accounts WHERE id = 3;
COMMIT;
DROP TABLE notes;

-- An action finds nothing to do on a row that the query takes away, and may touch no other.
CREATE TABLE names (id int REFERENCES accounts ON DELETE CASCADE ON UPDATE CASCADE, name text);
SELECT livemv.maintain_table('names', 'TABLE accounts');
INSERT INTO accounts VALUES (4, 'di'), (5, 'ed'), (6, 'flo');
DELETE FROM accounts WHERE id IN (4, 5);
UPDATE accounts SET id = 7 WHERE id = 6;
TABLE names ORDER BY id;
SELECT livemv.maintain_table('names', $$ SELECT 7, 'fixed' $$);
DELETE FROM accounts WHERE id = 7;
DROP TABLE names;

-- Triggers see a changed row as an update, and nothing of the others.
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE '% % %: % -> %', TG_NAME, TG_WHEN, TG_OP, OLD, NEW;
  RETURN coalesce(NEW, OLD);
END $$;
CREATE TRIGGER early BEFORE INSERT OR UPDATE OR DELETE ON balances
  FOR EACH ROW EXECUTE FUNCTION announce();
CREATE TRIGGER moved AFTER UPDATE OF place ON balances FOR EACH ROW EXECUTE FUNCTION announce();
CREATE TRIGGER whole AFTER INSERT ON balances EXECUTE FUNCTION announce();
CREATE CONSTRAINT TRIGGER deferred AFTER INSERT ON balances INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION announce();
INSERT INTO entries VALUES (2, 1);
UPDATE entries SET account = 7 WHERE account = 2;
DELETE FROM entries WHERE account = 1;
SELECT inserted, deleted FROM livemv.refresh('balances', 'merge');
CREATE TRIGGER sets AFTER INSERT ON balances REFERENCING NEW TABLE AS n EXECUTE FUNCTION announce();

-- A trigger may not change or skip a row.
CREATE OR REPLACE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.balance := 0;
  RETURN CASE WHEN TG_OP = 'UPDATE' AND OLD.balance + 1 = (SELECT sum(amount) FROM entries)
              THEN NEW END;
END $$;
INSERT INTO entries VALUES (7, 1);
\set VERBOSITY terse
INSERT INTO entries VALUES (7, 2);
INSERT INTO entries VALUES (1, 1);
DELETE FROM entries;
\set VERBOSITY default
SET client_min_messages = warning;
DROP FUNCTION announce CASCADE;
RESET client_min_messages;

-- What triggers write reaches every view, this table and those before it included.
CREATE MATERIALIZED VIEW ledger WITH (livemv.maintenance = immediate) AS
  SELECT count(*) FROM entries;
CREATE MATERIALIZED VIEW lazy WITH (livemv.maintenance = deferred) AS SELECT count(*) FROM entries;
CREATE FUNCTION charge() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE 'balance %', (SELECT balance FROM balances WHERE account = NEW.account);
  IF NEW.balance > 100 THEN INSERT INTO entries VALUES (NEW.account, -10); END IF;
  RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER charge AFTER UPDATE ON balances INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION charge();
INSERT INTO entries VALUES (7, 100);
SELECT * FROM ledger, lazy, balances;
TABLE state ORDER BY view::text;
CREATE OR REPLACE FUNCTION charge() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO entries VALUES (NEW.account, 1);
  RETURN NULL;
END $$;
INSERT INTO entries VALUES (7, 1);
DROP TRIGGER charge ON balances;

-- A view on the way to the table may not fall behind either.
CREATE TABLE few (n bigint CHECK (n < 7));
SELECT livemv.maintain_table('few', 'TABLE lazy');
SELECT livemv.maintain_table('few', 'TABLE ledger');
-- Whichever comes last.
SELECT livemv.enable('ledger', maintenance => 'deferred');
CREATE VIEW between_them AS TABLE ledger;
CREATE TABLE unchecked (n bigint);
SELECT livemv.maintain_table('unchecked', 'TABLE between_them');
BEGIN;
ALTER TABLE unchecked ADD CHECK (n < 7);
CREATE OR REPLACE VIEW between_them AS SELECT * FROM lazy;
ROLLBACK;
SELECT livemv.maintain_table('unchecked', 'TABLE lazy');
ALTER TABLE unchecked ADD CHECK (n < 7);
DROP TABLE unchecked;
DROP VIEW between_them;
BEGIN ISOLATION LEVEL SERIALIZABLE;
INSERT INTO entries VALUES (7, 0);
COMMIT;
DROP TABLE few;
DROP MATERIALIZED VIEW ledger, lazy;

-- A table with no constraint fails no write.
CREATE TABLE ratios (r int);
SELECT livemv.maintain_table('ratios', 'SELECT 100 / amount FROM entries');
INSERT INTO entries VALUES (7, 0);
SELECT fresh, last_error FROM livemv.status WHERE view = 'ratios'::regclass;
DROP TABLE ratios;

-- Other roles.
CREATE ROLE regress_keeper;
CREATE ROLE regress_clerk;
GRANT ALL ON entries, accounts TO regress_keeper, regress_clerk;
CREATE TABLE audit (who name, account int REFERENCES accounts INITIALLY DEFERRED);
ALTER TABLE audit OWNER TO regress_keeper;
ALTER TABLE balances OWNER TO regress_keeper;
CREATE OR REPLACE FUNCTION charge() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO audit VALUES (current_user, NEW.account);
  RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER audit AFTER INSERT ON balances INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION charge();
ALTER TABLE balances ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY first ON balances FOR SELECT USING (account = 1);
GRANT SELECT ON balances TO regress_clerk;
CREATE TABLE sums (account int, total bigint);
SELECT livemv.maintain_table('sums', 'SELECT account, sum(amount) FROM entries GROUP BY 1');
ALTER TABLE sums ENABLE ROW LEVEL SECURITY;

SET ROLE regress_clerk;
SELECT livemv.release_table('balances');
SELECT livemv.maintain_table('audit', 'SELECT name, id FROM accounts');
-- The error shows no row that the writer cannot read.
INSERT INTO entries VALUES (7, -1000);
BEGIN;
INSERT INTO entries VALUES (1, 1), (2, 2);
TABLE balances;
COMMIT;
TABLE balances;
-- Policies on a table have no bearing on the queries that it answers.
SET livemv.rewrite = force;
EXPLAIN (COSTS OFF) SELECT account, sum(amount) FROM entries GROUP BY 1;
SELECT account, sum(amount) FROM entries GROUP BY 1 ORDER BY 1;
RESET livemv.rewrite;
RESET ROLE;
TABLE audit ORDER BY account;
TABLE state ORDER BY view::text;

-- A deferred key between maintained tables, whichever is folded first, and a change that spills.
CREATE TABLE lines (account int, amount int);
CREATE TABLE heads (account int PRIMARY KEY DEFERRABLE, n bigint, UNIQUE (account));
SELECT livemv.maintain_table('lines', 'TABLE entries');
SELECT livemv.maintain_table('heads', 'SELECT account, count(*) FROM entries GROUP BY 1');
ALTER TABLE lines ADD FOREIGN KEY (account) REFERENCES heads (account) INITIALLY DEFERRED;
INSERT INTO accounts VALUES (3, 'cy');
SET work_mem = '64kB';
SET ROLE regress_clerk;
INSERT INTO entries SELECT 3, i FROM generate_series(1, 2000) i;
RESET ROLE;
DELETE FROM entries WHERE account = 3;
TABLE state ORDER BY view::text;

DROP TABLE lines, heads, balances, sums, audit, entries, accounts;
DROP ROLE regress_keeper, regress_clerk;
