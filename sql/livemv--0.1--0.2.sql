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
