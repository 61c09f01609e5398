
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
