
-- Changing a view's definition and sources under its dependents.

CREATE FUNCTION livemv.redefine(view regclass, query text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_redefine';
COMMENT ON FUNCTION livemv.redefine IS 'gives a materialized view a new definition';

CREATE PROCEDURE livemv.redefine_concurrently(view regclass, query text)
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_redefine_concurrently';
COMMENT ON PROCEDURE livemv.redefine_concurrently IS
  'gives a materialized view a new definition, and blocks others only for a moment';

CREATE FUNCTION livemv.suspend(source regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_suspend';
COMMENT ON FUNCTION livemv.suspend IS 'frees a table of its views, for a migration or a bulk load';

CREATE FUNCTION livemv.resume(source regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_resume';
COMMENT ON FUNCTION livemv.resume IS 'brings back the views on a suspended table';

CREATE FUNCTION livemv.suspended_rows(
  token text, definition text, original text, owes_rows boolean, held_by regclass[],
  reads regclass[]) RETURNS SETOF record
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'livemv_suspended_rows';
COMMENT ON FUNCTION livemv.suspended_rows IS 'internal: runs the definition of a suspended view';

CREATE FUNCTION livemv.list_suspensions()
  RETURNS TABLE (source regclass, view regclass, definition text)
  LANGUAGE c STABLE ROWS 10 AS 'MODULE_PATHNAME', 'livemv_list_suspensions';
COMMENT ON FUNCTION livemv.list_suspensions IS 'the rows of livemv.suspensions';

CREATE VIEW livemv.suspensions AS SELECT * FROM livemv.list_suspensions();
COMMENT ON VIEW livemv.suspensions IS 'each suspended table, and the definitions that wait for it';
GRANT SELECT ON livemv.suspensions TO PUBLIC;
