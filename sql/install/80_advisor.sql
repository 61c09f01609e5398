
CREATE FUNCTION livemv.advise(queries text[] DEFAULT NULL)
  RETURNS TABLE (
    advice text, view text, sql text, answers text[], estimated_rows bigint,
    estimated_bytes bigint, saving double precision, writes bigint,
    rows_per_write double precision, strategy text, maintenance text, missing_indexes text[],
    reason text)
  LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'livemv_advise';
COMMENT ON FUNCTION livemv.advise IS 'proposes views for queries, or for pg_stat_statements';
