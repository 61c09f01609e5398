// The planner takes date_trunc('day', t) to have as many values as t, and so would find no view by
// day worth having. Here the keys that are computed from one column are evaluated on a sample of it
// instead: the values in its statistics or, for a time, even steps through its span.
//
// Statistics do not say how several keys combine, and the planner assumes that they are closely
// related. So groups are counted where that is cheap, and otherwise taken to be more than it says.
#include "advise/estimate.hpp"

#include "advise/print.hpp"
#include "advise/workload.hpp"
#include "analysis/definition/effects.hpp"
#include "maintain/plans.hpp"
#include "pg/catalogs.hpp"
#include "pg/errors.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"
#include "pg/seal.hpp"

namespace livemv::advise {
namespace {

constexpr int time_steps = 1024;
constexpr double few_values = 32;

// About a tenth of a second of counting. The rows bound a join whose plan was wrong.
constexpr Cost most_counting_cost = 5000;
constexpr size_t most_counted_rows = 250000;

HeapTuple statistics_of(const RangeTblEntry* table, const Var* column) {
  if (table->rtekind != RTE_RELATION) return nullptr;
  for (const bool inherited : {table->inh, false}) {
    HeapTuple row = SearchSysCacheCopy3(STATRELATTINH, ObjectIdGetDatum(table->relid),
                                        Int16GetDatum(column->varattno), BoolGetDatum(inherited));
    if (row != nullptr) return row;
  }
  return nullptr;
}

// The most common values, and the bounds of the histogram.
Vector<Datum> known_values(const RangeTblEntry* table, const Var* column) {
  Vector<Datum> values;
  HeapTuple row = statistics_of(table, column);
  for (const int kind : {STATISTIC_KIND_MCV, STATISTIC_KIND_HISTOGRAM}) {
    AttStatsSlot slot;
    if (row != nullptr && get_attstatsslot(&slot, row, kind, InvalidOid, ATTSTATSSLOT_VALUES))
      values.insert(values.end(), slot.values, slot.values + slot.nvalues);
  }
  return values;
}

Vector<Datum> sample_of(const RangeTblEntry* table, const Var* column) {
  if (!is_time(column->vartype)) return known_values(table, column);
  const TimeSpan span = time_span(table, column);
  Vector<Datum> values;
  for (int step = 0; step <= time_steps; ++step) {
    const int64 time = span.first + (span.last / time_steps - span.first / time_steps) * step;
    values.push_back(is_date(column->vartype)
                         ? DateADTGetDatum(static_cast<DateADT>(time / USECS_PER_DAY))
                         : TimestampGetDatum(time));
  }
  return values;
}

size_t count_distinct(Vector<uint32>& hashes) {
  uint32* first = hashes.data();
  std::sort(first, first + hashes.size());
  return std::unique(first, first + hashes.size()) - first;
}

// How many combinations of values some expressions on one column take over a sample of it.
size_t count_outcomes(const List* expressions, const Var* column, const Vector<Datum>& sample) {
  Param* input = makeNode(Param);
  input->paramkind = PARAM_EXTERN;
  input->paramid = 1;
  input->paramtype = column->vartype;
  input->paramtypmod = column->vartypmod;
  input->paramcollid = column->varcollid;
  ExprContext* context = CreateStandaloneExprContext();
  context->ecxt_param_list_info = makeParamList(1);

  Vector<uint32> hashes(sample.size());
  for (Node* expr : each<Node>(expressions)) {
    int16 length = 0;
    bool by_value = false;
    get_typlenbyval(exprType(expr), &length, &by_value);
    Node* on_input = replace_nodes(
        expr, [&](Node* node, int) { return IsA(node, Var) ? as_node(input) : nullptr; });
    ExprState* state = ExecInitExpr(expression_planner(as_expr(on_input)), nullptr);
    for (size_t i = 0; i < sample.size(); ++i) {
      CHECK_FOR_INTERRUPTS();
      context->ecxt_param_list_info->params[0] = {sample[i], false, 0, column->vartype};
      bool is_null = false;
      const Datum value = ExecEvalExprSwitchContext(state, context, &is_null);
      hashes[i] = hash_combine(hashes[i], is_null ? 0 : datum_image_hash(value, by_value, length));
      ResetExprContext(context);
    }
  }
  FreeExprContext(context, true);
  return count_distinct(hashes);
}

// None if the sample does not tell, because most of its values have an outcome of their own.
std::optional<double> outcomes_of(const List* expressions, const RangeTblEntry* table,
                                  const Var* column) {
  if (!find_effects(as_node(expressions)).functions.empty()) return std::nullopt;
  Vector<Datum> sample = sample_of(table, column);
  const auto count = [&] {
    size_t outcomes = 0;
    attempt([&] { outcomes = count_outcomes(expressions, column, sample); });
    return static_cast<double>(outcomes);
  };
  const double outcomes = count();
  if (outcomes > 0 && outcomes <= static_cast<double>(sample.size()) / 2) return outcomes;
  if (!is_time(column->vartype) || is_date(column->vartype)) return std::nullopt;

  // Buckets about as short as a step: count those in the first step, and scale up.
  const int64 first = DatumGetTimestamp(sample[0]);
  const int64 short_step = (DatumGetTimestamp(sample[1]) - first) / 32;
  for (int step = 0; step <= time_steps; ++step)
    sample[step] = TimestampGetDatum(first + short_step * step);
  const double early = count();
  if (early == 0 || early > time_steps / 2.0) return std::nullopt;
  return early * time_steps / 32;
}

Query* query_of_keys(Sketch sketch, List* keys) {
  sketch.groupings = {{keys}};
  sketch.aggregates = NIL;
  return query_of(sketch);
}

double planned_rows(const Sketch& sketch, List* keys) {
  return plan_of_tree(query_of_keys(sketch, keys))->plan_rows;
}

// The expected number of groups that so many random rows fall into.
double groups_hit(double possible, double rows) { return -possible * std::expm1(-rows / possible); }

// The number of groups if the columns were independent, but for the number of rows in each table.
double unrelated_groups(const Sketch& sketch, const List* columns, double joined) {
  double possible = 1;
  for (int number = 1; number <= list_length(sketch.tables); ++number) {
    const auto* table = nth<RangeTblEntry>(sketch.tables, number - 1);
    double combinations = 1;
    for (const Var* column : each<Var>(columns)) {
      if (column->varno == number) combinations *= distinct_values(table, column);
    }
    possible *= std::min(combinations, std::max(table_rows(table->relid), 1.0));
  }
  return groups_hit(possible, joined);
}

double width_of(const Sketch& sketch, const List* outputs) {
  double width = MAXALIGN(SizeofHeapTupleHeader) + sizeof(ItemIdData);
  for (const Node* output : each<Node>(outputs)) {
    const auto* column = as<Var>(output);
    const int known =
        column != nullptr && sketch.verbatim == nullptr
            ? get_attavgwidth(nth<RangeTblEntry>(sketch.tables, column->varno - 1)->relid,
                              column->varattno)
            : 0;
    const Oid type = exprType(output);
    width += known > 0 ? known : get_typavgwidth(type == NUMERICOID ? INT8OID : type, -1);
  }
  return width;
}

TimeSpan past_year() {
  const TimestampTz now = GetCurrentStatementStartTimestamp();
  return {now - 365 * USECS_PER_DAY, now};
}

}  // namespace

bool can_read(Oid table, AttrNumber column) {
  return pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
         pg_attribute_aclcheck(table, column, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

TimeSpan time_span(const RangeTblEntry* table, const Var* column) {
  // Leaves out the infinities, and the far dates that stand for them.
  constexpr int64 max_days = 200 * 365;
  const bool in_days = is_date(column->vartype);
  std::optional<TimeSpan> span;
  for (const Datum value : known_values(table, column)) {
    const int64 days = in_days ? DatumGetDateADT(value) : DatumGetTimestamp(value) / USECS_PER_DAY;
    if (std::abs(days) > max_days) continue;
    const int64 time = in_days ? days * USECS_PER_DAY : DatumGetTimestamp(value);
    span = span ? TimeSpan{std::min(span->first, time), std::max(span->last, time)}
                : TimeSpan{time, time};
  }
  return span.value_or(past_year());
}

TimeSpan visible_time_span(const RangeTblEntry* table, const Var* column) {
  const bool is_visible = table->rtekind == RTE_RELATION &&
                          can_read(table->relid, column->varattno) &&
                          check_enable_rls(table->relid, InvalidOid, true) != RLS_ENABLED;
  return is_visible ? time_span(table, column) : past_year();
}

double distinct_values(const RangeTblEntry* table, const Var* column) {
  VariableStatData statistics{};
  statistics.statsTuple = statistics_of(table, column);
  if (statistics.statsTuple == nullptr) return DEFAULT_NUM_DISTINCT;
  statistics.rel = makeNode(RelOptInfo);
  statistics.rel->tuples = table_rows(table->relid);
  bool is_default = false;
  return get_variable_numdistinct(&statistics, &is_default);
}

bool has_few_values(const Query* level, const Node* expr) {
  const auto* column = as<Var>(unlabelled(expr));
  return column != nullptr && column->varlevelsup == 0 &&
         distinct_values(rte_at(level, column->varno), column) <= few_values;
}

double table_rows(Oid table) {
  const FormData_pg_class relation = require_relation(table);
  if (relation.relkind != RELKIND_PARTITIONED_TABLE || relation.reltuples > 0)
    return std::max<double>(relation.reltuples, 0);
  // Autovacuum analyzes only the partitions.
  check_stack_depth();
  double rows = 0;
  for (const Oid partition : each<Oid>(find_inheritance_children(table, AccessShareLock)))
    rows += table_rows(partition);
  return rows;
}

double joined_rows(const Sketch& sketch) {
  return sketch.verbatim != nullptr ? table_rows(sketch.largest_table())
                                    : planned_rows(sketch, NIL);
}

double estimate_groups(const Sketch& sketch, List* keys, double joined) {
  List* plain = NIL;
  List* computed = NIL;
  double factor = 1;
  for (Node* key : each<Node>(keys)) {
    const List* columns = columns_read(key);
    if (!IsA(key, Var) && list_length(columns) == 1 && exprType(key) != BOOLOID) {
      computed = lappend(computed, key);
    } else if (!IsA(key, Var) && exprType(key) == BOOLOID) {
      if (list_difference(columns, keys) != NIL) factor *= 2;
    } else {
      plain = list_concat_unique(plain, columns);
    }
  }
  for (Var* column : each<Var>(list_difference(columns_read(computed), plain))) {
    List* expressions = NIL;
    for (Node* key : each<Node>(computed)) {
      if (list_member(columns_read(key), column)) expressions = lappend(expressions, key);
    }
    const auto* table = nth<RangeTblEntry>(sketch.tables, column->varno - 1);
    if (const std::optional<double> outcomes = outcomes_of(expressions, table, column)) {
      factor *= std::min(*outcomes, distinct_values(table, column));
    } else {
      plain = lappend(plain, column);
    }
  }
  const double least = plain != NIL ? planned_rows(sketch, plain) : 1;
  const double possible =
      std::sqrt(least * std::max(least, unrelated_groups(sketch, plain, joined))) * factor;
  return std::max(least, std::round(factor > 1 ? groups_hit(possible, joined) : possible));
}

std::optional<double> count_groups(const Sketch& sketch, List* keys, Cost& allowance) {
  Assert(GetUserId() == sketch.role);  // this runs the statement's expressions on real rows
  Query* query = query_of_keys(sketch, keys);
  query->groupClause = NIL;
  seal(query);
  PlannedStmt* plan = plain_plan(query);
  if (plan->planTree->total_cost > std::min(allowance, most_counting_cost)) return std::nullopt;
  allowance -= plan->planTree->total_cost;

  TupleDesc columns = ExecTypeFromTL(plan->planTree->targetlist);
  Vector<uint32> hashes;
  run_plan(plan, nullptr, nullptr, [&](Row row) {
    uint32 hash = 0;
    for (int i = 0; i < list_length(keys); ++i) {
      const auto* column = TupleDescAttr(columns, i);
      const uint32 image =
          row.nulls[i] ? 0 : hash_image(row.values[i], column->attlen, column->attbyval);
      hash = hash_bytes_uint32(hash) ^ image;
    }
    hashes.push_back(hash);
    return hashes.size() < most_counted_rows;
  });
  if (hashes.empty() || hashes.size() >= most_counted_rows) return std::nullopt;
  return static_cast<double>(count_distinct(hashes));
}

Size size_of(const Sketch& sketch, double joined) {
  Size size{joined, 0, 0};
  for (const Grouping& grouping : sketch.groupings) {
    size.rows += grouping.rows;
    const List* outputs = sketch.verbatim != nullptr
                              ? get_tlist_exprs(sketch.verbatim->targetList, false)
                              : list_concat_copy(grouping.keys, sketch.aggregates);
    size.bytes += grouping.rows * width_of(sketch, outputs);
  }
  size.bytes = std::ceil(size.bytes / BLCKSZ) * BLCKSZ;
  return size;
}

}  // namespace livemv::advise
