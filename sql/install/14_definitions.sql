
CREATE FUNCTION livemv.explain_definition(view regclass)
  RETURNS TABLE (reads text[], settings text[], unstable text, refusal text, fingerprint bigint)
  LANGUAGE c STABLE STRICT ROWS 1 AS 'MODULE_PATHNAME', 'livemv_explain_definition';
COMMENT ON FUNCTION livemv.explain_definition IS
  'what a materialized view''s definition depends on, and why it cannot be live';
