// Writes an expression over a view's columns, from the top down. For each node it tries a column
// that holds it, a constant that the conditions pin it to, its operands one by one, an expression
// that is known to be identical, and a time bucket.
//     view:  SELECT id, qty * price AS gross FROM sale WHERE store = 6
//     round(price * qty / 3, 1) + store   becomes   round(gross / 3, 1) + 6
#include "rewrite/match/draft.hpp"

#include "pg/steps.hpp"

namespace livemv::match {
namespace {

// Whether the node cares only about what its operand is equal to.
bool only_compares(const Node* node, const Node* operand) {
  if (const NullTest* test = as<NullTest>(node)) return !test->argisrow;
  std::optional<Comparison> comparison = as_comparison(node);
  if (comparison && (operand == comparison->left || operand == comparison->right)) {
    return same_equality(comparison->collation, exprCollation(operand));
  }
  comparison = as_array_comparison(node);
  return comparison && operand == comparison->left &&
         same_equality(comparison->collation, exprCollation(operand));
}

// A user's type may be a domain over boolean.
bool may_be_condition(const void* expr) {
  const Oid type = exprType(as_node(expr));
  return type == BOOLOID || type >= FirstNormalObjectId;
}

bool is_narrower(const Node* expr, const Node* other) {
  const Oid type = getBaseType(exprType(expr));
  return is_integer(type) && get_typlen(type) < get_typlen(exprType(other));
}

}  // namespace

Node* replace_operands(const void* node, FunctionRef<Node*(Node*)> replace) {
  bool failed = false;
  const auto in_subquery = [&](Node* inner, int below) -> Node* {
    const int depth = below + 1;
    if (level_of(inner) != depth) return nullptr;
    failed = failed || !IsA(inner, Var);
    if (failed) return nullptr;
    Var* column = copy(cast<Var>(inner));
    column->varlevelsup = 0;
    Node* replaced = copy(replace(as_node(column)));
    failed = replaced == nullptr;
    if (replaced != nullptr) IncrementVarSublevelsUp(replaced, depth, 0);
    return replaced;
  };
  const auto visit = [&](Node* child, const auto& self) -> Node* {
    if (failed) return child;
    if (IsA(child, Query)) return replace_nodes(child, in_subquery);
    if (!is_value(child))
      return mutate_children(child, [&](Node* part) { return self(part, self); });
    Node* replaced = replace(child);
    failed = replaced == nullptr;
    return failed ? child : replaced;
  };
  const auto visit_child = [&](Node* child) { return visit(child, visit); };
  Node* result = IsA(node, Query) ? as_node(mutate_query(cast<Query>(node), visit_child))
                                  : mutate_children(node, visit_child);
  return failed ? nullptr : result;
}

Translator::Translator(Draft& draft, Facts facts, Mode mode)
    : draft_(&draft),
      facts_(std::move(facts)),
      mode_(mode),
      canonical_(draft.layout.columns.size()) {}

bool Translator::is_usable(const Column& column) const {
  return mode_ != Mode::nullable || is_null_without(column.definition, draft_->pairing.covered);
}

Node* Translator::stored(const void* expr, Kind kind) const {
  const Vector<Column>& columns = draft_->layout.columns;
  const auto fits = [&](const Column& column) {
    return column.kind == kind && is_usable(column) &&
           (kind != Kind::spelling || compares_like(as_node(expr), column.definition));
  };
  for (const Column& column : columns) {
    if (equal(column.definition, expr) && fits(column)) return conform(column.stored, expr);
  }
  if (mode_ == Mode::verbatim) return nullptr;
  Node* wanted = nullptr;
  const bool is_condition =
      IsA(expr, BoolExpr) || (IsA(expr, OpExpr) && exprType(as_node(expr)) == BOOLOID);
  for (size_t i = 0; i < columns.size(); ++i) {
    // A condition may be long, and is worth making canonical only for a column that holds one.
    if (!fits(columns[i]) || (is_condition && !may_be_condition(columns[i].definition))) continue;
    if (wanted == nullptr) wanted = facts_.canonical(expr);
    if (canonical_[i] == nullptr) canonical_[i] = facts_.canonical(columns[i].definition);
    if (equal(canonical_[i], wanted)) return conform(columns[i].stored, expr);
  }
  return nullptr;
}

Node* Translator::look_up(Node* expr, Use use) const {
  if (Node* column = stored(expr, Kind::exact)) return column;
  if (Node* column = use != Use::exact ? stored(expr, Kind::spelling) : nullptr) return column;
  if (IsA(expr, Var) && bms_is_member(cast<Var>(expr)->varno, draft_->rejoined)) return expr;
  return widened(expr);
}

// Finds a column that stores this integer, cast to a wider type.
Node* Translator::widened(const Node* expr) const {
  for (const Column& column : draft_->layout.columns) {
    if (column.kind == Kind::exact && is_integer(exprType(column.definition)) &&
        equal(without_widening(column.definition), expr) && is_usable(column)) {
      return conform(column.stored, expr);
    }
  }
  return nullptr;
}

Node* Translator::by_equivalent(Node* expr, Use use) const {
  if (mode_ == Mode::plain) {
    Node* value = facts_.canonical(expr);
    if (IsA(value, Const)) return conform(value, expr);
  }
  Relids covered = draft_->pairing.covered;
  List* others = facts_.identical_to(expr);
  if (use == Use::compare) others = list_concat_copy(others, facts_.equal_to(expr));
  for (Node* other : each<Node>(others)) {
    Relids tables = tables_of(other);
    const bool converts =
        list_member(facts_.identical_to(expr), other) || exprType(other) == exprType(expr);
    if (bms_is_empty(tables) || !converts) continue;
    if (!bms_overlap(tables, covered)) {
      if (IsA(other, Var) && !is_narrower(expr, other)) return conform(other, expr);
    } else if (Node* column = look_up(other, compares_like(other, expr) ? use : Use::exact)) {
      return conform(column, expr);
    } else if (IsA(other, Var)) {
      draft_->missed.push_back(cast<Var>(other)->varno);
    }
  }
  return nullptr;
}

Node* Translator::by_operands(Node* expr) const {
  return replace_operands(expr, [&](Node* operand) {
    return translate(operand, only_compares(expr, operand) ? Use::compare : Use::exact);
  });
}

Node* Translator::by_buckets(FunctionRef<Node*(const Bucket&, SameValue)> derive) const {
  const auto same = [&](const Node* one, const Node* other) {
    return equal(one, other) || equal(facts_.canonical(one), facts_.canonical(other));
  };
  Vector<Bucket> calls;
  for (const Column& column : draft_->layout.columns) {
    if (operands_of(column.definition) == NIL || !is_usable(column)) continue;
    const Bucket bucket{column.definition, as_node(column.stored), draft_->pairing.indexed->zone,
                        facts_.conditions()};
    if (column.kind != Kind::exact && column.kind != Kind::spelling) continue;
    calls.push_back(bucket);
    if (Node* result = derive(bucket, same)) return result;
  }
  for (const Bucket& bucket : buckets_of_fields(calls)) {
    if (Node* result = derive(bucket, same)) return result;
  }
  return nullptr;
}

List* Translator::whole_buckets(const Node* bound) const {
  return as<List>(by_buckets(
      [&](const Bucket& bucket, SameValue same) { return whole_buckets_of(bound, bucket, same); }));
}

Node* Translator::translate(const void* expr, Use use) const {
  CHECK_FOR_INTERRUPTS();
  if (!can_take_steps(std::ssize(draft_->layout.columns))) return nullptr;
  Node* node = as_node(expr);
  if (!bms_overlap(tables_of(node), draft_->pairing.covered)) return node;
  if (!is_value(node)) return by_operands(node);

  const Node* missed_before = draft_->last_missed;
  Node* result = look_up(node, use);
  if (result == nullptr && !IsA(node, Var)) result = by_operands(node);
  if (result == nullptr && !IsA(node, Aggref)) result = by_equivalent(node, use);
  if (result == nullptr && (IsA(node, FuncExpr) || IsA(node, OpExpr) || IsA(node, NullTest))) {
    result = by_buckets(
        [&](const Bucket& bucket, SameValue same) { return over_bucket(node, bucket, same); });
  }
  if (result != nullptr) {
    draft_->last_missed = missed_before;
  } else if (const Var* column = as<Var>(node)) {
    draft_->missed.push_back(column->varno);
    draft_->last_missed = node;
  }
  return result;
}

}  // namespace livemv::match
