// With L for a linear query's leaves and c for the clock,
//
//   Q(L', c') - Q(L, c)  =  [Q(L', c) - Q(L, c)]  +  [Q(L', c') - Q(L', c)]
//
// The first part is the query's ordinary terms, at the old time. The second is the tick. It needs
// only the rows for which some test gives another answer, and an index finds those:
//
//   SELECT shop FROM orders WHERE at > now() - '1 hour'                  from 10:00 to 10:01
//
//   - SELECT shop FROM orders WHERE at > '09:00' AND at BETWEEN '09:00' AND '09:01' AND <differs>
//   + SELECT shop FROM orders WHERE at > '09:01' AND at BETWEEN '09:00' AND '09:01' AND <differs>
//
// Only the two values of the bound matter, so the clock may go back, and the bound need not rise
// with it: a month before 31 March is earlier than a month before the last hour of 30 March.
#include "maintain/stages/tick.hpp"

#include "analysis/aggregate/calls.hpp"
#include "analysis/form/join_tree.hpp"
#include "catalog/extension.hpp"
#include "maintain/evaluation.hpp"
#include "maintain/stages/slices.hpp"
#include "pg/query.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

const Clock* running = nullptr;

std::array<NullableDatum, 2> values_of(const std::array<ExprState*, 2>& reading) {
  ExprContext context{};
  context.type = T_ExprContext;
  context.ecxt_per_tuple_memory = CurrentMemoryContext;
  std::array<NullableDatum, 2> values{};
  for (const int moment : {0, 1})
    values[moment].value = ExecEvalExpr(reading[moment], &context, &values[moment].isnull);
  return values;
}

// Whether the test can be repeated in the query's WHERE, and has the same answer there. That is not
// so in an ON whose join may replace the columns that it reads by NULLs.
bool can_be_repeated(const Query* query, const Node* test) {
  const auto is_in = [&](const void* tree) {
    return any_node(tree, [&](Node* node, int depth) { return depth == 0 && node == test; });
  };
  if (expression_returns_set(as_node(test)) ||
      any_node(test, [](Node* node, int) { return IsA(node, CaseTestExpr) || IsA(node, Param); })) {
    return false;
  }
  if (is_in(list_of(query->targetList, query->jointree->quals))) return true;
  bool reads_nullable = false;
  for_each_join_node(query->jointree, [&](Node* node, bool nullable) {
    const auto* item = as<RangeTblRef>(node);
    reads_nullable |= nullable && item != nullptr && bms_is_member(item->rtindex, tables_of(test));
  });
  return is_in(query->jointree) && !reads_nullable;
}

// The planner takes a number to equal a constant for few rows, and two booleans to differ for most.
Node* compare_answers(const Node* test, int strategy) {
  Node* differs = make_comparison(at_moment(test, Moment::before), BTEqualStrategyNumber,
                                  at_moment(test, Moment::after));
  differs->type = T_DistinctExpr;
  return make_comparison(convert(differs, INT4OID), strategy, make_bigint(1));
}

}  // namespace

void with_running_clock(const Clock& clock, FunctionRef<void()> work) {
  with_value(running, &clock, work);
}

TimestampTz running_clock(Moment moment) {
  if (running == nullptr) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("livemv.clock() can be called only by a live view's maintenance"));
  }
  return moment == Moment::before ? running->before : running->after;
}

Node* at_moment(const void* tree, Moment moment) {
  const List* arguments = list_of(makeBoolConst(moment == Moment::after, false));
  return with_clock(tree, as_node(call_function(extension_function("clock"), arguments)));
}

Node* at_time(const void* tree, TimestampTz time) {
  const Oid clock = extension_function("clock");
  return replace_nodes(tree, [&](Node* node, int /*depth*/) -> Node* {
    if (!IsA(node, FuncExpr) || cast<FuncExpr>(node)->funcid != clock) return nullptr;
    return as_node(makeConst(TIMESTAMPTZOID, -1, InvalidOid, sizeof(time),
                             TimestampTzGetDatum(time), false, FLOAT8PASSBYVAL));
  });
}

Tick::Tick(const Query* query) : query_(query), readings_(readings_of(clock_readings(query))) {
  const std::optional<List*> conditions = clock_tests(query);
  can_follow_ = conditions.has_value();
  for (Node* condition : each<Node>(conditions.value_or(NIL))) {
    can_follow_ = can_follow_ && can_be_repeated(query, condition);
    Test& test = tests_.emplace_back(Test{condition, {}, crossing_of(condition)});
    test.readings =
        readings_of(test.crossing ? list_of(test.crossing->bound) : clock_readings(condition));
    if (test.crossing &&
        getBaseType(exprType(test.crossing->value)) == exprType(test.crossing->bound))
      test.column = as<Var>(test.function.peel(test.crossing->value));
  }
}

Vector<Tick::Reading> Tick::readings_of(const List* expressions) {
  Vector<Reading> readings;
  for (const Node* expr : each<Node>(expressions)) {
    const auto compiled = [&](Moment moment) {
      return ExecInitExpr(expression_planner(as_expr(at_moment(expr, moment))), nullptr);
    };
    readings.push_back({compiled(Moment::before), compiled(Moment::after)});
  }
  return readings;
}

bool Tick::has_moved(const Vector<Reading>& readings) {
  return std::ranges::any_of(readings, [](const Reading& reading) {
    const auto [before, after] = values_of(reading);
    if (before.isnull || after.isnull) return before.isnull != after.isnull;
    const TypeCacheEntry* type = lookup_type_cache(exprType(as_node(reading[0]->expr)), 0);
    return !same_image(before.value, after.value, type->typlen, type->typbyval);
  });
}

// No parameter, or the least and the greatest bound, and then perhaps a range of the column.
ParamListInfo Tick::bounds_of(const Test& test) {
  ParamListInfo bounds = makeParamList(4);
  bounds->numParams = 0;
  const auto add = [&](Datum value, Oid type) {
    bounds->params[bounds->numParams++] = {value, false, PARAM_FLAG_CONST, type};
  };
  if (!test.crossing) return bounds;
  auto [low, high] = values_of(test.readings.front());
  TypeCacheEntry* type =
      lookup_type_cache(exprType(test.crossing->bound), TYPECACHE_CMP_PROC_FINFO);
  if (low.isnull || high.isnull || !OidIsValid(type->cmp_proc)) return bounds;
  if (DatumGetInt32(FunctionCall2(&type->cmp_proc_finfo, low.value, high.value)) > 0)
    std::swap(low, high);
  for (const Datum value : {low.value, high.value}) add(value, type->type_id);
  if (test.column == nullptr || test.function.is_identity()) return bounds;
  if (const auto range = test.function.arguments_between(low.value, high.value)) {
    for (const Datum value : {range->first, range->second}) add(value, test.column->vartype);
  }
  return bounds;
}

// A row for which several tests differ belongs to the first of them.
Query* Tick::crossed_rows(const Evaluation& evaluation, const Test& test, Moment moment,
                          int bounds) const {
  Query* query = evaluation.instantiate(query_, moment);
  for (int i = 0; i < bounds; ++i) {
    const Node* value = i < 2 ? test.crossing->value : as_node(test.column);
    add_condition(query, make_comparison(
                             copy(value),
                             i % 2 == 0 ? BTGreaterEqualStrategyNumber : BTLessEqualStrategyNumber,
                             parameter_like(i < 2 ? test.crossing->bound : value, i + 1)));
  }
  add_condition(query, compare_answers(test.condition, BTEqualStrategyNumber));
  for (const Test* earlier = tests_.data(); earlier != &test; ++earlier)
    add_condition(query, compare_answers(earlier->condition, not_equal_strategy));
  return query;
}

void Tick::change(Evaluation& evaluation, RowSink sink) const {
  if (!can_follow_) {
    evaluation.gave_up = evaluation.gave_up || is_noticed();
    return;
  }
  for (const Test& test : tests_) {
    if (!has_moved(test.readings)) continue;
    ParamListInfo bounds = bounds_of(test);
    for (const Moment moment : {Moment::before, Moment::after}) {
      if (evaluation.gave_up) return;
      const PlanKey key{&test,
                        {static_cast<uint32>(moment), static_cast<uint32>(bounds->numParams)}};
      const KeptPlan plan = evaluation.plan(
          key, [&] { return crossed_rows(evaluation, test, moment, bounds->numParams); });
      evaluation.run(plan, bounds, [&](Row row) {
        sink(row, moment == Moment::before ? -1 : 1);
        return !evaluation.gave_up;
      });
    }
  }
}

}  // namespace livemv
