
-- The states of built-in aggregates, which src/analysis/aggregate/algebra.cpp names.

CREATE FUNCTION livemv.numeric_sum_lift(numeric) RETURNS bytea
  AS 'MODULE_PATHNAME', 'livemv_numeric_sum_lift' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.numeric_sum_lift IS 'makes the state of a numeric sum from one value';

CREATE FUNCTION livemv.numeric_sum_merge(bytea, bytea) RETURNS bytea
  AS 'MODULE_PATHNAME', 'livemv_numeric_sum_merge' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.numeric_sum_merge IS 'merges two states of a numeric sum';

CREATE FUNCTION livemv.numeric_sum_negate(bytea) RETURNS bytea
  AS 'MODULE_PATHNAME', 'livemv_numeric_sum_negate' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.numeric_sum_negate IS 'inverts the state of a numeric sum';

CREATE FUNCTION livemv.numeric_sum_decode(bytea) RETURNS numeric
  AS 'MODULE_PATHNAME', 'livemv_numeric_sum_decode' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.numeric_sum_decode IS 'the result of a numeric sum, from its state';

CREATE FUNCTION livemv.exact_spread(count bigint, sum numeric, squares numeric, sample boolean, root boolean)
  RETURNS numeric
  AS 'MODULE_PATHNAME', 'livemv_exact_spread' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.exact_spread IS
  'a variance or standard deviation, from a count and two sums';

CREATE FUNCTION livemv.money_negate(money) RETURNS money
  AS 'MODULE_PATHNAME', 'livemv_money_negate' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.money_negate IS 'inverts a sum of money';

CREATE FUNCTION livemv.bit_counts_lift(bigint) RETURNS bytea
  AS 'MODULE_PATHNAME', 'livemv_bit_counts_lift' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.bit_counts_lift IS 'makes the state of bit_and or bit_or from one value';

CREATE FUNCTION livemv.bit_counts_merge(bytea, bytea) RETURNS bytea
  AS 'MODULE_PATHNAME', 'livemv_bit_counts_merge' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.bit_counts_merge IS 'merges two states of bit_and or bit_or';

CREATE FUNCTION livemv.bit_counts_negate(bytea) RETURNS bytea
  AS 'MODULE_PATHNAME', 'livemv_bit_counts_negate' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.bit_counts_negate IS 'inverts the state of bit_and or bit_or';

CREATE FUNCTION livemv.bit_counts_and_int2(bytea) RETURNS int2
  AS 'MODULE_PATHNAME', 'livemv_bit_counts_and_int2' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.bit_counts_and_int2 IS 'the result of bit_and, from its state';

CREATE FUNCTION livemv.bit_counts_and_int4(bytea) RETURNS int4
  AS 'MODULE_PATHNAME', 'livemv_bit_counts_and_int4' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.bit_counts_and_int4 IS 'the result of bit_and, from its state';

CREATE FUNCTION livemv.bit_counts_and_int8(bytea) RETURNS int8
  AS 'MODULE_PATHNAME', 'livemv_bit_counts_and_int8' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.bit_counts_and_int8 IS 'the result of bit_and, from its state';

CREATE FUNCTION livemv.bit_counts_or_int2(bytea) RETURNS int2
  AS 'MODULE_PATHNAME', 'livemv_bit_counts_or_int2' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.bit_counts_or_int2 IS 'the result of bit_or, from its state';

CREATE FUNCTION livemv.bit_counts_or_int4(bytea) RETURNS int4
  AS 'MODULE_PATHNAME', 'livemv_bit_counts_or_int4' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.bit_counts_or_int4 IS 'the result of bit_or, from its state';

CREATE FUNCTION livemv.bit_counts_or_int8(bytea) RETURNS int8
  AS 'MODULE_PATHNAME', 'livemv_bit_counts_or_int8' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION livemv.bit_counts_or_int8 IS 'the result of bit_or, from its state';

-- Every view's owner and reader runs these, whatever the default privileges say.
GRANT EXECUTE ON FUNCTION
  livemv.numeric_sum_lift, livemv.numeric_sum_merge, livemv.numeric_sum_negate,
  livemv.numeric_sum_decode, livemv.exact_spread, livemv.money_negate, livemv.bit_counts_lift,
  livemv.bit_counts_merge, livemv.bit_counts_negate, livemv.bit_counts_and_int2,
  livemv.bit_counts_and_int4, livemv.bit_counts_and_int8, livemv.bit_counts_or_int2,
  livemv.bit_counts_or_int4, livemv.bit_counts_or_int8
  TO PUBLIC;
