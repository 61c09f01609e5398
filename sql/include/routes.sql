-- Helpers of the tests of the gate. Nothing folds behind their backs.
\set ECHO none
\pset format unaligned
\pset tuples_only on
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec

-- The relations that a statement really scans, and the route of each live view that it could read.
CREATE FUNCTION public.route(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  plan jsonb;
BEGIN
  EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || statement INTO plan;
  RETURN concat_ws('; ',
    (SELECT 'scans ' || string_agg(DISTINCT node ->> 'Relation Name', ', ')
     FROM jsonb_path_query(plan, 'strict $.** ? (@."Actual Loops" > 0)') node
     WHERE node ->> 'Node Type' <> 'ModifyTable'),
    (SELECT string_agg(view ->> 'View Name' || ' ' || (view ->> 'Route'), ', ')
     FROM jsonb_array_elements(plan -> 0 -> 'Plan' -> 'Live Views') view));
END $$;

-- A query's rows, as sorted text.
CREATE FUNCTION public.answer(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  EXECUTE format('SELECT string_agg(r::text, '' '' ORDER BY r::text) FROM (%s) r', query)
    INTO result;
  RETURN result;
END $$;
\set ECHO all
