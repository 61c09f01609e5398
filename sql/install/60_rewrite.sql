
-- Candidates, trust and foreign sources. Only the functions below write these tables. Everybody
-- reads them, as everybody reads the catalogs. VACUUM must not lock them to truncate them.

CREATE TABLE livemv.withdrawn_views (
  view_id text PRIMARY KEY
) WITH (vacuum_truncate = false);

CREATE TABLE livemv.trusted_roles (
  source_schema text,
  source_name text,
  role_name text,
  source_owner text NOT NULL,
  PRIMARY KEY (source_schema, source_name, role_name)
) WITH (vacuum_truncate = false);

CREATE TABLE livemv.tracked_sources (
  source_schema text,
  source_name text,
  function_schema text NOT NULL,
  function_name text NOT NULL,
  function_argument text NOT NULL,
  function_owner text NOT NULL,
  run_as text NOT NULL,
  search_path text NOT NULL,
  PRIMARY KEY (source_schema, source_name)
) WITH (vacuum_truncate = false);

SELECT pg_catalog.pg_extension_config_dump('livemv.withdrawn_views', '');
SELECT pg_catalog.pg_extension_config_dump('livemv.trusted_roles', '');
SELECT pg_catalog.pg_extension_config_dump('livemv.tracked_sources', '');
GRANT SELECT ON livemv.withdrawn_views, livemv.trusted_roles, livemv.tracked_sources TO PUBLIC;

CREATE FUNCTION livemv.update_candidates() RETURNS integer
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_update_candidates';

CREATE FUNCTION livemv.refresh_candidate(name text) RETURNS boolean
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'livemv_refresh_candidate';
CREATE FUNCTION livemv.refresh_candidate(name regclass) RETURNS boolean
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'livemv_refresh_candidate';

CREATE FUNCTION livemv.invalidate_candidate(name text) RETURNS boolean
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'livemv_invalidate_candidate';
CREATE FUNCTION livemv.invalidate_candidate(name regclass) RETURNS boolean
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'livemv_invalidate_candidate';

CREATE FUNCTION livemv.candidates(source regclass DEFAULT NULL)
  RETURNS TABLE (view regclass, sources regclass[], readiness text)
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_candidates';

CREATE FUNCTION livemv.explain_rewrite(query text)
  RETURNS TABLE (view regclass, used boolean, reason text)
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'livemv_explain_rewrite';

CREATE FUNCTION livemv.trust(role regrole, source regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_trust';
CREATE FUNCTION livemv.untrust(role regrole, source regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_untrust';

CREATE FUNCTION livemv.track_source(foreign_table regclass, version_function text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_track_source';
CREATE FUNCTION livemv.track_source(foreign_table regclass, version_function regprocedure)
  RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_track_source';

COMMENT ON FUNCTION livemv.update_candidates()
  IS 'analyzes live views again, and counts the candidates';
COMMENT ON FUNCTION livemv.refresh_candidate(text)
  IS 'analyzes a view again, to make it a candidate';
COMMENT ON FUNCTION livemv.refresh_candidate(regclass)
  IS 'analyzes a view again, to make it a candidate';
COMMENT ON FUNCTION livemv.invalidate_candidate(text)
  IS 'stops a view from answering other queries';
COMMENT ON FUNCTION livemv.invalidate_candidate(regclass)
  IS 'stops a view from answering other queries';
COMMENT ON FUNCTION livemv.candidates(regclass)
  IS 'the views that may answer other queries';
COMMENT ON FUNCTION livemv.explain_rewrite(text)
  IS 'why each view does or does not answer a query';
COMMENT ON FUNCTION livemv.trust(regrole, regclass)
  IS 'lets a role''s views answer queries on a source';
COMMENT ON FUNCTION livemv.untrust(regrole, regclass)
  IS 'ends what livemv.trust allows';
COMMENT ON FUNCTION livemv.track_source(regclass, text)
  IS 'names a foreign table''s version function';
COMMENT ON FUNCTION livemv.track_source(regclass, regprocedure)
  IS 'names a foreign table''s version function';
