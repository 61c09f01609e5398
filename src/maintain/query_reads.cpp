// The planner is not asked. It costs a parameter as an average value, a plain view has no side
// relations to plan for, and planning runs the definition's functions. A join is walked instead:
//
//   FROM orders o JOIN shops s ON s.id = o.shop JOIN items i ON i.ord = o.id      from one shop
//
//   orders   1 lookup by shop     100 rows for the median shop, and 5,000 for the most common
//   items    100 lookups by ord   3 rows each; or one scan, if that is less or there is no index
//
// The next leaf is the one that an equality ties to those reached, and that gives the fewest rows.
// The first lookup is for a key of the case in hand, and any others are for average keys. Every row
// is taken to pass the conditions that are not equalities.
#include "maintain/query_reads.hpp"

#include "analysis/form/join_tree.hpp"
#include "analysis/proof/monotone.hpp"
#include "maintain/compile/compiler.hpp"
#include "maintain/compile/in_subqueries.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// Products are cut off here, so that none is infinite.
constexpr double most_rows = 1e15;
// A lookup that finds fewer rows than this is taken to find one.
constexpr double about_one = 1.5;

Node* output_at(const Query* query, int column) {
  return as_node(nth<TargetEntry>(query->targetList, column)->expr);
}

// A key of a stage, in the terms of one of its queries.
Node* key_within(const Query* query, const Node* key) {
  return replace_nodes(key, [&](Node* node, int /*depth*/) {
    return IsA(node, Var) ? output_at(query, cast<Var>(node)->varattno - 1) : nullptr;
  });
}

// The one leaf that an expression reads, or 0 if it could not be that leaf's key.
int leaf_of(const Node* expr) {
  int leaf = 0;
  const bool is_key = bms_get_singleton_member(tables_of(expr), &leaf) && !has_sublink(expr) &&
                      !has_outer_reference(expr) && !has_aggregate(expr) && !has_window_call(expr);
  return is_key ? leaf : 0;
}

// Nothing says how many values a function has, such as the days of some times.
Frequencies guess_frequencies(Oid type, double most) {
  const double values = type == BOOLOID ? 2 : std::max<double>(DEFAULT_NUM_DISTINCT, sqrt(most));
  Frequencies guess = Frequencies::even(std::min(most, values));
  guess.is_guess = true;
  return guess;
}

}  // namespace

void RowsRead::add(const RowsRead& other) {
  rows += other.rows;
  for (const Spared& more : other.spared) {
    const auto same = std::ranges::find_if(spared, [&](const Spared& own) {
      return own.source == more.source && equal(own.keys, more.keys);
    });
    same != spared.end() ? void(same->rows += more.rows) : spared.push_back(more);
  }
}

// One walk through a query's FROM and its subqueries.
class QueryReads::Join {
 public:
  Join(QueryReads& model, const Query* query, Search search, const Node* condition = nullptr)
      : model_(model),
        query_(query),
        search_(std::move(search)),
        conditions_(list_concat(conditions_of(query->jointree), conjuncts(condition))),
        left_(tables_in(query->jointree)),
        rows_(search_.lookups) {
    check_stack_depth();
    for (const Binding& binding : search_.bindings) {
      if (rows_ < about_one) constants_ = lappend(constants_, binding.expr);
      if (const int leaf = leaf_of(binding.expr))
        ties_.push_back({leaf, {as_key(binding.expr), binding.by, binding.values}});
    }
    for (const Node* test : each<Node>(conditions_)) add_equality(as<OpExpr>(test));
  }

  void start_from(int leaf, const RowSet& rows) {
    left_ = bms_del_member(left_, leaf);
    rows_ = rows.count;
    if (rows_ < about_one) single_ = bms_add_member(single_, leaf);
    for_each_var(query_, [&](Var* var) {
      if (var->varno == leaf && rows.constant.contains(var->varattno))
        constants_ = list_append_unique(constants_, var);
    });
  }

  QueryWork run() {
    for (const CommonTableExpr* cte : each<CommonTableExpr>(query_->cteList))
      reads_.add(model_.whole(cast<Query>(cte->ctequery)).reads);
    if (query_->setOperations != nullptr) add_arms();
    while (!bms_is_empty(left_)) add_leaf(next_leaf());
    for (const SubLink* link :
         nodes_in<SubLink>(list_of(query_->jointree, query_->targetList, query_->havingQual), 0)) {
      add_sublink(link);
    }
    QueryWork outcome{reads_, {rows_after_grouping()}};
    for (const TargetEntry* output : each<TargetEntry>(query_->targetList)) {
      if (is_constant(as_node(output->expr))) outcome.result.constant.insert(output->resno);
    }
    return outcome;
  }

 private:
  // An equality that gives a leaf's key a value, once the leaves that `other` reads are reached.
  struct Tie {
    int leaf;
    Binding binding;
    const Node* other = nullptr;
    Relids needs = nullptr;
  };

  void add_equality(const OpExpr* test) {
    if (test == nullptr || list_length(test->args) != 2 ||
        get_mergejoin_opfamilies(test->opno) == NIL) {
      return;
    }
    for (const int side : {0, 1}) {
      const Node* own = nth<Node>(test->args, side);
      const Node* other = nth<Node>(test->args, 1 - side);
      const int leaf = leaf_of(own);
      if (leaf == 0) continue;
      const bool is_join = tables_of(other) != nullptr || has_outer_reference(other);
      const Binding binding{as_key(own), is_join ? Binding::join : Binding::constant,
                            model_.frequencies(query_, other).distinct};
      ties_.push_back({leaf, binding, other, tables_of(other)});
    }
  }

  bool is_usable(const Tie& tie, int leaf) const {
    return tie.leaf == leaf && !bms_overlap(tie.needs, left_);
  }

  Search search_for(int leaf) const {
    Search search{{}, rows_, search_.runs, search_.is_whole};
    List* keys = NIL;
    for (const Tie& tie : ties_) {
      if (!is_usable(tie, leaf) || list_member(keys, tie.binding.expr)) continue;
      keys = lappend(keys, tie.binding.expr);
      search.bindings.push_back(tie.binding);
    }
    return search;
  }

  std::optional<InputId> input_at(int leaf) const {
    return model_.program_.input_of(rte_at(query_, leaf));
  }

  // Functions and lateral subqueries come after the leaves that are tied.
  int next_leaf() {
    int best = 0;
    std::pair<int, double> least;
    for (int leaf = -1; (leaf = bms_next_member(left_, leaf)) >= 0;) {
      CHECK_FOR_INTERRUPTS();
      std::pair<int, double> rank{rte_at(query_, leaf)->lateral ? 3 : 1, 0};
      if (const std::optional<InputId> input = input_at(leaf)) {
        const Search search = search_for(leaf);
        const bool is_tied = std::ranges::any_of(
            search.bindings, [](const Binding& one) { return one.by != Binding::constant; });
        rank = {is_tied ? 0 : 2, model_.matches(*input, search)};
      }
      if (best != 0 && rank >= least) continue;
      best = leaf;
      least = rank;
    }
    return best;
  }

  void add_leaf(int leaf) {
    const RangeTblEntry* entry = rte_at(query_, leaf);
    const double before = rows_;
    if (const std::optional<InputId> input = input_at(leaf)) {
      const Search search = search_for(leaf);
      reads_.add(model_.look_up(*input, search));
      rows_ = model_.matches(*input, search);
      const bool by_constants = std::ranges::all_of(ties_, [&](const Tie& tie) {
        return !is_usable(tie, leaf) ||
               (tie.other != nullptr ? is_constant(tie.other) : search_.lookups < about_one);
      });
      if (by_constants && rows_ < about_one * before) single_ = bms_add_member(single_, leaf);
    } else if (entry->rtekind == RTE_SUBQUERY) {
      const QueryWork inner = entry->lateral
                                  ? Join(model_, entry->subquery, {{}, rows_, rows_}).run()
                                  : model_.whole(entry->subquery);
      reads_.add(inner.reads);
      rows_ = std::max(rows_, inner.result.count);
    }
    left_ = bms_del_member(left_, leaf);
  }

  void add_arms() {
    rows_ = 0;
    for (const RangeTblEntry* entry : each<RangeTblEntry>(query_->rtable)) {
      if (entry->rtekind != RTE_SUBQUERY) continue;
      const QueryWork arm =
          Join(model_, entry->subquery, {{}, search_.lookups, search_.runs}).run();
      reads_.add(arm.reads);
      rows_ += arm.result.count;
    }
  }

  // EXISTS and IN can be joined. Any other subquery is run for each row.
  void add_sublink(const SubLink* link) {
    const Query* subquery = cast<Query>(link->subselect);
    const bool compares = link->subLinkType == ANY_SUBLINK || link->subLinkType == ALL_SUBLINK;
    const bool is_test = compares || link->subLinkType == EXISTS_SUBLINK;
    if (!compares && !has_outer_reference(subquery))
      return reads_.add(model_.whole(subquery).reads);
    const Node* comparison = compares && !has_sublink(link->testexpr)
                                 ? deciding_comparison(link, subquery->targetList)
                                 : nullptr;
    const Search search{{}, rows_, is_test ? search_.runs : rows_, search_.is_whole};
    reads_.add(Join(model_, subquery, search, comparison).run().reads);
  }

  bool is_constant(const Node* expr) const {
    if (list_member(constants_, expr)) return true;
    bool all = !has_window_call(expr);
    for_each_var(list_of(expr), [&](Var* var) {
      all &= bms_is_member(var->varno, single_) || list_member(constants_, var);
    });
    return all;
  }

  double rows_after_grouping() {
    double rows = rows_;
    if (is_grouped(query_) || query_->distinctClause != NIL) {
      double groups = search_.lookups;
      List* clauses = is_grouped(query_) ? query_->groupClause : query_->distinctClause;
      for (const Node* key : each<Node>(get_sortgrouplist_exprs(clauses, query_->targetList))) {
        if (!is_constant(key))
          groups = std::min(groups * model_.frequencies(query_, key).distinct, rows);
      }
      rows = std::min(rows, groups);
    }
    if (const std::optional<int64> limit = constant_count(query_->limitCount))
      rows = std::min(rows, static_cast<double>(*limit) * search_.lookups);
    return rows;
  }

  QueryReads& model_;
  const Query* query_;
  Search search_;
  List* conditions_;
  Vector<Tie> ties_;
  Relids left_;              // the leaves that are yet to be reached
  Relids single_ = nullptr;  // those that give the same row to all the joined rows
  List* constants_ = NIL;    // other expressions in which the joined rows agree
  double rows_;
  RowsRead reads_;
};

QueryReads::QueryReads(const Program& program)
    : program_(program), side_indexes_(lookups_of(program)) {
  for (const Source& source : program.definition->inputs()) sources_.emplace_back(source);
}

double QueryReads::rows_of(InputId input) {
  if (program_.is_source(input)) return sources_[input].rows();
  if (const auto found = rows_.find(input); found != rows_.end()) return found->second;
  const Stage& stage = program_.stage(input);
  double rows = 0;
  for (const Query* query : stage.queries) rows += whole(query).result.count;
  if (const std::optional<int64> most = stage.kind->traits.rows_per_key)
    rows = std::min(
        rows, static_cast<double>(*most) * count_keys(stage.queries.front(), stage.key, {rows}));
  return rows_[input] = rows;
}

Frequencies QueryReads::stage_frequencies(InputId input, AttrNumber attno) {
  if (const auto found = frequencies_.find({input, attno}); found != frequencies_.end())
    return found->second;
  const Stage& stage = program_.stage(input);
  const double rows = rows_of(input);
  const bool is_key = std::ranges::count(stage.key, attno - 1) > 0;
  Frequencies result{0, 0, 0, 0};
  if (is_key && stage.key_is_unique && stage.key.size() == 1) {
    result = Frequencies::even(rows);
  } else if (attno > list_length(stage.queries.front()->targetList) ||
             (stage.kind->traits.rows_per_key == 1 && !is_key)) {
    result = guess_frequencies(TupleDescAttr(stage.columns, attno - 1)->atttypid, rows);
  } else {
    for (const Query* query : stage.queries) {
      const Frequencies own = frequencies(query, output_at(query, attno - 1));
      result = {std::max(result.distinct, own.distinct), std::max(result.median, own.median),
                std::max(result.highest, own.highest), std::max(result.nulls, own.nulls),
                own.is_guess};
    }
    // A common value makes no more groups than a rare one.
    if (is_key && stage.key_is_unique) result = Frequencies::even(std::min(result.distinct, rows));
  }
  return frequencies_[{input, attno}] = result;
}

Frequencies QueryReads::frequencies(InputId input, const Node* key) {
  check_stack_depth();
  const Var* column = as<Var>(key);
  if (column != nullptr && column->varattno <= 0) return Frequencies::even(rows_of(input));
  if (program_.is_source(input)) {
    if (const std::optional<Frequencies> known = sources_[input].frequencies(key)) return *known;
  } else if (column != nullptr) {
    return stage_frequencies(input, column->varattno);
  }
  double most = column != nullptr ? rows_of(input) : 1;
  for (const Var* part : nodes_in<Var>(list_of(key))) {
    if (column == nullptr)
      most = std::min(most * frequencies(input, as_node(part)).distinct, rows_of(input));
  }
  return guess_frequencies(exprType(key), most);
}

Frequencies QueryReads::frequencies(const Query* query, const Node* expr) {
  if (tables_of(expr) == nullptr && !has_aggregate(expr) && !has_window_call(expr)) return {};
  const int leaf = leaf_of(expr);
  const std::optional<InputId> input =
      leaf != 0 ? program_.input_of(rte_at(query, leaf)) : std::nullopt;
  return input ? frequencies(*input, as_key(expr))
               : guess_frequencies(exprType(expr), DEFAULT_NUM_DISTINCT);
}

// A NULL joins nothing, but has a slice. A constant is taken to be the most common value.
Vector<double> QueryReads::shares(InputId input, const Search& search, bool is_average) {
  Vector<double> shares;
  for (const Binding& binding : search.bindings) {
    Frequencies key = frequencies(input, binding.expr);
    if (key.is_guess) key = Frequencies::even(std::max(key.distinct, binding.values));
    if (binding.by == Binding::first) {
      shares.push_back(1 / most_rows);
    } else if (binding.by == Binding::constant) {
      shares.push_back(key.highest);
    } else if (is_average || search.is_whole) {
      shares.push_back((1 - key.nulls) / std::max(key.distinct, binding.values));
    } else if (key_case == KeyCase::typical) {
      shares.push_back(key.median);
    } else {
      shares.push_back(std::max(key.highest, binding.by == Binding::slice ? key.nulls : 0));
    }
  }
  return shares;
}

double QueryReads::matches(InputId input, const Search& search) {
  const auto found = [&](bool is_average) {
    double rows = rows_of(input);
    for (const double share : shares(input, search, is_average)) rows *= share;
    return std::max(rows, 1.0);
  };
  const double first = std::min(search.lookups, 1.0);
  return std::min(first * found(false) + (search.lookups - first) * found(true), most_rows);
}

// A slice reads a bucket as a range of its column, unless the bucket itself has an index.
Node* QueryReads::indexed_part(InputId input, const Binding& binding) const {
  const Var* column = binding.by == Binding::slice ? ranged_column(binding.expr) : nullptr;
  if (column == nullptr || (program_.is_source(input) &&
                            sources_[input].missing_indexes(list_of(binding.expr)).empty() &&
                            !contain_mutable_functions(binding.expr)))
    return binding.expr;
  return as_node(column);
}

// What one lookup in a source or a stored stage reads.
double QueryReads::rows_read(InputId input, const Search& search, const Vector<double>& shares) {
  double rows = rows_of(input);
  List* keys = NIL;
  int sorted_by = -1;
  for (const Binding& binding : search.bindings) {
    const Var* column = as<Var>(indexed_part(input, binding));
    const auto serves = [&](const IndexLookup& index) {
      return index.input == input && std::ranges::count(index.columns, column->varattno - 1) > 0;
    };
    if (column != nullptr && std::ranges::any_of(side_indexes_, serves))
      rows *= shares[list_length(keys)];
    if (binding.by == Binding::first) sorted_by = list_length(keys);
    keys = lappend(keys, indexed_part(input, binding));
  }
  return std::max(
      program_.is_source(input) ? sources_[input].rows_read(keys, shares, sorted_by) : rows, 1.0);
}

RowsRead QueryReads::look_up(InputId input, const Search& search) {
  RowsRead reads;
  if (!program_.is_source(input) && !program_.is_stored(input)) {
    for (const Query* query : program_.stage(input).queries) {
      Search inner = search;
      for (Binding& binding : inner.bindings) binding.expr = key_within(query, binding.expr);
      reads.add(Join(*this, query, inner).run().reads);
    }
    return reads;
  }

  const double first = std::min(search.lookups, 1.0);
  const double by_lookups =
      first * rows_read(input, search, shares(input, search, false)) +
      (search.lookups - first) * rows_read(input, search, shares(input, search, true));
  reads.rows = std::min({by_lookups, search.runs * rows_of(input), most_rows});

  List* keys = NIL;
  for (const bool is_last : {false, true}) {
    for (const Binding& binding : search.bindings) {
      Node* key = indexed_part(input, binding);
      if (binding.by != Binding::constant &&
          is_last == (key != binding.expr || binding.by == Binding::first))
        keys = list_append_unique(keys, key);
    }
  }
  const double spared = reads.rows - matches(input, search);
  if (program_.is_source(input) && keys != NIL && spared > 0)
    reads.spared.push_back({input, keys, spared});
  return reads;
}

QueryWork QueryReads::whole(const Query* query) {
  return Join(*this, query, {.is_whole = true}).run();
}

QueryWork QueryReads::from_rows(const Query* query, int leaf, const RowSet& rows) {
  Join join(*this, query, {});
  join.start_from(leaf, rows);
  return join.run();
}

QueryWork QueryReads::slices(const Query* query, const Columns& key, double count) {
  Search search{{}, count, count};
  for (const int column : key)
    search.bindings.push_back({output_at(query, column), Binding::slice});
  return Join(*this, query, search).run();
}

// An index gives the first rows in its order for what as many lookups of one row would cost.
RowsRead QueryReads::first_rows(const Query* query, const Columns& key) {
  Search search{{}, static_cast<double>(constant_count(query->limitCount).value_or(1))};
  for (const int column : key)
    search.bindings.push_back({output_at(query, column), Binding::slice});
  if (query->sortClause == NIL) return {search.lookups};
  Node* first =
      get_sortgroupclause_expr(nth<SortGroupClause>(query->sortClause, 0), query->targetList);
  search.bindings.push_back({first, Binding::first});
  return Join(*this, query, search).run().reads;
}

double QueryReads::count_keys(const Query* query, const Columns& key, const RowSet& rows) {
  double keys = 1;
  for (const int column : key) {
    if (rows.constant.contains(static_cast<AttrNumber>(column + 1))) continue;
    keys = std::min(keys * frequencies(query, output_at(query, column)).distinct, most_rows);
  }
  return std::min(keys, rows.count);
}

}  // namespace livemv
