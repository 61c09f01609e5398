// Aggregates over a grouped view. Each stored row stands for a group of source rows, and gives a
// partial result for it. The aggregate's algebra then rolls the partial results up.
//     view: SELECT product, channel, count(*) AS n, sum(qty) AS units FROM sale GROUP BY 1, 2
//     sum(qty)                                      units
//     sum(qty) FILTER (WHERE channel = 'web')       CASE WHEN channel = 'web' THEN units END
//     sum(p.price), with product p joined on top    p.price * n
//     avg(qty)                                      sum(qty) / count(*), each as above
//     count(DISTINCT channel)                       stays as it is: it ignores the repeats
#include "analysis/aggregate/calls.hpp"
#include "analysis/aggregate/sketches.hpp"
#include "analysis/aggregate/weighting.hpp"
#include "analysis/proof/join_keys.hpp"
#include "rewrite/match/draft.hpp"

namespace livemv::match {
namespace {

Aggref* unfiltered(const Aggref* call) {
  Aggref* result = copy(call);
  result->aggfilter = nullptr;
  return result;
}

class Partials {
 public:
  explicit Partials(Draft& draft) : draft_(draft) {}

  // The call's result over the source rows of one joined row.
  Node* of(const Aggref* call) const {
    check_stack_depth();
    if (Node* column = stored(call)) return column;
    if (Node* column = stored_wider(call)) return column;
    if (!has_real_rows()) return nullptr;
    if (call->aggfilter != nullptr) return by_filter(call);
    if (Node* result = by_weight(call)) return result;
    if (Node* result = by_cases(call)) return result;
    if (draft_.is_nullable()) return nullptr;
    const auto result_of = [&](const Aggref* part) { return of(part); };
    const auto constant = [&](Node* expr) { return draft_.above->translate(expr); };
    const auto not_null = [&](Node* expr) { return draft_.above->facts().not_null(expr); };
    return distribute(call, {result_of, constant, not_null});
  }

  // False if a stored row may stand for no source row: the total of an empty table.
  bool has_real_rows() const { return draft_.layout.keys != NIL || draft_.has_no_empty_group; }

 private:
  Node* stored(const Aggref* call) const {
    Node* column = draft_.inside->stored(call, Kind::summary);
    if (column == nullptr || !draft_.is_nullable()) return column;
    // A null-extended row gives NULL here, so it must count for nothing.
    const bool counts_for_nothing =
        ignores_nulls(call) &&
        is_null_without(nth<TargetEntry>(call->args, 0)->expr, draft_.pairing.covered);
    const std::optional<Algebra> algebra = counts_for_nothing ? algebra_of(call) : std::nullopt;
    return algebra ? column : nullptr;
  }

  Node* stored_wider(const Aggref* call) const {
    for (const Aggref* wider : each<Aggref>(wider_sums(call))) {
      if (Node* column = stored(wider)) return convert(column, call->aggtype);
    }
    return nullptr;
  }

  Node* by_filter(const Aggref* call) const {
    const std::optional<Algebra> algebra = algebra_of(call);
    Node* filter = algebra ? draft_.above->translate(call->aggfilter) : nullptr;
    Node* partial = filter != nullptr ? of(unfiltered(call)) : nullptr;
    return partial != nullptr ? make_case(filter, partial, algebra->empty) : nullptr;
  }

  Node* by_weight(const Aggref* call) const {
    Node* arguments = call->args != NIL ? draft_.above->translate(call->args) : nullptr;
    if (call->args != NIL && arguments == nullptr) return nullptr;
    Aggref* over_view = copy(call);
    over_view->args = as<List>(arguments);
    return over_copies(over_view, [&] {
      Node* count = stored_count(draft_);
      return count != nullptr && draft_.is_nullable() ? make_coalesce(count, make_bigint(1))
                                                      : count;
    });
  }

  // The rows of one group all take the same arm of a CASE on the keys.
  Node* by_cases(const Aggref* call) const {
    const CaseExpr* choice = as<CaseExpr>(sole_argument(call));
    const std::optional<Algebra> algebra = choice != nullptr ? algebra_of(call) : std::nullopt;
    if (!algebra) return nullptr;
    const auto over_arm = [&](const Expr* value) -> Expr* {
      const Const* constant = as<Const>(value);
      const bool is_null = constant != nullptr && constant->constisnull && ignores_nulls(call);
      return is_null ? as_expr(algebra->empty) : as_expr(of(with_argument(call, value)));
    };
    CaseExpr* result = copy(choice);
    result->casetype = call->aggtype;
    result->casecollid = call->aggcollid;
    result->defresult = over_arm(choice->defresult);
    result->arg = choice->arg != nullptr ? as_expr(draft_.above->translate(choice->arg)) : nullptr;
    if (result->defresult == nullptr || (choice->arg != nullptr && result->arg == nullptr))
      return nullptr;
    for (CaseWhen* arm : each<CaseWhen>(result->args)) {
      arm->expr = as_expr(draft_.above->translate(arm->expr));
      arm->result = arm->expr != nullptr ? over_arm(arm->result) : nullptr;
      if (arm->result == nullptr) return nullptr;
    }
    return as_node(result);
  }

  Draft& draft_;
};

// Returns the same aggregate, with its arguments read from the stored rows. Null if the view lacks
// one.
Node* over_stored_rows(const Draft& draft, const Aggref* call) {
  const bool only_compares = draft.pairing.view->grouped && list_length(call->args) == 1;
  return replace_operands(call, [&](Node* operand) {
    const bool is_argument = only_compares && operand == sole_argument(call);
    return draft.above->translate(operand, is_argument ? Use::key : Use::exact);
  });
}

// What the query's keys and conditions determine, in the manner of functional dependencies.
class Determined {
 public:
  Determined(Draft& draft, const List* keys)
      : draft_(draft), facts_(draft.inside->facts()), keys_(keys) {
    const auto known = [&](Var* column) { return by_value(as_node(column)); };
    add_while_found(rows_, draft.pairing.present, [&](int table) {
      return is_identified(draft.pairing.scope, facts_, table, known);
    });
  }

  // Whether a group has one row of each of these tables.
  bool rows_of(Relids tables) const { return bms_is_subset(tables, rows_); }

  // Whether all the rows of a group have equal values for it.
  bool by_value(Node* expr) const {
    if (exactly(expr) || is_key(expr, true) || follows_from_bucket(expr)) return true;
    for (Node* other : each<Node>(facts_.equal_to(expr))) {
      if (exactly(other) || (compares_like(other, expr) && is_key(other, true))) return true;
    }
    return false;
  }

 private:
  // t::date determines date_trunc('day', t).
  bool follows_from_bucket(const Node* expr) const {
    const auto same = [](const Node* one, const Node* other) { return equal(one, other); };
    for (const Node* key : each<Node>(keys_)) {
      if (over_bucket(expr, {key, key, draft_.pairing.indexed->zone}, same) != nullptr) return true;
    }
    return false;
  }

  bool is_key(Node* expr, bool by_value) const {
    for (Node* key : each<Node>(keys_)) {
      const bool fine_enough =
          has_one_spelling(key) || (by_value && exprType(key) == exprType(expr) &&
                                    exprCollation(key) == exprCollation(expr));
      if (fine_enough && (equal(key, expr) || equal(facts_.canonical(key), facts_.canonical(expr))))
        return true;
    }
    return false;
  }

  bool exactly(Node* expr) const {
    if (bms_is_subset(tables_of(expr), rows_)) return true;
    if (is_value(expr) && is_key(expr, false)) return true;
    if (IsA(expr, Var)) {
      for (Node* other : each<Node>(facts_.identical_to(expr))) {
        if (bms_is_subset(tables_of(other), rows_)) return true;
      }
      return false;
    }
    return !IsA(expr, SubLink) &&
           !walk_children(expr, [&](Node* operand) { return !exactly(operand); });
  }

  Draft& draft_;
  const Facts& facts_;
  const List* keys_;
  Relids rows_ = nullptr;  // tables of which a group has one row
};

// The call without its DISTINCT, if no two rows of a group have the same argument; or null.
Aggref* without_needless_distinct(Draft& draft, const Aggref* call) {
  Pairing& pairing = draft.pairing;
  const JoinGroup& from = *pairing.query->from;
  Var* argument = as<Var>(sole_argument(call));
  if (call->aggdistinct == NIL || call->aggorder != NIL || argument == nullptr ||
      draft.is_nullable() || !from.full.empty() || pairing.repeats_rows) {
    return nullptr;
  }
  const Determined determined(
      draft, lappend(pairing.query->sets.empty() ? list_copy(pairing.query->keys) : NIL, argument));
  if (!determined.rows_of(from.tables)) return nullptr;
  for (const JoinGroup* optional : from.optional) {
    if (!joins_at_most_one(pairing.scope, *optional)) return nullptr;
  }
  Aggref* plain = copy(call);
  plain->aggdistinct = NIL;
  nth<TargetEntry>(plain->args, 0)->ressortgroupref = 0;
  // DISTINCT also sorts.
  return depends_on_order(plain) ? nullptr : plain;
}

}  // namespace

Node* stored_count(const Draft& draft) { return draft.inside->stored(count_rows(), Kind::summary); }

bool has_one_row_per_group(Draft& draft, const List* keys) {
  if (draft.is_nullable() || !draft.host->full.empty()) return false;
  const Determined determined(draft, keys);
  for (Node* key : each<Node>(draft.layout.keys)) {
    if (!determined.by_value(key)) return false;
  }
  if (!determined.rows_of(bms_intersect(draft.extra_tables(), draft.host->tables))) return false;
  const JoinGroup& host = *draft.pairing.from;
  return std::ranges::all_of(host.optional, [&](const JoinGroup* optional) {
    return joins_at_most_one(draft.pairing.scope, *optional);
  });
}

Node* rewrite_aggregate(Draft& draft, Grouping grouping, const Aggref* call,
                        FunctionRef<Node*(Node*)> over) {
  if (!draft.pairing.view->grouped) return over_stored_rows(draft, call);
  const Partials partials(draft);
  if (grouping.regroups && partials.has_real_rows() && ignores_duplicates(call)) {
    if (Node* same = over_stored_rows(draft, call)) return same;
  }
  if (Node* partial = partials.of(call)) {
    if (!grouping.regroups) return partial;
    // Rolling up one partial result, or none, merges nothing.
    Aggref* merged = copy(call);
    if (grouping.one_row) merged->aggdistinct = NIL;
    if (Expr* total = roll_up(merged, as_expr(partial))) return as_node(total);
    const bool is_only_row = grouping.one_row && draft.pairing.query->keys == NIL;
    if (const Const* none = is_only_row ? result_for_no_rows(call) : nullptr) {
      Aggref* only = merge_all(as_expr(conform(partial, call)), InvalidOid, call->aggcollid);
      return as_node(or_else(as_expr(only), copy(none)));
    }
  }
  const auto partial_of = [&](const Aggref* other) {
    const auto not_null = [&](Node* expr) { return draft.inside->facts().not_null(expr); };
    return partials.of(simplest_call(other, not_null));
  };
  if (Expr* total = grouping.regroups ? roll_up_moments(call, partial_of) : nullptr)
    return as_node(total);
  if (Expr* total = grouping.regroups ? roll_up_statistic(call, partial_of) : nullptr)
    return as_node(total);
  if (Aggref* plain = without_needless_distinct(draft, call)) {
    if (Node* result = over(as_node(plain))) return result;
  }
  if (Expr* parts = decompose(call)) return over(as_node(parts));
  return nullptr;
}

}  // namespace livemv::match
