-- The extension's script is the files of sql/install, in name order.

\echo Use "CREATE EXTENSION livemv" to load this file. \quit

COMMENT ON SCHEMA livemv IS 'functions and status of live views';
GRANT USAGE ON SCHEMA livemv TO PUBLIC;
