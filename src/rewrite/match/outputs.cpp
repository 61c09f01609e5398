// Rewrites what a block does after WHERE. If each group of the query is one stored row, the
// grouping goes, and HAVING becomes a filter:
//     view:  SELECT customer, sum(qty) AS units FROM sale GROUP BY customer HAVING sum(qty) > 120
//     query: SELECT customer FROM sale GROUP BY customer HAVING sum(qty) >= 150
//            SELECT customer FROM view WHERE units >= 150
// Otherwise it stays, on the rewritten keys. Above it, an expression is rebuilt from those very
// keys and never from another stored column, since grouping sets null only what they group by.
#include "analysis/form/safety.hpp"
#include "pg/sql_json.hpp"
#include "rewrite/match/draft.hpp"

namespace livemv::match {
namespace {

Relids references_of(const List* clauses) {
  Relids references = nullptr;
  for (const SortGroupClause* clause : each<SortGroupClause>(clauses)) {
    references = bms_add_member(references, static_cast<int>(clause->tleSortGroupRef));
  }
  return references;
}

bool reads_only_aggregates(const Node* node) {
  if (IsA(node, Aggref)) return true;
  return !IsA(node, Var) && !IsA(node, GroupingFunc) && !IsA(node, SubLink) &&
         !walk_children(node, [](Node* operand) { return !reads_only_aggregates(operand); });
}

class Outputs {
 public:
  Outputs(Draft& draft, Grouping grouping)
      : draft_(draft),
        pairing_(draft.pairing),
        query_(*pairing_.query),
        view_(*pairing_.view),
        grouping_(grouping),
        bare_(draft, Facts(&pairing_.scope, nullptr, NIL), Translator::Mode::verbatim),
        result_(static_cast<Query*>(palloc(sizeof(Query)))) {
    *result_ = *query_.query;
  }

  Query* run() {
    if (!rewrite_keys() || !rewrite_having()) return nullptr;
    // Whether the view's windows and cuts saw the rows that the query's would.
    same_rows_ = !draft_.split && !draft_.is_nullable() && bms_is_empty(draft_.extra_tables()) &&
                 view_.grouped == query_.grouped && !grouping_.regroups;
    if (cuts_rows(view_.query)) {
      if (!same_rows_) {
        pairing_.reject(MatchStep::grouping,
                        "the view's LIMIT, DISTINCT or set-returning function applies to other "
                        "rows than the query's");
        return nullptr;
      }
      // A window that only DISTINCT ON sorts by is in no output, and yet has chosen the rows.
      if (view_.query->hasDistinctOn && !can_use_windows(as_node(query_.query->targetList))) {
        pairing_.reject(MatchStep::outputs, "the query filters rows before the view's windows");
        return nullptr;
      }
      if (!drop_same_cuts(draft_, result_)) return nullptr;
    } else if (!query_.grouped && grouping_.one_row && !result_->hasDistinctOn) {
      result_->distinctClause = NIL;
    }
    if (!grouping_.regroups) {
      result_->groupClause = result_->groupingSets = NIL;
      result_->groupDistinct = false;
    }
    return rewrite_target_list() ? result_ : nullptr;
  }

 private:
  bool has_sets() const { return !query_.sets.empty(); }

  bool rewrite_keys() {
    const Translator::Mode mode =
        draft_.is_nullable() ? Translator::Mode::nullable : Translator::Mode::no_constants;
    const Translator apart(draft_, draft_.above->facts(), mode);
    for (Node* key : each<Node>(query_.keys)) {
      draft_.last_missed = nullptr;
      Node* written = nullptr;
      if (draft_.layout.keeps_sets) {
        // The view may lack the key, which matters only if an output reads it.
        for (const Kind kind : {Kind::exact, Kind::spelling, Kind::summary}) {
          if (written == nullptr) written = bare_.stored(key, kind);
        }
        keys_ = lappend(keys_, written);
        continue;
      }
      written = (has_sets() ? apart : *draft_.above).translate(key, Use::key);
      const bool merges = written != nullptr && has_sets() &&
                          (list_member(keys_, written) || !contain_var_clause(written));
      // The view's groups are the query's, whether or not it shows what they are grouped by.
      const bool is_implicit = !grouping_.regroups && list_member(draft_.layout.keys, key);
      if ((written == nullptr && !is_implicit) || merges) {
        return draft_.reject_missing(MatchStep::grouping,
                                     "the view lacks %s, which the query groups by", key);
      }
      keys_ = lappend(keys_, written);
    }
    return true;
  }

  bool check_view_having() const {
    if (view_.having == NIL) return true;
    const bool same_groups = query_.grouped && !grouping_.regroups && !draft_.split;
    const List* given = draft_.layout.keeps_sets ? NIL : draft_.inside->facts().conditions();
    const Facts asked(&pairing_.scope, draft_.layout.keeps_sets ? nullptr : pairing_.present,
                      list_concat_copy(given, query_.having));
    for (Node* condition : each<Node>(view_.having)) {
      // What is known of a key does not hold where a grouping set has nulled it.
      const bool is_comparable =
          view_.sets.empty() || draft_.layout.keeps_sets || reads_only_aggregates(condition);
      if (!same_groups || !is_comparable || !asked.implies(condition)) {
        return pairing_.reject(MatchStep::outputs, "the view has only the groups where %s",
                               condition);
      }
    }
    return true;
  }

  bool rewrite_having() {
    if (!check_view_having()) return false;
    const Facts given(&pairing_.scope, nullptr, view_.having);
    const bool is_joined = bms_membership(draft_.from->all_tables()) == BMS_MULTIPLE;
    List* kept = NIL;
    for (Node* condition : each<Node>(query_.having)) {
      if (view_.having != NIL && given.implies(condition)) continue;
      Node* written = rewrite_whole(condition, Use::exact);
      if (written == nullptr) return false;
      if (grouping_.regroups) {
        kept = lappend(kept, written);
      } else if (is_joined && may_raise(condition) && may_raise(written)) {
        // As a filter it could run before the join, on a group that the query does not have.
        return pairing_.reject(MatchStep::outputs, "%s may raise an error before the join",
                               condition);
      } else {
        draft_.filters.push_back({written, Filter::Step::having, 1});
      }
    }
    result_->havingQual = kept != NIL ? all_of(kept) : nullptr;
    return true;
  }

  bool rewrite_entries(Relids references, Vector<Node*>& written) {
    Relids distinct = references_of(query_.query->distinctClause);
    for (const TargetEntry* entry : each<TargetEntry>(query_.query->targetList)) {
      const int reference = static_cast<int>(entry->ressortgroupref);
      Node*& expr = written[entry->resno - 1];
      if (expr != nullptr || (entry->resjunk && !bms_is_member(reference, references))) continue;
      expr = rewrite_whole(as_node(entry->expr),
                           bms_is_member(reference, distinct) ? Use::key : Use::exact);
      if (expr == nullptr) return false;
    }
    return true;
  }

  bool rewrite_target_list() {
    Vector<Node*> written(list_length(query_.query->targetList));
    const List* clauses = list_concat(
        list_concat_copy(result_->sortClause, result_->distinctClause), result_->groupClause);
    if (!rewrite_entries(references_of(clauses), written)) return false;
    result_->hasWindowFuncs =
        std::ranges::any_of(written, [](const Node* expr) { return has_window_call(expr); });
    if (!result_->hasWindowFuncs) result_->windowClause = NIL;
    for (const WindowClause* window : each<WindowClause>(result_->windowClause)) {
      if (!rewrite_entries(
              references_of(list_concat_copy(window->partitionClause, window->orderClause)),
              written))
        return false;
    }
    result_->targetList = NIL;
    for (TargetEntry* entry : each<TargetEntry>(query_.query->targetList)) {
      if (written[entry->resno - 1] == nullptr) continue;
      TargetEntry* rewritten = flatCopyTargetEntry(entry);
      rewritten->expr = as_expr(written[entry->resno - 1]);
      rewritten->resno = static_cast<AttrNumber>(list_length(result_->targetList) + 1);
      result_->targetList = lappend(result_->targetList, rewritten);
    }
    result_->hasTargetSRFs = expression_returns_set(as_node(result_->targetList));
    result_->hasAggs = has_aggregate(result_->targetList) || has_aggregate(result_->havingQual);
    if (grouping_.regroups && query_.keys == NIL && !has_sets() && !result_->hasAggs &&
        result_->havingQual == nullptr) {
      result_->havingQual = makeBoolConst(true, false);  // nothing else would make it one row
    }
    return true;
  }

  Node* rewrite_whole(Node* expr, Use use) {
    draft_.last_missed = nullptr;
    failed_call_ = nullptr;
    Node* written = rewrite(expr, use);
    if (written != nullptr) return conform(written, expr);
    if (failed_call_ != nullptr) {
      pairing_.reject(MatchStep::outputs, "%s cannot be computed from the view's columns",
                      failed_call_);
    } else {
      draft_.reject_missing(MatchStep::outputs,
                            "the view lacks %s, which the query returns or sorts by", expr);
    }
    return nullptr;
  }

  bool can_use_windows(Node* expr) const {
    for (const WindowFunc* call : nodes_in<WindowFunc>(expr, 0)) {
      for (const WindowClause* window : each<WindowClause>(query_.query->windowClause)) {
        const List* keys = clause_expressions(window->partitionClause, query_.query);
        if (window->winref == call->winref && !filters_keep_whole(draft_, keys)) return false;
      }
    }
    return same_rows_;
  }

  // A column that holds the expression for the query's own group or row.
  Node* stored_whole(Node* expr) const {
    const Translator& translator = draft_.layout.keeps_sets ? bare_ : *draft_.above;
    if (has_window_call(expr) || expression_returns_set(expr)) {
      return can_use_windows(expr) ? translator.stored(expr, Kind::late) : nullptr;
    }
    return query_.grouped && !grouping_.regroups ? translator.stored(expr, Kind::summary) : nullptr;
  }

  Node* rewrite_call(Node* node) {
    if (const Aggref* call = as<Aggref>(node)) {
      const auto over = [&](Node* expr) { return rewrite(expr, Use::exact); };
      Node* written = rewrite_aggregate(draft_, grouping_, call, over);
      if (written == nullptr && view_.grouped) failed_call_ = node;
      return written != nullptr ? conform(written, node) : nullptr;
    }
    if (grouping_.regroups) return rewrite_operands(node);
    if (!has_sets()) return fold_call(convert(make_bigint(0), INT4OID));
    failed_call_ = node;
    return nullptr;
  }

  Node* rewrite_operands(Node* node) {
    const bool in_subquery = IsA(node, SubLink) && has_sets();
    const bool is_label =
        IsA(node, RelabelType) || IsA(node, CollateExpr) || IsA(node, CoerceToDomain);
    Node* written = replace_operands(node, [&](Node* operand) -> Node* {
      Node* result = rewrite(operand, Use::exact);
      // The planner would merge the two labels, and no longer see a key that a grouping set nulls.
      if (has_sets() && is_label && as<RelabelType>(result) != nullptr &&
          list_member(keys_, result))
        return nullptr;
      // A subquery sees a grouping set's NULL only in a key that is a column.
      return in_subquery && IsA(operand, Var) && as<Var>(result) == nullptr ? nullptr : result;
    });
    // EXPLAIN cannot print a JSON_ARRAYAGG around anything but its call.
    const Node* call = written != nullptr ? sql_json_aggregate(written) : nullptr;
    if (call != nullptr && !IsA(call, Aggref) && !IsA(call, WindowFunc)) {
      failed_call_ = node;
      return nullptr;
    }
    const bool looks_like_key = written != nullptr && has_sets() && list_member(keys_, written);
    return looks_like_key ? nullptr : written;
  }

  Node* rewrite(Node* node, Use use) {
    check_stack_depth();
    for (int i = 0; i < list_length(query_.keys); ++i) {
      if (!equal(node, list_nth(query_.keys, i))) continue;
      if (list_nth(keys_, i) == nullptr) draft_.last_missed = node;
      return nth<Node>(keys_, i);
    }
    // Each arm of a set operation may store another constant in one column.
    if (IsA(node, Const) && !OidIsValid(pairing_.indexed->view) && !grouping_.regroups &&
        !has_sets()) {
      if (Node* column = draft_.above->stored(node, Kind::exact)) return column;
    }
    const bool has_call =
        has_aggregate(node) || has_window_call(node) || expression_returns_set(node);
    if (!has_call && !bms_overlap(tables_of(node), pairing_.covered) && !has_sets()) return node;
    if (Node* column = stored_whole(node)) return column;

    if (!IsA(node, Var) && level_of(node) == 0) return rewrite_call(node);
    if ((IsA(node, WindowFunc) || is_set_returning_call(node)) && cuts_rows(view_.query)) {
      failed_call_ = node;
      return nullptr;
    }
    if (!has_call && (!has_sets() || IsA(node, Var))) {
      Node* written = draft_.above->translate(node, use);
      if (written != nullptr || IsA(node, Var) || !query_.grouped) return written;
    }
    return rewrite_operands(node);
  }

  Draft& draft_;
  Pairing& pairing_;
  const Block& query_;
  const Block& view_;
  Grouping grouping_;
  Translator bare_;  // assumes nothing, not even NOT NULL
  Query* result_;
  List* keys_ = NIL;
  bool same_rows_ = false;
  const Node* failed_call_ = nullptr;
};

}  // namespace

Query* match_outputs(Draft& draft, Grouping grouping) { return Outputs(draft, grouping).run(); }

}  // namespace livemv::match
