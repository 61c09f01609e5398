-- Helpers of the maintenance tests. The test reads stored rows, and nothing folds behind its back.
\set ECHO none
SET client_min_messages = error;
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
SET livemv.rewrite = off;
SET livemv.on_stale = serve;
SET jit = off;

-- Makes a live view, and gives its sources' strategies.
CREATE FUNCTION live(name text, definition text, maintenance text = 'immediate') RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('CREATE MATERIALIZED VIEW %I AS %s', name, definition);
  PERFORM livemv.enable(quote_ident(name), maintenance => maintenance);
  RETURN (SELECT string_agg(source || ': ' || strategy, ', ' ORDER BY source::text)
          FROM livemv.explain_maintenance(quote_ident(name)));
END $$;

-- How many rows, as printed, differ between a read of the view and its definition.
CREATE FUNCTION differing(view regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  result bigint;
BEGIN
  EXECUTE format($q$SELECT coalesce(sum(abs(n)), 0) FROM (
                      SELECT sum(side) AS n FROM (SELECT r::text, 1 AS side FROM %s r
                                                  UNION ALL SELECT r::text, -1 FROM (%s) r) u
                      GROUP BY r) d$q$, view, rtrim(pg_get_viewdef(view), ';')) INTO result;
  RETURN result;
END $$;

CREATE TABLE seen AS SELECT view::oid, recomputations, rows_written FROM livemv.status;

-- The views that are wrong or not fresh, and those recomputed or written since the last call.
CREATE FUNCTION audit(OUT wrong text, OUT behind text, OUT recomputed text, OUT written text)
LANGUAGE sql AS $$
  WITH now AS (SELECT * FROM livemv.status ORDER BY view::text),
       forgotten AS (DELETE FROM seen),
       kept AS (INSERT INTO seen SELECT view, recomputations, rows_written FROM now)
  SELECT string_agg(now.view::text, ' ') FILTER (WHERE differing(now.view) > 0),
         string_agg(now.view::text, ' ') FILTER (WHERE NOT fresh),
         string_agg(now.view::text, ' ') FILTER (WHERE now.recomputations > seen.recomputations),
         string_agg(now.view || ':' || now.rows_written - seen.rows_written, ' ')
           FILTER (WHERE now.rows_written > seen.rows_written)
  FROM now LEFT JOIN seen ON seen.view = now.view
$$;

-- Table rows and index entries of these relations that were read so far.
CREATE FUNCTION rows_read(VARIADIC tables regclass[]) RETURNS numeric LANGUAGE sql AS $$
  SELECT sum(pg_stat_get_tuples_returned(oid) + pg_stat_get_xact_tuples_returned(oid))
  FROM pg_class
  WHERE oid = ANY (tables) OR oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = ANY (tables))
$$;
\set ECHO all
