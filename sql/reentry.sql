-- A function in a definition cannot pull a view, or its changes, from under the fold that runs it.
\set VERBOSITY terse
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
CREATE TABLE t (k int);
CREATE TABLE u (k int PRIMARY KEY);
INSERT INTO u SELECT generate_series(1, 1000);
ANALYZE t, u;
CREATE FUNCTION run(command text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF command <> '' THEN EXECUTE command; END IF;
END $$;
CREATE FUNCTION meddle(k int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  PERFORM public.run(current_setting('test.command', true));
  RETURN k;
END $$;
CREATE MATERIALIZED VIEW v WITH (livemv.maintenance = immediate) AS
  SELECT meddle(t.k + u.k) FROM t JOIN u USING (k);

-- The write commits, the view says why it is behind, and a refresh brings it back.
CREATE PROCEDURE write_under(command text, OUT failure text, OUT wrong bigint) LANGUAGE plpgsql AS $$
BEGIN
  PERFORM set_config('test.command', command, false);
  INSERT INTO t VALUES (1), (2);
  COMMIT;
  PERFORM set_config('test.command', '', false);
  SELECT last_error INTO failure FROM livemv.status WHERE NOT fresh;
  PERFORM livemv.refresh('v');
  wrong := livemv.verify('v');
END $$;
\pset format unaligned
\pset tuples_only on
CALL write_under($$SELECT livemv.refresh('public.v', 'merge')$$, NULL, NULL);
CALL write_under($$REFRESH MATERIALIZED VIEW CONCURRENTLY public.v$$, NULL, NULL);
CALL write_under($$SELECT livemv.verify('public.v')$$, NULL, NULL);
CALL write_under($$SELECT livemv.disable('public.v')$$, NULL, NULL);
CALL write_under($$INSERT INTO public.t SELECT generate_series(2000, 9000)$$, NULL, NULL);
CALL write_under($$TRUNCATE public.t$$, NULL, NULL);

-- Looking is allowed.
CALL write_under($$SELECT livemv.is_fresh('public.v'), count(*) FROM public.v$$, NULL, NULL);
SELECT count(*) FROM t;

-- The same in a read that compensates.
BEGIN;
INSERT INTO t VALUES (3);
SET LOCAL test.command = $$SELECT livemv.refresh('public.v', 'merge')$$;
SELECT count(*) FROM v;
ROLLBACK;
