// Pairs a view's tables with a query's, by backtracking. Only a self-join leaves a choice:
//     view:  customer a JOIN customer b ON a.referrer = b.id
//     query: customer x JOIN customer y ON y.referrer = x.id
// a = x, b = y is abandoned at once, since the query lacks x.referrer = y.id. a = y, b = x is
// visited.
#include "rewrite/match/pairing.hpp"

#include "pg/query.hpp"
#include "pg/steps.hpp"

namespace livemv::match {
namespace {

constexpr int max_steps = 20000;
constexpr int max_pairings = 24;
// How many of the view's tables may stay unpaired although the query has a partner for them.
constexpr int max_needless_drops = 2;

Vector<int> members_of(Relids set) {
  Vector<int> members;
  for (int i = -1; (i = bms_next_member(set, i)) >= 0;) members.push_back(i);
  return members;
}

bool is_same_kind(const RangeTblEntry* entry, const RangeTblEntry* other) {
  return entry->rtekind == other->rtekind &&
         (entry->rtekind != RTE_RELATION || entry->relid == other->relid);
}

// Why a view cannot stand for this entry of the query, with a %s for its name; or null.
const char* why_not_same(const RangeTblEntry* view, const RangeTblEntry* query) {
  if (query->tablesample != nullptr || view->tablesample != nullptr) return "%s is sampled";
  if (query->rtekind != RTE_RELATION) {
    return same_entry(view, query) ? nullptr : "the view has nothing that is the same as %s";
  }
  const bool has_children =
      query->relkind == RELKIND_PARTITIONED_TABLE || has_subclass(query->relid);
  return view->inh != query->inh && has_children ? "only one of the two reads the children of %s"
                                                 : nullptr;
}

bool reads_whole_record(const Query* query, int table) {
  return any_node(query, [&](Node* node, int depth) {
    return is_whole_record(node) && cast<Var>(node)->varno == table &&
           std::cmp_equal(cast<Var>(node)->varlevelsup, depth);
  });
}

// The view with the names that the query has for its CTEs, if it has all of the view's.
Query* with_query_ctes(const Query* view, const Query* query) {
  if (view->cteList == NIL) return const_cast<Query*>(view);
  if (list_length(view->cteList) > list_length(query->cteList)) return nullptr;
  Query* renamed = copy(view);
  any_node(renamed, [&](Node* node, int depth) {
    auto* entry = as<RangeTblEntry>(node);
    if (entry == nullptr || entry->rtekind != RTE_CTE ||
        static_cast<int>(entry->ctelevelsup) != depth)
      return false;
    int position = 0;
    while (strcmp(nth<CommonTableExpr>(view->cteList, position)->ctename, entry->ctename) != 0)
      ++position;
    entry->ctename = nth<CommonTableExpr>(query->cteList, position)->ctename;
    return false;
  });
  for (int i = 0; i < list_length(view->cteList); ++i) {
    if (!same_cte(nth<CommonTableExpr>(renamed->cteList, i),
                  nth<CommonTableExpr>(query->cteList, i)))
      return nullptr;
  }
  return renamed;
}

class Search {
 public:
  Search(const Problem& problem, const Query* view, FunctionRef<bool(Pairing&)> visit)
      : problem_(problem),
        view_(view),
        visit_(visit),
        view_tables_(members_of(problem.view->from->all_tables())),
        all_query_tables_(problem.query->from->all_tables()),
        query_tables_(members_of(all_query_tables_)),
        offset_(list_length(problem.query->query->rtable)),
        scope_{problem.query->query->rtable, {}, {}} {
    for (int i = 0; i <= list_length(view->rtable); ++i) numbers_.push_back(offset_ + i);
  }

  void run() {
    const int tables = static_cast<int>(view_tables_.size());
    const int needed = count_without_partner();
    if (needed == tables)
      problem_.diagnosis->reject(MatchStep::shape,
                                 "no block of the query reads the view's tables as it does");
    for (int drops = needed; drops < tables && drops <= needed + max_needless_drops; ++drops) {
      if (extend(0, drops)) return;
    }
  }

 private:
  const RangeTblEntry* query_entry(int table) const { return rte_at(problem_.query->query, table); }

  int count_without_partner() {
    Vector<int> free = query_tables_;
    int count = 0;
    for (const int table : view_tables_) {
      const auto fits = [&](int other) {
        return is_same_kind(rte_at(view_, table), query_entry(other));
      };
      has_choices_ = has_choices_ || std::ranges::count_if(query_tables_, fits) > 1;
      const auto partner = std::ranges::find_if(free, fits);
      if (partner == free.end()) {
        ++count;
      } else {
        free.erase(partner);
      }
    }
    return count;
  }

  std::span<const int> numbers() const { return {numbers_.data(), numbers_.size()}; }

  bool passes_sieve(int table, int partner) const {
    const Sieve* sieve = problem_.sieve;
    if (sieve == nullptr) return true;
    if (!sieve->may_have_columns(table, partner, all_query_tables_)) return false;
    if (sieve->may_have_rows(table, partner)) return true;
    problem_.diagnosis->may_lack_rows = true;
    return false;
  }

  // Only a whole pairing shows which of the query's joins the view must have the columns for.
  bool may_have_join_columns() const {
    return problem_.sieve == nullptr || std::ranges::all_of(view_tables_, [&](int table) {
             return numbers_[table] > offset_ ||
                    problem_.sieve->may_have_columns(table, numbers_[table], covered_);
           });
  }

  bool can_pair(int table, int partner) const {
    const RangeTblEntry* entry = rte_at(view_, table);
    if (bms_is_member(partner, covered_) || !is_same_kind(entry, query_entry(partner)))
      return false;
    if (!passes_sieve(table, partner)) return false;
    if (entry->lateral) entry = rte_at(cast<Query>(renumber(holding(entry), numbers())), 1);
    const char* reason = why_not_same(entry, query_entry(partner));
    if (reason == nullptr && entry->rtekind != RTE_RELATION &&
        !equal(entry->eref->colnames, query_entry(partner)->eref->colnames) &&
        reads_whole_record(view_, table)) {
      reason = "the view reads whole rows of %s, under other column names";
    }
    return reason == nullptr ||
           problem_.diagnosis->reject(MatchStep::tables, reason, query_entry(partner));
  }

  // Whether the query has the view's equalities between this table and those paired before it.
  bool has_joins_of(int table) {
    if (!has_choices_) return true;
    if (!equalities_) {
      List* all = NIL;
      problem_.query->from->for_each_clause([&](List*& clause) { all = list_concat(all, clause); });
      equalities_.emplace(&scope_, nullptr, all);
      for (Node* condition : each<Node>(problem_.view->from->conditions)) {
        const std::optional<Comparison> join = as_comparison(canonical(condition));
        if (join && join->strategy == BTEqualStrategyNumber && IsA(join->left, Var) &&
            IsA(join->right, Var)) {
          joins_.push_back({cast<Var>(join->left), cast<Var>(join->right)});
        }
      }
    }
    return std::ranges::all_of(joins_, [&](const std::pair<Var*, Var*>& join) {
      const auto [left, right] = join;
      if ((left->varno != table && right->varno != table) || left->varno == right->varno ||
          numbers_[left->varno] > offset_ || numbers_[right->varno] > offset_) {
        return true;
      }
      return equalities_->are_equal(renumber(left, numbers()), renumber(right, numbers()));
    });
  }

  // True stops the search.
  bool extend(size_t position, int drops) {
    CHECK_FOR_INTERRUPTS();
    check_stack_depth();
    if (!can_take_steps(std::ssize(query_tables_))) return true;
    if (position == view_tables_.size()) return may_have_join_columns() && finish();
    const int table = view_tables_[position];
    const bool must_drop = static_cast<int>(view_tables_.size() - position) == drops;
    for (const int partner : must_drop ? Vector<int>() : query_tables_) {
      if (!can_pair(table, partner)) continue;
      if (++steps_ > max_steps) return give_up();
      numbers_[table] = partner;
      covered_ = bms_add_member(covered_, partner);
      if (!has_joins_of(table)) {
        problem_.diagnosis->reject(MatchStep::tables,
                                   "the view joins %s by a condition that the query lacks",
                                   query_entry(partner));
      } else if (extend(position + 1, drops)) {
        return true;
      }
      covered_ = bms_del_member(covered_, partner);
      numbers_[table] = offset_ + table;
    }
    const bool may_drop = problem_.sieve == nullptr || problem_.sieve->may_drop(table);
    return drops > 0 && may_drop && extend(position + 1, drops - 1);
  }

  bool give_up() const {
    problem_.diagnosis->reject(
        MatchStep::tables, "there are too many ways to pair the view's tables with the query's");
    return true;
  }

  bool finish() {
    if (++pairings_ > max_pairings) return give_up();
    auto* view = cast<Query>(renumber(view_, numbers()));
    List* entries = list_concat_copy(problem_.query->query->rtable, view->rtable);
    // The block is made from the view's own entries alone, each under its new number.
    List* own = std::exchange(view->rtable, NIL);
    for (int i = 0; i < list_length(entries); ++i)
      view->rtable = lappend(view->rtable, makeNode(RangeTblEntry));
    for (const int table : view_tables_)
      lfirst(list_nth_cell(view->rtable, numbers_[table] - 1)) = list_nth(own, table - 1);
    Pairing pairing{problem_.query,     problem_.duplicates_matter, problem_.indexed,
                    problem_.diagnosis, make_block(view),           {entries, {}, {}},
                    bms_copy(covered_), list_length(entries) + 1};
    return pairing.view != nullptr && visit_(pairing);
  }

  const Problem& problem_;
  const Query* view_;
  FunctionRef<bool(Pairing&)> visit_;
  Vector<int> view_tables_;
  Relids all_query_tables_;
  Vector<int> query_tables_;
  int offset_;           // an unpaired table's number is its own plus this
  Vector<int> numbers_;  // by the view's own numbers
  Relids covered_ = nullptr;
  bool has_choices_ = false;
  Scope scope_;
  std::optional<Facts> equalities_;
  Vector<std::pair<Var*, Var*>> joins_;
  int steps_ = 0;
  int pairings_ = 0;
};

}  // namespace

void for_each_pairing(const Problem& problem, FunctionRef<bool(Pairing&)> visit) {
  const Query* view = with_query_ctes(problem.view->query, problem.query->query);
  if (view == nullptr) {
    problem.diagnosis->reject(MatchStep::shape, "the query does not have the view's WITH queries");
    return;
  }
  Search(problem, view, visit).run();
}

}  // namespace livemv::match
