-- A misspelt argument or setting lists the valid ones. Each hint follows the catalog's own list.
\pset format unaligned
\pset tuples_only on
SELECT format('SELECT %L', string_agg(name || ' ' || type::regtype, ', ' ORDER BY n)),
       format('%s livemv.%s(wrong => 1)', CASE prokind WHEN 'p' THEN 'CALL' ELSE 'SELECT' END, proname)
FROM pg_proc, unnest(proargnames, proargtypes::oid[]) WITH ORDINALITY argument (name, type, n)
WHERE pronamespace = 'livemv'::regnamespace AND n BETWEEN pronargs - pronargdefaults + 1 AND pronargs
GROUP BY proname, prokind ORDER BY proname \gexec

SELECT string_agg(name, ', ' ORDER BY name COLLATE "C") FROM pg_settings WHERE name LIKE 'livemv.%';
SET livemv.rewirte = on;

-- In a function too.
DO $$ BEGIN PERFORM livemv.refresh('pg_class', metod => 'swap'); END $$;

-- Other errors keep the server's hint.
SELECT livemv.enable();
SELECT enable(wrong => 1);
