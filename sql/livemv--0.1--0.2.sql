-- Takes the objects of 0.1 to those of sql/install/. test/tap/extension_update.pl compares the two.
-- The views are not touched here: the library looks at each of them once this script has run.

\echo Use "ALTER EXTENSION livemv UPDATE" to load this file. \quit

-- The state of a variance of numerics that have no declared size.

CREATE FUNCTION livemv.numeric_spread_lift(numeric) RETURNS bytea
  AS 'MODULE_PATHNAME', 'livemv_numeric_spread_lift' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.numeric_spread_lift IS 'makes the state of a numeric variance from one value';

CREATE FUNCTION livemv.numeric_spread_merge(bytea, bytea) RETURNS bytea
  AS 'MODULE_PATHNAME', 'livemv_numeric_spread_merge' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.numeric_spread_merge IS 'merges two states of a numeric variance';

CREATE FUNCTION livemv.numeric_spread_negate(bytea) RETURNS bytea
  AS 'MODULE_PATHNAME', 'livemv_numeric_spread_negate' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.numeric_spread_negate IS 'inverts the state of a numeric variance';

CREATE FUNCTION livemv.numeric_var_samp(bytea) RETURNS numeric
  AS 'MODULE_PATHNAME', 'livemv_numeric_var_samp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.numeric_var_samp IS 'the result of var_samp, from its state';

CREATE FUNCTION livemv.numeric_var_pop(bytea) RETURNS numeric
  AS 'MODULE_PATHNAME', 'livemv_numeric_var_pop' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.numeric_var_pop IS 'the result of var_pop, from its state';

CREATE FUNCTION livemv.numeric_stddev_samp(bytea) RETURNS numeric
  AS 'MODULE_PATHNAME', 'livemv_numeric_stddev_samp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.numeric_stddev_samp IS 'the result of stddev_samp, from its state';

CREATE FUNCTION livemv.numeric_stddev_pop(bytea) RETURNS numeric
  AS 'MODULE_PATHNAME', 'livemv_numeric_stddev_pop' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.numeric_stddev_pop IS 'the result of stddev_pop, from its state';

GRANT EXECUTE ON FUNCTION
  livemv.numeric_spread_lift, livemv.numeric_spread_merge, livemv.numeric_spread_negate,
  livemv.numeric_var_samp, livemv.numeric_var_pop, livemv.numeric_stddev_samp,
  livemv.numeric_stddev_pop
  TO PUBLIC;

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

CREATE FUNCTION livemv.policy_of(view regclass) RETURNS text
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'livemv_policy_of';
COMMENT ON FUNCTION livemv.policy_of IS 'what maintenance => ''auto'' does with a live view now, and why';

CREATE FUNCTION livemv.retention_of(view regclass)
  RETURNS TABLE (frozen_before timestamptz, late_changes bigint, keep_changes interval)
  LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'livemv_retention_of';
COMMENT ON FUNCTION livemv.retention_of IS 'internal: the columns of livemv.status about what a view keeps';

CREATE OR REPLACE VIEW livemv.status AS
  SELECT live.*, state.*, livemv.policy_of(live.view) AS policy, retention.*
  FROM livemv.live_views() AS live (view) CROSS JOIN livemv.status_of(live.view) AS state
  LEFT JOIN livemv.retention_of(live.view) AS retention ON true;

-- A function gains columns or arguments only by being made anew. The server's own error would advise CASCADE,
-- which this command does not have.
DO $$
DECLARE
  dependents text;
BEGIN
  DROP ROUTINE livemv.explain_maintenance, livemv.enable, livemv.enable_concurrently,
    livemv.maintain_table;
EXCEPTION WHEN dependent_objects_still_exist THEN
  GET STACKED DIAGNOSTICS dependents = PG_EXCEPTION_DETAIL;
  RAISE dependent_objects_still_exist USING
    MESSAGE = 'cannot update livemv while other objects depend on functions that it makes anew',
    DETAIL = dependents,
    HINT = 'Drop those objects, update, and create them again as they were.';
END $$;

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

CREATE FUNCTION livemv.maintain_table(
  "table" regclass, query text, maintenance text DEFAULT NULL, rewrite boolean DEFAULT NULL,
  on_stale text DEFAULT NULL, max_staleness interval DEFAULT NULL,
  refresh_every interval DEFAULT NULL, fold_timeout interval DEFAULT NULL,
  keep_changes interval DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_maintain_table';
COMMENT ON FUNCTION livemv.maintain_table IS 'keeps a plain table equal to a query';

CREATE FUNCTION livemv.explain_maintenance(view regclass)
  RETURNS TABLE (
    source regclass, strategy text, reason text, missing_indexes text[], typical_rows bigint,
    worst_rows bigint, helpful_indexes text[])
  LANGUAGE c STABLE STRICT ROWS 5 AS 'MODULE_PATHNAME', 'livemv_explain_maintenance';
COMMENT ON FUNCTION livemv.explain_maintenance IS
  'how a change to each source reaches a materialized view, live or not, and how many rows it reads';

-- The exact state of a sum, a mean or a variance of floats.

CREATE FUNCTION livemv.float_sum_lift(float8) RETURNS bytea
  AS 'MODULE_PATHNAME', 'livemv_float_sum_lift' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.float_sum_lift IS 'makes the state of an exact sum or mean from one float';

CREATE FUNCTION livemv.float_spread_lift(float8) RETURNS bytea
  AS 'MODULE_PATHNAME', 'livemv_float_spread_lift' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.float_spread_lift IS 'makes the state of an exact variance from one float';

CREATE FUNCTION livemv.float_merge(bytea, bytea) RETURNS bytea
  AS 'MODULE_PATHNAME', 'livemv_float_merge' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.float_merge IS 'merges two exact states of floats';

CREATE FUNCTION livemv.float_negate(bytea) RETURNS bytea
  AS 'MODULE_PATHNAME', 'livemv_float_negate' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.float_negate IS 'inverts an exact state of floats';

CREATE FUNCTION livemv.float_sum(bytea) RETURNS float8
  AS 'MODULE_PATHNAME', 'livemv_float_sum' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.float_sum IS 'the result of sum, from its exact state';

CREATE FUNCTION livemv.float_avg(bytea) RETURNS float8
  AS 'MODULE_PATHNAME', 'livemv_float_avg' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.float_avg IS 'the result of avg, from its exact state';

CREATE FUNCTION livemv.float_var_samp(bytea) RETURNS float8
  AS 'MODULE_PATHNAME', 'livemv_float_var_samp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.float_var_samp IS 'the result of var_samp, from its exact state';

CREATE FUNCTION livemv.float_var_pop(bytea) RETURNS float8
  AS 'MODULE_PATHNAME', 'livemv_float_var_pop' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.float_var_pop IS 'the result of var_pop, from its exact state';

CREATE FUNCTION livemv.float_stddev_samp(bytea) RETURNS float8
  AS 'MODULE_PATHNAME', 'livemv_float_stddev_samp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.float_stddev_samp IS 'the result of stddev_samp, from its exact state';

CREATE FUNCTION livemv.float_stddev_pop(bytea) RETURNS float8
  AS 'MODULE_PATHNAME', 'livemv_float_stddev_pop' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.float_stddev_pop IS 'the result of stddev_pop, from its exact state';

CREATE FUNCTION livemv.float_moments(
    count bigint, total float8, is_mean boolean, spread float8, sample boolean, root boolean)
  RETURNS float8[] AS 'MODULE_PATHNAME', 'livemv_float_moments' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION livemv.float_moments IS 'the server''s own state for a group of floats, from its results';

GRANT EXECUTE ON FUNCTION
  livemv.float_sum_lift, livemv.float_spread_lift, livemv.float_merge, livemv.float_negate,
  livemv.float_sum, livemv.float_avg, livemv.float_var_samp, livemv.float_var_pop,
  livemv.float_stddev_samp, livemv.float_stddev_pop, livemv.float_moments
  TO PUBLIC;

CREATE FUNCTION livemv.capture_copy() RETURNS boolean
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'livemv_capture_copy';
COMMENT ON FUNCTION livemv.capture_copy IS 'internal: has a COPY record its rows as it writes them';
GRANT EXECUTE ON FUNCTION livemv.capture_copy TO PUBLIC;

CREATE FUNCTION livemv.clock(after boolean) RETURNS timestamptz
  LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'livemv_clock';
COMMENT ON FUNCTION livemv.clock IS 'internal: stands for now() while a live view is maintained';
GRANT EXECUTE ON FUNCTION livemv.clock TO PUBLIC;

CREATE FUNCTION livemv.freeze("table" regclass, "column" name, older_than interval) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_freeze';
COMMENT ON FUNCTION livemv.freeze IS 'makes the old rows of a maintained table outlive its sources';

CREATE FUNCTION livemv.unfreeze("table" regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_unfreeze';
COMMENT ON FUNCTION livemv.unfreeze IS 'makes all the rows of a maintained table follow its query again';

CREATE FUNCTION livemv.feed(view anyelement, after bigint DEFAULT NULL)
  RETURNS TABLE (seq bigint, weight bigint, data anyelement)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'livemv_feed';
COMMENT ON FUNCTION livemv.feed IS 'the changes to a live view''s stored rows after a position';

CREATE FUNCTION livemv.feed_position(view regclass) RETURNS bigint
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'livemv_feed_position';
COMMENT ON FUNCTION livemv.feed_position IS 'the position of a live view''s stored rows in this snapshot';

COMMENT ON FUNCTION livemv.redefine IS 'gives a materialized view a new definition';

CREATE PROCEDURE livemv.redefine_concurrently(view regclass, query text)
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_redefine_concurrently';
COMMENT ON PROCEDURE livemv.redefine_concurrently IS
  'gives a materialized view a new definition, and blocks others only for a moment';

CREATE FUNCTION livemv.keep_on_node(
  enrollment text, owner text, schema text, name text, definition text, readers text[], fragments text[])
  RETURNS oid[] LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'livemv_keep_on_node';
COMMENT ON FUNCTION livemv.keep_on_node IS 'internal: keeps a sharded view on this Citus node';

CREATE FUNCTION livemv.share_on_node(id bigint, readers text[], grants boolean) RETURNS void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'livemv_share_on_node';
COMMENT ON FUNCTION livemv.share_on_node IS 'internal: sets who may read this Citus node''s copy of a sharded view';

CREATE FUNCTION livemv.drop_on_node(ids bigint[], others boolean) RETURNS void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'livemv_drop_on_node';
COMMENT ON FUNCTION livemv.drop_on_node IS 'internal: drops what this Citus node keeps for sharded views';
