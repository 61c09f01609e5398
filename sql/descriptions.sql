-- Everything of ours has a description.
SELECT oid::regprocedure FROM pg_proc
WHERE pronamespace = 'livemv'::regnamespace AND obj_description(oid, 'pg_proc') IS NULL;
SELECT relname FROM pg_class
WHERE relnamespace = 'livemv'::regnamespace AND relkind = 'v' AND obj_description(oid, 'pg_class') IS NULL;
SELECT nspname FROM pg_namespace WHERE nspname ~ '^livemv' AND obj_description(oid, 'pg_namespace') IS NULL;
SELECT count(*) > 0 AS found, bool_and(short_desc LIKE '_%.') AS described
FROM pg_settings WHERE name LIKE 'livemv.%';
