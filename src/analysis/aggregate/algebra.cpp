// The algebra of the built-in aggregates, as rows. Those with a sort operator, such as min and
// bool_or, need none: pg_aggregate says all there is to know of them.
#include "analysis/aggregate/algebra.hpp"

#include "analysis/aggregate/calls.hpp"
#include "analysis/aggregate/declared.hpp"
#include "analysis/aggregate/sketches.hpp"
#include "analysis/form/safety.hpp"
#include "pg/catalogs.hpp"

namespace livemv {
namespace {

// A built-in function, one of the extension's by name, or none.
struct Function {
  constexpr Function() = default;
  constexpr Function(Oid built_in) : oid(built_in) {}  // NOLINT(*-explicit-*)
  constexpr Function(const char* own) : name(own) {}   // NOLINT(*-explicit-*)

  bool exists() const { return OidIsValid(oid) || name != nullptr; }
  Oid resolve() const {
    const Oid found = name != nullptr ? own_function(name) : oid;
    if (!OidIsValid(found)) elog(ERROR, "function livemv.%s does not exist", name);
    return found;
  }

  Oid oid = InvalidOid;
  const char* name = nullptr;
};

struct Row {
  Oid aggregate;
  Function widen = {};  // applied to the argument before `lift`
  Function lift = {};
  Function merge = {};
  Function negate = {};
  Function decode = {};
  Oid roll_up = InvalidOid;  // the aggregate over partial results, if it is another
  Function narrow = {};      // from that one's result to this one's
  bool idempotent = false;   // duplicates change nothing
  bool counts = false;       // lifts every row to 1, and gives 0 over none
  bool is_spread = false;    // does not roll up, and is only for an argument of any size
  bool rounds = false;
  Oid finish = InvalidOid;  // the server's final function, for a mean or a variance of floats
  Addend addend = Addend::other;
};

constexpr Row int8_sum(Oid aggregate, Function widen, bool counts = false) {
  return {.aggregate = aggregate,
          .widen = widen,
          .merge = F_INT8PL,
          .negate = F_INT8UM,
          .roll_up = F_SUM_INT8,
          .narrow = F_INT8_NUMERIC,
          .counts = counts};
}

constexpr Row bit_counts(Oid aggregate, Function widen, Function decode) {
  return {.aggregate = aggregate,
          .widen = widen,
          .lift = "bit_counts_lift",
          .merge = "bit_counts_merge",
          .negate = "bit_counts_negate",
          .decode = decode,
          .idempotent = true};
}

constexpr Row numeric_spread(Oid aggregate, Function decode) {
  return {.aggregate = aggregate,
          .lift = "numeric_spread_lift",
          .merge = "numeric_spread_merge",
          .negate = "numeric_spread_negate",
          .decode = decode,
          .is_spread = true};
}

constexpr Row of_floats(Oid aggregate, Function widen, Function decode, Oid finish = InvalidOid) {
  const bool needs_squares = OidIsValid(finish) && finish != F_FLOAT8_AVG;
  return {.aggregate = aggregate,
          .widen = widen,
          .lift = needs_squares ? "float_spread_lift" : "float_sum_lift",
          .merge = "float_merge",
          .negate = "float_negate",
          .decode = decode,
          .rounds = true,
          .finish = finish};
}

// The server adds up reals as doubles, except in their sum.
#define LIVEMV_FLOATS(AGGREGATE, RESULT, decode)                    \
  of_floats(F_##AGGREGATE##_FLOAT8, {}, decode, F_FLOAT8_##RESULT), \
      of_floats(F_##AGGREGATE##_FLOAT4, F_FLOAT8_FLOAT4, decode, F_FLOAT8_##RESULT)
constexpr std::array rows{
    of_floats(F_SUM_FLOAT8, {}, "float_sum"),
    LIVEMV_FLOATS(AVG, AVG, "float_avg"),
    LIVEMV_FLOATS(VAR_SAMP, VAR_SAMP, "float_var_samp"),
    LIVEMV_FLOATS(VARIANCE, VAR_SAMP, "float_var_samp"),
    LIVEMV_FLOATS(VAR_POP, VAR_POP, "float_var_pop"),
    LIVEMV_FLOATS(STDDEV_SAMP, STDDEV_SAMP, "float_stddev_samp"),
    LIVEMV_FLOATS(STDDEV, STDDEV_SAMP, "float_stddev_samp"),
    LIVEMV_FLOATS(STDDEV_POP, STDDEV_POP, "float_stddev_pop"),
    numeric_spread(F_VAR_SAMP_NUMERIC, "numeric_var_samp"),
    numeric_spread(F_VARIANCE_NUMERIC, "numeric_var_samp"),
    numeric_spread(F_VAR_POP_NUMERIC, "numeric_var_pop"),
    numeric_spread(F_STDDEV_SAMP_NUMERIC, "numeric_stddev_samp"),
    numeric_spread(F_STDDEV_NUMERIC, "numeric_stddev_samp"),
    numeric_spread(F_STDDEV_POP_NUMERIC, "numeric_stddev_pop"),
    int8_sum(F_COUNT_, {}, true),
    int8_sum(F_COUNT_ANY, {}, true),
    int8_sum(F_SUM_INT2, F_INT8_INT2),
    int8_sum(F_SUM_INT4, F_INT8_INT4),
    Row{.aggregate = F_SUM_INT8,
        .widen = F_NUMERIC_INT8,
        .merge = F_NUMERIC_ADD,
        .negate = F_NUMERIC_UMINUS,
        .roll_up = F_SUM_NUMERIC,
        .addend = Addend::numeric},
    Row{.aggregate = F_SUM_NUMERIC,
        .lift = "numeric_sum_lift",
        .merge = "numeric_sum_merge",
        .negate = "numeric_sum_negate",
        .decode = "numeric_sum_decode",
        .addend = Addend::numeric_state},
    // Taking an infinite interval away raises an error, on which the engine recomputes.
    Row{.aggregate = F_SUM_INTERVAL, .merge = F_INTERVAL_PL, .negate = F_INTERVAL_UM},
    Row{.aggregate = F_SUM_MONEY, .merge = F_CASH_PL, .negate = "money_negate"},
    bit_counts(F_BIT_AND_INT2, F_INT8_INT2, "bit_counts_and_int2"),
    bit_counts(F_BIT_AND_INT4, F_INT8_INT4, "bit_counts_and_int4"),
    bit_counts(F_BIT_AND_INT8, {}, "bit_counts_and_int8"),
    bit_counts(F_BIT_OR_INT2, F_INT8_INT2, "bit_counts_or_int2"),
    bit_counts(F_BIT_OR_INT4, F_INT8_INT4, "bit_counts_or_int4"),
    bit_counts(F_BIT_OR_INT8, {}, "bit_counts_or_int8"),
    Row{.aggregate = F_BIT_XOR_INT2, .merge = F_INT2XOR, .negate = F_INT2UP},
    Row{.aggregate = F_BIT_XOR_INT4, .merge = F_INT4XOR, .negate = F_INT4UP},
    Row{.aggregate = F_BIT_XOR_INT8, .merge = F_INT8XOR, .negate = F_INT8UP},
    Row{.aggregate = F_BIT_AND_BIT, .merge = F_BITAND, .idempotent = true},
    Row{.aggregate = F_BIT_OR_BIT, .merge = F_BITOR, .idempotent = true},
    Row{.aggregate = F_BIT_XOR_BIT, .merge = F_BITXOR},
};
#undef LIVEMV_FLOATS

// How the statistics of one input type are made from sums.
struct Moments {
  Oid average;
  Oid sum;
  Function sum_to_numeric;
  Function widen;  // to a type in which the square cannot overflow
  Oid multiply;
  Oid sum_of_squares;
  std::array<Oid, 2> var_samp;
  std::array<Oid, 2> stddev_samp;
  Oid var_pop;
  Oid stddev_pop;
};

#define LIVEMV_SPREADS(T)                                                             \
  {F_VAR_SAMP_##T, F_VARIANCE_##T}, {F_STDDEV_SAMP_##T, F_STDDEV_##T}, F_VAR_POP_##T, \
      F_STDDEV_POP_##T
constexpr std::array moments{
    Moments{F_AVG_INT2, F_SUM_INT2, F_NUMERIC_INT8, F_INT4_INT2, F_INT4MUL, F_SUM_INT4,
            LIVEMV_SPREADS(INT2)},
    Moments{F_AVG_INT4, F_SUM_INT4, F_NUMERIC_INT8, F_INT8_INT4, F_INT8MUL, F_SUM_INT8,
            LIVEMV_SPREADS(INT4)},
    Moments{F_AVG_INT8,
            F_SUM_INT8,
            {},
            F_NUMERIC_INT8,
            F_NUMERIC_MUL,
            F_SUM_NUMERIC,
            LIVEMV_SPREADS(INT8)},
    Moments{F_AVG_NUMERIC,
            F_SUM_NUMERIC,
            {},
            {},
            F_NUMERIC_MUL,
            F_SUM_NUMERIC,
            LIVEMV_SPREADS(NUMERIC)},
};
#undef LIVEMV_SPREADS

Expr* apply(const Function& function, const void* argument) {
  return function.exists() ? as_expr(call_function(function.resolve(), list_of(argument)))
                           : copy(as_expr(argument));
}

// A product is rounded to 16383 places, and overflows past 131072 digits.
bool has_exact_squares(const Aggref* call) {
  constexpr int64 most_places = 16383;
  const Node* value = nth<Node>(arguments_of(call), 0);
  return exprType(value) != NUMERICOID || 2 * most_digits(value) <= most_places;
}

const Row* row_of(const Aggref* call) {
  const auto* row = std::ranges::find(rows, call->aggfnoid, &Row::aggregate);
  if (row == rows.end() || (row->is_spread && has_exact_squares(call))) return nullptr;
  if (row->rounds && call->aggorder != NIL) return nullptr;  // the order decides the last digits
  return row->idempotent || call->aggdistinct == NIL ? row : nullptr;
}

// The function with which an aggregate like min picks one of two values, or invalid.
Oid selector_of(const Aggref* call) {
  HeapTuple row = required_row(AGGFNOID, call->aggfnoid);
  const auto* aggregate = form_of<FormData_pg_aggregate>(row);
  const bool selects = OidIsValid(aggregate->aggsortop) && aggregate->aggkind == AGGKIND_NORMAL &&
                       !OidIsValid(aggregate->aggfinalfn) &&
                       heap_attisnull(row, Anum_pg_aggregate_agginitval, nullptr) &&
                       list_length(call->aggargtypes) == 1 &&
                       linitial_oid(call->aggargtypes) == call->aggtype &&
                       call->aggtype != RECORDOID && func_strict(aggregate->aggtransfn);
  return selects ? aggregate->aggtransfn : InvalidOid;
}

Const* null_result(const Aggref* call) { return makeNullConst(call->aggtype, -1, call->aggcollid); }

Expr* one_per_row(const Aggref* call) {
  if (call->aggstar) return as_expr(int8_constant(1));
  const Node* is_counted = make_null_test(copy(nth<Expr>(arguments_of(call), 0)), IS_NOT_NULL);
  return only_when(as_expr(is_counted), as_expr(int8_constant(1)));
}

Algebra from_row(const Row& row, const Aggref* call) {
  Expr* lift = row.counts ? one_per_row(call)
                          : apply(row.lift, apply(row.widen, nth<Expr>(arguments_of(call), 0)));
  const auto over_states = [&](const Function& function, int count) -> FuncExpr* {
    if (!function.exists()) return nullptr;
    return call_with_placeholders(function.resolve(), count, exprType(as_node(lift)), InvalidOid);
  };
  return {only_when(call->aggfilter, lift),
          over_states(row.merge, 2),
          over_states(row.negate, 1),
          over_states(row.decode, 1),
          row.counts ? int8_constant(0) : null_result(call),
          false,
          InvalidOid,
          row.rounds,
          nullptr,
          row.addend};
}

// Null stands for a NULL. `spread` is the result of the call that `spread_row` describes.
Expr* float_moments(const void* count, const void* total, bool is_mean,
                    const void* spread = nullptr, const Row* spread_row = nullptr) {
  const Oid finish = spread_row != nullptr ? spread_row->finish : InvalidOid;
  const bool sample = finish == F_FLOAT8_VAR_SAMP || finish == F_FLOAT8_STDDEV_SAMP;
  const bool root = finish == F_FLOAT8_STDDEV_POP || finish == F_FLOAT8_STDDEV_SAMP;
  return as_expr(
      call_function(Function("float_moments").resolve(),
                    list_of(count, total, makeBoolConst(is_mean, false),
                            spread != nullptr ? spread : makeNullConst(FLOAT8OID, -1, InvalidOid),
                            makeBoolConst(sample, false), makeBoolConst(root, false))));
}

Aggref* sum_as_doubles(const Row& row, const Aggref* call) {
  Aggref* sum = call_aggregate(
      F_SUM_FLOAT8, list_of(apply(row.widen, nth<Expr>(arguments_of(call), 0))), call->aggfilter);
  sum->agglevelsup = call->agglevelsup;
  return sum;
}

Expr* spread(const Moments& row, const Aggref* call, bool sample, bool root) {
  if (call->aggdistinct != NIL) return nullptr;  // -1 and 1 have one square
  if (!has_exact_squares(call)) return nullptr;
  Expr* value = apply(row.widen, nth<Expr>(arguments_of(call), 0));
  Aggref* squares =
      call_aggregate(row.sum_of_squares,
                     list_of(call_function(row.multiply, list_of(value, value))), call->aggfilter);
  squares->agglevelsup = call->agglevelsup;
  return as_expr(call_function(
      Function("exact_spread").resolve(),
      list_of(call_sibling(call, F_COUNT_ANY),
              apply(row.sum_to_numeric, call_sibling(call, row.sum)),
              apply(squares->aggtype == INT8OID ? F_NUMERIC_INT8 : InvalidOid, squares),
              makeBoolConst(sample, false), makeBoolConst(root, false))));
}

// Over no rows the sum is NULL, so the count of 0 is never divided by.
Expr* mean(const Aggref* call, Oid divide, Expr* sum, Oid count_to_divisor) {
  return as_expr(call_function(
      divide, list_of(sum, apply(count_to_divisor, call_sibling(call, F_COUNT_ANY)))));
}

}  // namespace

std::optional<Algebra> algebra_of(const Aggref* call) {
  if (const Row* row = row_of(call)) return from_row(*row, call);
  if (const Oid selector = selector_of(call); OidIsValid(selector)) {
    return Algebra{
        only_when(call->aggfilter, copy(nth<Expr>(arguments_of(call), 0))),
        call_with_placeholders(selector, 2, call->aggtype, call->inputcollid, call->aggtype),
        nullptr,
        nullptr,
        null_result(call),
        true,
        form_of<FormData_pg_aggregate>(required_row(AGGFNOID, call->aggfnoid))->aggsortop};
  }
  return declared_algebra(call);
}

Expr* decompose(const Aggref* call) {
  const Oid aggregate = call->aggfnoid;
  if (aggregate == F_AVG_INTERVAL) {
    return mean(call, F_INTERVAL_DIV, as_expr(call_sibling(call, F_SUM_INTERVAL)), F_FLOAT8_INT8);
  }
  if (const Row* row = row_of(call); row != nullptr && row->finish == F_FLOAT8_AVG) {
    return apply(row->finish,
                 float_moments(call_sibling(call, F_COUNT_ANY), sum_as_doubles(*row, call), false));
  }
  for (const Moments& row : moments) {
    if (aggregate == row.average) {
      return mean(call, F_NUMERIC_DIV, apply(row.sum_to_numeric, call_sibling(call, row.sum)),
                  F_NUMERIC_INT8);
    }
    if (std::ranges::count(row.var_samp, aggregate) != 0) return spread(row, call, true, false);
    if (std::ranges::count(row.stddev_samp, aggregate) != 0) return spread(row, call, true, true);
    if (aggregate == row.var_pop) return spread(row, call, false, false);
    if (aggregate == row.stddev_pop) return spread(row, call, false, true);
  }
  return declared_decomposition(call);
}

Expr* roll_up(const Aggref* call, Expr* partial) {
  const Row* row = row_of(call);
  if (row != nullptr && (row->is_spread || OidIsValid(row->finish))) return nullptr;
  if (row != nullptr && OidIsValid(row->roll_up)) {
    Expr* total = apply(row->narrow, call_aggregate(row->roll_up, list_of(partial)));
    return row->counts ? or_else(total, int8_constant(0)) : total;
  }
  if (row != nullptr || OidIsValid(selector_of(call))) {
    return as_expr(call_aggregate(call->aggfnoid, list_of(partial), nullptr, call->inputcollid,
                                  call->aggtype));
  }
  if (const std::optional<Algebra> algebra = sketch_algebra(call))
    return as_expr(call_aggregate(algebra->sketch->combine, list_of(partial)));
  return declared_roll_up(call, partial);
}

// The groups' states are combined as those of parallel workers are.
Expr* roll_up_moments(const Aggref* call, FunctionRef<Node*(const Aggref*)> partial_of) {
  const Row* row = row_of(call);
  if (row == nullptr || !OidIsValid(row->finish)) return nullptr;
  const bool is_mean = row->finish == F_FLOAT8_AVG;
  const Node* count = partial_of(call_sibling(call, F_COUNT_ANY));
  const Node* sum = partial_of(sum_as_doubles(*row, call));
  const Node* mean =
      partial_of(call_sibling(call, row->widen.exists() ? F_AVG_FLOAT4 : F_AVG_FLOAT8));
  const Node* spread = nullptr;
  const auto* stored = std::ranges::find_if(rows, [&](const Row& other) {
    return !is_mean && OidIsValid(other.finish) && other.finish != F_FLOAT8_AVG &&
           other.widen.oid == row->widen.oid &&
           (spread = partial_of(call_sibling(call, other.aggregate))) != nullptr;
  });
  if (count == nullptr || (sum == nullptr && mean == nullptr) || (!is_mean && spread == nullptr))
    return nullptr;
  const Expr* state = float_moments(count, sum != nullptr ? sum : mean, sum == nullptr, spread,
                                    is_mean ? nullptr : stored);
  return apply(row->finish, merge_all(state, F_FLOAT8_COMBINE));
}

Node* with_exact_floats(const void* tree) {
  return replace_nodes(tree, [](Node* node, int /*depth*/) -> Node* {
    const Aggref* call = as<Aggref>(node);
    const Row* row = call != nullptr ? row_of(call) : nullptr;
    if (row == nullptr || !row->rounds) return nullptr;
    Aggref* states = merge_all(from_row(*row, call).lift, row->merge.resolve());
    states->agglevelsup = call->agglevelsup;
    return as_node(apply(row->decode, states));
  });
}

bool depends_on_order(const Aggref* call) {
  // These sort their own input.
  if (call->aggkind != AGGKIND_NORMAL || call->aggdistinct != NIL) return false;
  if (const Row* row = row_of(call)) return row->rounds;
  if (const std::optional<Algebra> algebra = sketch_algebra(call))
    return !algebra->sketch->is_exact;
  return !algebra_of(call) && decompose(call) == nullptr;
}

Aggref* count_rows(Expr* filter) { return call_aggregate(F_COUNT_, NIL, filter); }

const Const* result_for_no_rows(const Aggref* call) {
  if (const std::optional<Algebra> algebra = algebra_of(call)) return algebra->empty;
  if (call->aggfnoid == F_COUNT_ANY || call->aggfnoid == F_REGR_COUNT) return int8_constant(0);
  if (!is_built_in(call->aggfnoid) || call->aggkind == AGGKIND_HYPOTHETICAL) return nullptr;
  return cast<Const>(make_null_like(call));
}

}  // namespace livemv
