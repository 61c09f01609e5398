-- No role can read a value of this type, not even one that may read every table.
CREATE TYPE livemv.records;
CREATE FUNCTION livemv.records_in(cstring) RETURNS livemv.records
  LANGUAGE internal IMMUTABLE STRICT AS 'pg_ddl_command_in';
CREATE FUNCTION livemv.records_out(livemv.records) RETURNS cstring
  LANGUAGE internal IMMUTABLE STRICT AS 'pg_ddl_command_out';
CREATE TYPE livemv.records (
  INPUT = livemv.records_in, OUTPUT = livemv.records_out, INTERNALLENGTH = VARIABLE, STORAGE = extended);
COMMENT ON FUNCTION livemv.records_in IS 'internal: refuses to read changes from text';
COMMENT ON FUNCTION livemv.records_out IS 'internal: refuses to show changes as text';
COMMENT ON TYPE livemv.records IS 'internal: changed rows of a source';

-- It is a materialized view so that no publication takes it along. See src/capture/log.hpp.
CREATE MATERIALIZED VIEW livemv.log USING heap
  WITH (toast_tuple_target = 8160, vacuum_truncate = off, toast.vacuum_truncate = off) AS
  SELECT NULL::bigint AS source, NULL::bigint AS xid, NULL::timestamptz AS began, NULL::timestamptz AS at,
    NULL::integer AS changes, NULL::bytea AS audience, NULL::livemv.records AS records
  WHERE false;
CREATE INDEX log_order ON livemv.log (source, xid);
COMMENT ON MATERIALIZED VIEW livemv.log IS 'internal: the changes that live views have yet to fold';
