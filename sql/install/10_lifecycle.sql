
-- Live views: enabling, inspecting and following DDL.

-- A schema dump by Rails creates every schema, empty, before any extension.
DO $$ BEGIN IF to_regnamespace('livemv_store') IS NOT NULL THEN DROP SCHEMA livemv_store; END IF; END $$;
CREATE SCHEMA livemv_store;
COMMENT ON SCHEMA livemv_store IS 'journals and state of live views';
REVOKE ALL ON SCHEMA livemv_store FROM PUBLIC;

-- Built in, so that a view can be planned and written where the library does not load.
CREATE FUNCTION livemv.options(text) RETURNS integer
  LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'textoctetlen';
COMMENT ON FUNCTION livemv.options IS 'marks the index that holds a live view''s options';

CREATE FUNCTION livemv.enable(
  view regclass, maintenance text DEFAULT NULL, rewrite boolean DEFAULT NULL,
  on_stale text DEFAULT NULL, max_staleness interval DEFAULT NULL,
  refresh_every interval DEFAULT NULL, fold_timeout interval DEFAULT NULL,
  keep_changes interval DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_enable';
COMMENT ON FUNCTION livemv.enable IS 'makes a materialized view live, or changes its options';

CREATE PROCEDURE livemv.enable_concurrently(
  view regclass, maintenance text DEFAULT NULL, rewrite boolean DEFAULT NULL,
  on_stale text DEFAULT NULL, max_staleness interval DEFAULT NULL,
  refresh_every interval DEFAULT NULL, fold_timeout interval DEFAULT NULL,
  keep_changes interval DEFAULT NULL)
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_enable_concurrently';
COMMENT ON PROCEDURE livemv.enable_concurrently IS
  'makes a materialized view live without blocking the writers of its sources';

CREATE FUNCTION livemv.disable(view regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_disable';
COMMENT ON FUNCTION livemv.disable IS 'turns a live view back into a plain materialized view';

CREATE FUNCTION livemv.is_fresh(view regclass) RETURNS boolean
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'livemv_is_fresh';
COMMENT ON FUNCTION livemv.is_fresh IS 'whether a live view''s stored rows are right in this snapshot';

CREATE FUNCTION livemv.verify(view regclass) RETURNS bigint
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'livemv_verify';
COMMENT ON FUNCTION livemv.verify IS
  'how many rows differ between a view''s definition and its stored rows plus pending changes';

CREATE FUNCTION livemv.explain_maintenance(view regclass)
  RETURNS TABLE (
    source regclass, strategy text, reason text, missing_indexes text[], typical_rows bigint,
    worst_rows bigint, helpful_indexes text[])
  LANGUAGE c STABLE STRICT ROWS 5 AS 'MODULE_PATHNAME', 'livemv_explain_maintenance';
COMMENT ON FUNCTION livemv.explain_maintenance IS
  'how a change to each source reaches a materialized view, live or not, and how many rows it reads';

CREATE FUNCTION livemv.live_views() RETURNS SETOF regclass
  LANGUAGE c STABLE ROWS 20 AS 'MODULE_PATHNAME', 'livemv_live_views';
COMMENT ON FUNCTION livemv.live_views IS 'the live views, each after those that it reads';

CREATE FUNCTION livemv.status_of(view regclass)
  RETURNS TABLE (
    maintenance text, strategy text, fresh boolean, stale_reason text, lag interval,
    pending bigint, rewrites bigint, last_error text, failed_at timestamptz,
    refreshed_at timestamptz, folds bigint, fold_time interval, rows_written bigint,
    recomputations bigint, collisions bigint, storage_bytes bigint, rewrite boolean,
    on_stale text, max_staleness interval, refresh_every interval, fold_timeout interval)
  LANGUAGE c STABLE STRICT ROWS 1 COST 1000 AS 'MODULE_PATHNAME', 'livemv_status_of';
COMMENT ON FUNCTION livemv.status_of IS 'one live view''s row of livemv.status';

CREATE FUNCTION livemv.policy_of(view regclass) RETURNS text
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'livemv_policy_of';
COMMENT ON FUNCTION livemv.policy_of IS 'what maintenance => ''auto'' does with a live view now, and why';

CREATE FUNCTION livemv.retention_of(view regclass)
  RETURNS TABLE (frozen_before timestamptz, late_changes bigint, keep_changes interval)
  LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'livemv_retention_of';
COMMENT ON FUNCTION livemv.retention_of IS 'internal: the columns of livemv.status about what a view keeps';

CREATE VIEW livemv.status AS
  SELECT live.*, state.*, livemv.policy_of(live.view) AS policy, retention.*
  FROM livemv.live_views() AS live (view) CROSS JOIN livemv.status_of(live.view) AS state
  LEFT JOIN livemv.retention_of(live.view) AS retention ON true;
COMMENT ON VIEW livemv.status IS 'the state, counters and options of each live view';
GRANT SELECT ON livemv.status TO PUBLIC;

CREATE FUNCTION livemv.follow_ddl() RETURNS event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_follow_ddl';
COMMENT ON FUNCTION livemv.follow_ddl IS 'keeps live views right across DDL';

CREATE EVENT TRIGGER livemv_ddl_start ON ddl_command_start EXECUTE FUNCTION livemv.follow_ddl();
CREATE EVENT TRIGGER livemv_ddl_rewrite ON table_rewrite EXECUTE FUNCTION livemv.follow_ddl();
CREATE EVENT TRIGGER livemv_ddl_end ON ddl_command_end EXECUTE FUNCTION livemv.follow_ddl();
ALTER EVENT TRIGGER livemv_ddl_start ENABLE ALWAYS;
ALTER EVENT TRIGGER livemv_ddl_rewrite ENABLE ALWAYS;
ALTER EVENT TRIGGER livemv_ddl_end ENABLE ALWAYS;
