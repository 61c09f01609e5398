-- Takes the objects of 0.1 to those of sql/install/. test/tap/extension_update.pl compares the two.
-- The views are not touched here: the library looks at each of them once this script has run.

\echo Use "ALTER EXTENSION livemv UPDATE" to load this file. \quit
