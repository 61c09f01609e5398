-- A function in SQL or PL/pgSQL is judged by its body, whatever its label.
\i include/views.sql
\pset format unaligned
\pset tuples_only on
CREATE TABLE plans (name text PRIMARY KEY, seats int, price numeric);
INSERT INTO plans VALUES ('free', 1, 0), ('team', 10, 5), ('firm', NULL, 9);
CREATE TABLE tenants (id int PRIMARY KEY, plan text, name text, since timestamptz);
INSERT INTO tenants VALUES (1, 'free', 'Crème', '2025-01-31 23:30 UTC'), (2, 'team', 'Ayr', '2025-02-02'), (3, NULL, 'Ør', NULL);
CREATE FUNCTION verdict(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  detail text;
BEGIN
  EXECUTE 'CREATE MATERIALIZED VIEW tried WITH (livemv.maintenance = auto) AS ' || query;
  DROP MATERIALIZED VIEW tried;
  RETURN 'accepted';
EXCEPTION WHEN feature_not_supported THEN
  GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
  RETURN detail;
END $$;

CREATE FUNCTION shout(t text) RETURNS text LANGUAGE sql AS 'SELECT upper(t)';
CREATE FUNCTION tier(n int) RETURNS text STABLE LANGUAGE plpgsql AS $$ BEGIN
  IF n < 0 THEN RAISE 'negative'; END IF;
  RETURN CASE WHEN n > 1 THEN public.shout('many') ELSE 'one' END;
END $$;
CREATE FUNCTION unparsed(p text) RETURNS int STABLE LANGUAGE sql AS 'SELECT seats FROM plans WHERE name = p';
CREATE FUNCTION lucky(n int) RETURNS float8 RETURN n * random();
CREATE FUNCTION loud(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_notify('c', ''); RETURN n; END $$;
CREATE FUNCTION louder(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN NOTIFY c; RETURN n; END $$;
CREATE FUNCTION guarded(n int) RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN PERFORM unparsed(''); RETURN n; END $$;
CREATE FUNCTION definer(p text) RETURNS int STABLE SECURITY DEFINER RETURN (SELECT seats FROM plans WHERE name = p);
CREATE FUNCTION catalog(n oid) RETURNS name STABLE RETURN (SELECT relname FROM pg_class WHERE oid = n);
SELECT call, verdict(format('SELECT %s FROM tenants', call))
FROM unnest(ARRAY['shout(plan)', 'tier(id)', 'unparsed(plan)', 'lucky(id)', 'loud(id)', 'louder(id)', 'guarded(id)',
  'definer(plan)', 'catalog(id)', 'random()', $$current_setting('DateStyle')$$, $$current_setting('app.tenant')$$]) call;

-- The tables that a parsed body reads are sources.
CREATE FUNCTION seats_of(plan text) RETURNS int STABLE RETURN (SELECT seats FROM plans WHERE name = plan);
CREATE FUNCTION dearer(than numeric DEFAULT 1, but text DEFAULT '') RETURNS int STRICT
  BEGIN ATOMIC SELECT count(*) FROM plans WHERE price > than AND name <> but; END;
CREATE FUNCTION cheapest(above int) RETURNS varchar
  BEGIN ATOMIC SELECT name FROM plans WHERE price >= above ORDER BY price; END;
CREATE FUNCTION doubled(plan text) RETURNS int RETURN 2 * seats_of(plan);
CREATE VIEW seated AS SELECT id, doubled(plan) AS seats FROM tenants;
SELECT live('helped', 'SELECT shout(plan), tier(id), count(*) FROM tenants GROUP BY 1, 2');
SELECT live('looked_up', 'SELECT id, seats_of(plan), dearer(but => plan), cheapest(id), seats_of(cheapest(id)) AS s FROM tenants');
SELECT live('grouped', 'SELECT seats_of(plan), sum(doubled(plan)), count(*) FROM tenants WHERE dearer(id) > 0 GROUP BY 1');
SELECT live('through', 'SELECT sum(seats) FROM seated');
SELECT verdict('SELECT seats_of(max(plan)) FROM tenants'), verdict($$SELECT seats_of(plan || '') FROM tenants GROUP BY plan || ''$$);
SELECT wrong, behind FROM audit();
UPDATE plans SET seats = 3 WHERE name = 'free';
INSERT INTO plans VALUES ('duo', 2, 2);
UPDATE tenants SET plan = 'duo' WHERE id = 3;
TABLE looked_up ORDER BY id;
SELECT wrong, behind FROM audit();

-- A function that is replaced is followed, to other tables too.
CREATE TABLE extras (plan text, seats int);
CREATE OR REPLACE FUNCTION seats_of(plan text) RETURNS int STABLE
  RETURN (SELECT sum(seats) FROM extras e WHERE e.plan = seats_of.plan);
CREATE OR REPLACE FUNCTION shout(t text) RETURNS text LANGUAGE sql AS $$SELECT t || '!'$$;
INSERT INTO extras VALUES ('duo', 40);
TABLE through;
SELECT wrong, behind FROM audit();
CREATE OR REPLACE FUNCTION shout(t text) RETURNS text LANGUAGE sql AS $$SELECT left(t || random(), 1)$$;
SELECT fresh, on_stale, stale_reason FROM livemv.status WHERE view = 'helped'::regclass;
CREATE OR REPLACE FUNCTION seats_of(plan text) RETURNS int STABLE RETURN (SELECT max(sum)::int FROM through);
SELECT livemv.is_fresh('through');
DROP FUNCTION seats_of, shout, cheapest CASCADE;
SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'livemv%';

-- A function reads with the rights of the view's owner, and not of the view that calls it.
CREATE ROLE regress_helped;
GRANT CREATE ON SCHEMA public TO regress_helped;
CREATE FUNCTION price_of(plan text) RETURNS numeric STABLE RETURN (SELECT price FROM plans WHERE name = plan);
CREATE VIEW priced AS SELECT id, price_of(plan) FROM tenants;
GRANT SELECT, TRIGGER ON priced, tenants, plans TO regress_helped;
SET ROLE regress_helped;
CREATE MATERIALIZED VIEW prices WITH (livemv.maintenance = immediate) AS TABLE priced;
RESET ROLE;
REVOKE SELECT ON plans FROM regress_helped;
SELECT livemv.is_fresh('prices');
DROP OWNED BY regress_helped;
DROP ROLE regress_helped;

-- A setting that is read by name is pinned, as it is spelled.
SET TimeZone = 'UTC';
SELECT live('zoned', $$SELECT current_setting('timezone') AS zone, date_trunc('month', since AT TIME ZONE current_setting('TimeZone')), count(*)
                       FROM tenants WHERE since IS NOT NULL GROUP BY 1, 2$$);
SET TimeZone = 'Etc/UTC';
SET livemv.rewrite = force;
INSERT INTO tenants VALUES (4, 'free', 'Bath', '2025-01-02');
SELECT current_setting('timezone'), count(*) FROM tenants WHERE since IS NOT NULL GROUP BY 1;
SELECT DISTINCT zone, livemv.is_fresh('zoned') FROM zoned;
SET livemv.rewrite = off;
SET TimeZone = 'UTC';

-- unaccent follows its dictionary.
CREATE EXTENSION unaccent;
SELECT live('plain_names', $$SELECT unaccent(name), unaccent('unaccent', plan) AS plan FROM tenants$$);
UPDATE tenants SET name = 'Été' WHERE id = 2;
SELECT string_agg(unaccent, ' ' ORDER BY unaccent), livemv.is_fresh('plain_names') FROM plain_names;
BEGIN;
ALTER TEXT SEARCH DICTIONARY unaccent RENAME TO other;
SELECT livemv.is_fresh('plain_names');
ROLLBACK;

-- A volatile definition can be manual, or have a schedule. It answers no other query.
CREATE MATERIALIZED VIEW drawn AS SELECT id, random() AS r FROM tenants;
SELECT livemv.enable('drawn', 'deferred', refresh_every => '1h');
SELECT livemv.enable('drawn', 'manual', max_staleness => '1h');
SELECT livemv.enable('drawn', 'auto', refresh_every => '1h');
SELECT sum(r) AS before FROM drawn \gset
INSERT INTO tenants VALUES (5);
SELECT count(*), sum(r) = :'before' FROM drawn;
SELECT method, inserted, deleted FROM livemv.refresh('drawn');
SET livemv.rewrite = force;
SELECT used, reason FROM livemv.explain_rewrite('SELECT id FROM tenants') WHERE view = 'drawn'::regclass;
ALTER MATERIALIZED VIEW drawn RESET (livemv.refresh_every);

-- The clock is followed into a parsed body.
CREATE FUNCTION is_recent(t timestamptz) RETURNS boolean RETURN t > now() - interval '1 day';
CREATE FUNCTION endless(n int) RETURNS boolean RETURN true;
CREATE OR REPLACE FUNCTION endless(n int) RETURNS boolean RETURN is_recent(now()) AND (n = 0 OR endless(n - 1));
SELECT call, verdict(format('SELECT id FROM tenants WHERE %s', call))
FROM unnest(ARRAY['is_recent(since)', $$age(since) > '1 year'$$, 'endless(id)']) call;
SELECT live('recent', 'SELECT count(*) FROM tenants WHERE is_recent(since)');
UPDATE tenants SET since = now() WHERE id < 3;
SELECT count, livemv.is_fresh('recent') FROM recent;

-- A refusal names a small change that would do.
CREATE FUNCTION escaped() RETURNS timestamptz STABLE LANGUAGE plpgsql AS 'BEGIN RETURN U&"n\006fw"(); END';
SELECT verdict('SELECT escaped() FROM tenants');
CREATE MATERIALIZED VIEW refused WITH (livemv.rewrite) AS SELECT unparsed(plan) FROM tenants;
CREATE MATERIALIZED VIEW refused WITH (livemv.rewrite) AS SELECT to_tsvector(plan::regconfig, name) FROM tenants WHERE false;
CREATE MATERIALIZED VIEW refused WITH (livemv.rewrite) AS SELECT id FROM tenants WHERE since < clock_timestamp();
