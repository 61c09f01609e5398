
CREATE FUNCTION livemv.work_in_progress()
  RETURNS TABLE (
    pid integer, view regclass, command text, phase text, rows bigint, started_at timestamptz)
  LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'livemv_work_in_progress';
COMMENT ON FUNCTION livemv.work_in_progress IS 'the rows of livemv.progress';

CREATE VIEW livemv.progress AS SELECT * FROM livemv.work_in_progress();
COMMENT ON VIEW livemv.progress IS 'each running refresh, enable and catch-up, by phase and rows';
GRANT SELECT ON livemv.progress TO PUBLIC;
