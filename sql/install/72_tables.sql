
-- Maintained tables.

CREATE FUNCTION livemv.maintain_table(
  "table" regclass, query text, maintenance text DEFAULT NULL, rewrite boolean DEFAULT NULL,
  on_stale text DEFAULT NULL, max_staleness interval DEFAULT NULL,
  refresh_every interval DEFAULT NULL, fold_timeout interval DEFAULT NULL,
  keep_changes interval DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_maintain_table';
COMMENT ON FUNCTION livemv.maintain_table IS 'keeps a plain table equal to a query';

CREATE FUNCTION livemv.release_table("table" regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_release_table';
COMMENT ON FUNCTION livemv.release_table IS 'stops maintaining a table, and leaves its rows';

CREATE FUNCTION livemv.freeze("table" regclass, "column" name, older_than interval) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_freeze';
COMMENT ON FUNCTION livemv.freeze IS 'makes the old rows of a maintained table outlive its sources';

CREATE FUNCTION livemv.unfreeze("table" regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_unfreeze';
COMMENT ON FUNCTION livemv.unfreeze IS 'makes all the rows of a maintained table follow its query again';

CREATE FUNCTION livemv.refuse_write() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_refuse_write';
COMMENT ON FUNCTION livemv.refuse_write IS 'internal: refuses direct writes to a maintained table';
