#include "maintain/stages/group_state.hpp"
#include "analysis/aggregate/numeric_state.hpp"
#include "analysis/aggregate/sketches.hpp"

#include <memory>

namespace livemv {
namespace {

// Under this many rows, counts stay exact, so that a group is emptied without being read again.
constexpr int64 large_group = 32;
// This count means "many". No fold adds or takes away enough to make it look like a real one.
constexpr int64 many = int64{1} << 61;
// How many values go into a sketch at once.
constexpr size_t full_batch = 1024;
constexpr size_t least_batch = 16;

bool is_extreme(const Algebra& algebra) { return algebra.selects && algebra.negate == nullptr; }

GroupRules::Function function_of(FuncExpr* call) {
  if (call == nullptr) return {};
  auto* info = create<FmgrInfo>();
  fmgr_info(call->funcid, info);
  fmgr_info_set_expr(as_node(call), info);
  return {info, call->inputcollid};
}

Datum call(const GroupRules::Function& function, Datum state) {
  return FunctionCall1Coll(function.info, function.collation, state);
}

Datum call(const GroupRules::Function& function, Datum left, Datum right) {
  return FunctionCall2Coll(function.info, function.collation, left, right);
}

// Unlike call(), this allows a NULL result, such as the variance of one row.
NullableDatum call_for_result(const GroupRules::Function& decode, Datum state) {
  LOCAL_FCINFO(arguments, 1);
  InitFunctionCallInfoData(*arguments, decode.info, 1, decode.collation, nullptr, nullptr);
  arguments->args[0] = {state, false};
  const Datum result = FunctionCallInvoke(arguments);
  return {result, arguments->isnull};
}

// The state of `count` copies, by doubling.
Datum times(const GroupRules::Function& merge, Datum state, int64 count) {
  if (count == 1) return state;
  const Datum half = times(merge, call(merge, state, state), count / 2);
  return count % 2 == 1 ? call(merge, half, state) : half;
}

}  // namespace

GroupRules::GroupRules(const Algebraic& how, TupleDesc input_columns)
    : layout(how),
      input(input_columns),
      key(input, first_columns(how.key_count), ColumnKey::By::equality),
      has_only_extremes(std::ranges::all_of(how.aggregates, is_extreme)) {
  for (int i = 0; i < how.key_count; ++i) keys_can_collide |= key.column(i).can_collide();
  for (const Algebra& algebra : how.aggregates) {
    Aggregate aggregate{function_of(algebra.merge), function_of(algebra.negate),
                        function_of(algebra.decode), 0, false};
    get_typlenbyval(algebra.state_type(), &aggregate.length, &aggregate.by_value);
    aggregates.push_back(aggregate);
  }
}

GroupState::GroupState(const GroupRules& rules, const RowBuffer& key, MemoryContext context)
    : rules_(rules),
      key_(key),
      context_(context),
      parts_(
          static_cast<Part*>(MemoryContextAlloc(context, sizeof(Part) * rules.aggregates.size()))) {
  std::uninitialized_default_construct_n(parts_, rules.aggregates.size());
}

void GroupState::load(Row stored) {
  const GroupLayout& layout = rules_.layout;
  key_.fill(stored, layout.how.key_count);
  rows_ = DatumGetInt64(stored.values[layout.rows]);
  spelled_.count = DatumGetInt64(stored.values[layout.spelled]);
  for (size_t i = 0; i < layout.parts.size(); ++i) {
    const GroupLayout::Part& at = layout.parts[i];
    parts_[i].counted = DatumGetInt64(stored.values[at.counted]);
    if (at.holders >= 0) parts_[i].holders.count = DatumGetInt64(stored.values[at.holders]);
    if (parts_[i].counted > 0) parts_[i].state = stored.values[at.state];
  }
}

void GroupState::absorb(Row row, int64 weight) {
  const int key_count = rules_.layout.how.key_count;
  if (rules_.keys_can_collide && !(rules_.layout.how.spelled_by_first && row.nulls[key_count])) {
    absorb_key(row, weight);
  }
  rows_ += weight;
  for (size_t i = 0; i < rules_.aggregates.size(); ++i) {
    if (row.nulls[key_count + i]) continue;
    const Datum value = row.values[key_count + i];
    rules_.aggregates[i].negate.info != nullptr ? add(i, value, weight) : tighten(i, value, weight);
    parts_[i].counted += weight;
  }
}

void GroupState::absorb_key(Row row, int64 weight) {
  const int key_count = rules_.layout.how.key_count;
  int column = 0;
  while (column < key_count && same_image(rules_.input, column, key_, row)) ++column;
  if (column == key_count) {
    spelled_.count += weight;
  } else if (spellers() == 0 && spelled_.count == 0 && !spelled_.others_left) {
    key_.fill(copy_row(rules_.input, row, key_count, context_), key_count);
    spelled_.count = weight;
  } else if (weight < 0) {
    spelled_.others_left = true;
  } else {
    new_spelling_in_ = column;
  }
}

void GroupState::keep(size_t aggregate, Datum state) {
  Part& part = parts_[aggregate];
  const GroupRules::Aggregate& type = rules_.aggregates[aggregate];
  if (part.state == state) return;
  const Datum kept = copy_value(state, type.length, type.by_value, context_);
  if (part.owns_state) pfree(DatumGetPointer(*part.state));
  part.state = kept;
  part.owns_state = !type.by_value;
}

bool GroupState::add_to_recent(size_t aggregate, Datum value, int64 weight) {
  const Addend addend = rules_.layout.how.aggregates[aggregate].addend;
  SmallSum& recent = parts_[aggregate].recent;
  if (addend == Addend::numeric_state) return add_lifted(recent, value, weight);
  return addend == Addend::numeric && recent.add(NumericGetDatum(DatumGetNumeric(value)), weight);
}

void GroupState::add(size_t aggregate, Datum value, int64 weight) {
  if (add_to_recent(aggregate, value, weight)) return;
  const GroupRules::Aggregate& functions = rules_.aggregates[aggregate];
  const std::optional<Datum> state = parts_[aggregate].state;
  if (weight < 0) value = call(functions.negate, value);
  value = times(functions.merge, value, std::abs(weight));
  keep(aggregate, state ? call(functions.merge, *state, value) : value);
}

void GroupState::add_to_batch(size_t aggregate, Datum value, int64 weight) {
  Vector<Datum>*& batch = parts_[aggregate].batch;
  const auto* column = TupleDescAttr(rules_.input, rules_.layout.how.key_count + aggregate);
  // The Grouper sets new groups aside when memory is full, but the old ones go on growing.
  const bool is_tight = MemoryContextMemAllocated(context_, false) > work_mem_bytes();
  for (; weight > 0; --weight) {
    if (batch == nullptr) {
      const InContext scope(context_);
      batch = create<Vector<Datum>>();
    }
    batch->push_back(copy_value(value, column->attlen, column->attbyval, context_));
    if (batch->size() < (is_tight ? least_batch : full_batch)) continue;
    keep(aggregate, state_of(aggregate).value_or(0));
    for (const Datum added : *batch) {
      if (!column->attbyval) pfree(DatumGetPointer(added));
    }
    batch->clear();
  }
}

// In the current context, if there is something to add to it.
std::optional<Datum> GroupState::state_of(size_t aggregate) const {
  const Part& part = parts_[aggregate];
  const Algebra& algebra = rules_.layout.how.aggregates[aggregate];
  if (part.recent.is_started()) {
    const Datum recent =
        algebra.addend == Addend::numeric ? part.recent.total() : lifted_total(part.recent);
    return part.state ? call(rules_.aggregates[aggregate].merge, *part.state, recent) : recent;
  }
  if (part.batch == nullptr || part.batch->empty()) return part.state;
  return add_to_sketch(*algebra.sketch, part.state, {part.batch->data(), part.batch->size()});
}

void GroupState::tighten(size_t aggregate, Datum value, int64 weight) {
  const GroupRules::Aggregate& functions = rules_.aggregates[aggregate];
  Part& part = parts_[aggregate];
  if (!rules_.layout.how.aggregates[aggregate].selects) {
    part.is_lost |= weight < 0;
    if (part.is_lost) return;
    return functions.merge.info != nullptr ? add(aggregate, value, weight)
                                           : add_to_batch(aggregate, value, weight);
  }
  const auto is_state = [&](Datum other) {
    return same_image(*part.state, other, functions.length, functions.by_value);
  };
  if (part.state && is_state(value)) {
    part.holders.count += weight;
  } else if (weight < 0) {
    // Only a value that loses either way round is sure not to be the extreme now or later.
    part.is_lost |= !part.state || !is_state(call(functions.merge, *part.state, value)) ||
                    !is_state(call(functions.merge, value, *part.state));
    part.holders.others_left = true;
  } else if (!part.state ||
             (part.counted == 0 && part.holders.count == 0 && !part.holders.others_left) ||
             !is_state(call(functions.merge, *part.state, value))) {
    // If more rows have left the old extreme than have come, those are still to come. One of them
    // may then tie with the new extreme, and its count would be wrong.
    part.is_lost |= part.holders.count < 0;
    keep(aggregate, value);
    part.holders.count = weight;
  }
}

bool GroupState::has_lost(size_t aggregate) const {
  const Part& part = parts_[aggregate];
  const bool selects = is_extreme(rules_.layout.how.aggregates[aggregate]);
  return part.counted > 0 && (part.is_lost || (selects && part.holders.count <= 0));
}

void GroupState::restore(size_t aggregate, Datum extreme) {
  keep(aggregate, extreme);
  parts_[aggregate].holders = {1};
  parts_[aggregate].is_lost = false;
}

bool GroupState::must_be_recomputed() const {
  bool impossible = rows_ < 0;
  bool lost = rules_.keys_can_collide && spellers() > 0 && spelled_.count <= 0;
  for (size_t i = 0; i < rules_.aggregates.size(); ++i) {
    const Part& part = parts_[i];
    impossible |= part.counted < 0 || part.counted > rows_;
    lost |= has_lost(i);
  }
  if (impossible) {
    ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
            errmsg("a change takes more rows from a group than it has"));
  }
  return lost;
}

std::optional<int> GroupState::collision() const {
  return spelled_.count < spellers() ? new_spelling_in_ : std::nullopt;
}

Row GroupState::result() const {
  const GroupLayout& layout = rules_.layout;
  const bool may_stop_counting = rules_.has_only_extremes && !rules_.keys_can_collide;
  const RowBuffer row(layout.width);
  row.fill(key_, layout.how.key_count);
  row.set(layout.rows, Int64GetDatum(rows_));
  row.set(layout.spelled, Int64GetDatum(spellers() > 0 ? spelled_.count : 0));
  for (size_t i = 0; i < layout.parts.size(); ++i) {
    const GroupLayout::Part& at = layout.parts[i];
    const Part& part = parts_[i];
    const bool counts = part.counted > 0;
    const bool is_large = may_stop_counting && part.counted >= large_group;
    row.set(at.counted, Int64GetDatum(is_large ? many : part.counted));
    if (is_large) row.set(layout.rows, Int64GetDatum(2 * many));  // stays above each part's
    if (at.holders >= 0) row.set(at.holders, Int64GetDatum(counts ? part.holders.count : 0));
    row.set(at.state, counts ? *state_of(i) : 0, !counts);
    if (!counts) {
      const Const* empty = layout.how.aggregates[i].empty;
      row.set(at.result, empty->constvalue, empty->constisnull);
    } else if (at.result != at.state) {
      const NullableDatum result =
          call_for_result(rules_.aggregates[i].decode, row.values[at.state]);
      row.set(at.result, result.value, result.isnull);
    }
  }
  return row;
}

}  // namespace livemv
