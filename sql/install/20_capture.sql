CREATE FUNCTION livemv.capture() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_capture';
COMMENT ON FUNCTION livemv.capture() IS 'internal: records a change for the live views on a table';

CREATE FUNCTION livemv.capture_copy() RETURNS boolean
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'livemv_capture_copy';
COMMENT ON FUNCTION livemv.capture_copy IS 'internal: has a COPY record its rows as it writes them';
GRANT EXECUTE ON FUNCTION livemv.capture_copy TO PUBLIC;

CREATE FUNCTION livemv.hash(VARIADIC "any") RETURNS integer
  LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'livemv_hash';
COMMENT ON FUNCTION livemv.hash("any") IS 'internal: finds a stored row of a live view';

CREATE FUNCTION livemv.clock(after boolean) RETURNS timestamptz
  LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'livemv_clock';
COMMENT ON FUNCTION livemv.clock IS 'internal: stands for now() while a live view is maintained';
GRANT EXECUTE ON FUNCTION livemv.clock TO PUBLIC;
