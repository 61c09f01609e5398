#include "maintain/stages/filter.hpp"
#include "analysis/form/safety.hpp"

namespace livemv {
namespace {

const Var* column_in(const Node* operand) {
  const auto* relabelled = as<RelabelType>(operand);
  return as<Var>(relabelled != nullptr ? as_node(relabelled->arg) : operand);
}

// A NULL matches nothing, and so is left out.
const Vector<Datum>* values_of(const Const* constant, bool is_array) {
  auto* values = create<Vector<Datum>>();
  if (constant->constisnull) return values;
  if (!is_array) return values->push_back(constant->constvalue), values;
  ArrayIterator elements =
      array_create_iterator(DatumGetArrayTypeP(constant->constvalue), 0, nullptr);
  Datum element = 0;
  for (bool is_null = false; array_iterate(elements, &element, &is_null);) {
    if (!is_null) values->push_back(element);
  }
  return values;
}

std::optional<ColumnComparison> comparison_of(const Node* condition) {
  const auto* any = as<ScalarArrayOpExpr>(condition);
  const auto* binary = any == nullptr ? cast<OpExpr>(condition) : nullptr;
  const List* operands = any != nullptr ? any->args : binary->args;
  const int side = column_in(nth<Node>(operands, 0)) != nullptr ? 0 : 1;
  const Var* column = column_in(nth<Node>(operands, side));
  Oid operation = any != nullptr ? any->opno : binary->opno;
  if (side == 1) operation = get_commutator(operation);
  if (!OidIsValid(operation) || !never_leaks(operation, column->vartype)) return std::nullopt;
  const auto* value = as<Const>(eval_const_expressions(nullptr, nth<Node>(operands, 1 - side)));
  if (value == nullptr) return std::nullopt;
  return ColumnComparison{column->varattno - 1, operation,
                          any != nullptr ? any->inputcollid : binary->inputcollid,
                          values_of(value, any != nullptr)};
}

}  // namespace

bool respects_equality(const ColumnComparison& comparison, Oid type, Oid collation) {
  const Oid family = default_family(type);
  return comparison.collation == collation && OidIsValid(family) &&
         (op_in_opfamily(comparison.operation, family) ||
          op_in_opfamily(get_negator(comparison.operation), family));
}

DeltaFilter::DeltaFilter(const List* conditions) {
  for (const Node* condition : each<Node>(conditions)) {
    if (const std::optional<ColumnComparison> comparison = comparison_of(condition))
      add(*comparison);
  }
}

void DeltaFilter::add(const ColumnComparison& comparison) {
  if (!contains(comparison)) comparisons_.push_back(comparison);
}

bool DeltaFilter::contains(const ColumnComparison& comparison) const {
  return std::ranges::count(comparisons_, comparison) > 0;
}

DeltaFilter DeltaFilter::on_columns(const Stage& stage, const Columns& key) const {
  DeltaFilter part;
  for (const ColumnComparison& comparison : comparisons_) {
    const FormData_pg_attribute* column = TupleDescAttr(stage.columns, comparison.column);
    if (std::ranges::count(key, comparison.column) > 0 &&
        respects_equality(comparison, column->atttypid, column->attcollation)) {
      part.add(comparison);
    }
  }
  return part;
}

DeltaFilter DeltaFilter::on_key_alone(const Stage& stage) const {
  DeltaFilter part = on_key(stage);
  for (ColumnComparison& comparison : part.comparisons_) {
    comparison.column =
        static_cast<int>(std::ranges::find(stage.key, comparison.column) - stage.key.begin());
  }
  return part;
}

bool DeltaFilter::passes(Row row) const {
  for (size_t i = 0; i < comparisons_.size(); ++i) {
    const ColumnComparison& comparison = comparisons_[i];
    if (i == functions_.size())
      fmgr_info_cxt(get_opcode(comparison.operation), &functions_.emplace_back(), context_);
    const auto matches = [&](Datum value) {
      return DatumGetBool(FunctionCall2Coll(&functions_[i], comparison.collation,
                                            row.values[comparison.column], value));
    };
    if (row.nulls[comparison.column] || std::ranges::none_of(*comparison.values, matches))
      return false;
  }
  return true;
}

}  // namespace livemv
