// A view's offers are listed once for a connection, and a block's demands once for all the views.
//     view:   SELECT t.city, sum(s.qty) FROM sale s JOIN store t ON t.id = s.store GROUP BY 1
//     query:  SELECT t.name, sum(s.qty) FROM sale s JOIN store t ON t.id = s.store GROUP BY 1
// The view cannot stand for `store`: it lacks `name`, and the key by which to join that table back.
// A foreign key lets it drop `store`. But the query then joins on `s.store`, which is not stored,
// so the view cannot stand for `sale` either, and nothing lets it drop that.
//
// Offers err on the side of more, and demands on the side of less.
#include "rewrite/match/sieve.hpp"

#include "analysis/proof/keys.hpp"
#include "pg/catalogs.hpp"
#include "pg/steps.hpp"

namespace livemv::match {
namespace {

template <class Tables>
auto* find_table(Tables& tables, int table) {
  const auto found = std::ranges::find(tables, table, &Tables::value_type::table);
  return found != tables.end() ? &*found : nullptr;
}

template <class Table>
void add_column(Vector<Table>& tables, const Var* column, Columns Table::*set) {
  take_steps(1);
  if (Table* table = column->varattno > 0 ? find_table(tables, column->varno) : nullptr)
    table->*set |= column_bit(column->varattno);
}

const Var* own_column(const void* expr) {
  const Var* var = as<Var>(unlabelled(expr));
  return var != nullptr && var->varlevelsup == 0 && var->varattno > 0 ? var : nullptr;
}

// Visits the columns that no proof can remove from an expression. It leaves out the operands of
// NULL tests, COALESCE, OR and the like, which a NOT NULL or another condition may make needless.
void for_each_needed_column(const void* expr, FunctionRef<void(const Var*)> visit) {
  check_stack_depth();
  take_steps(1);
  const Node* node = unlabelled(expr);
  if (const Var* column = own_column(node)) visit(column);
  if (exprType(node) == BOOLOID) return;
  for (const Node* operand : each<Node>(operands_of(node))) for_each_needed_column(operand, visit);
}

// The same for a condition. It sees only those that test a value against one that reads no column.
void for_each_restricted_column(const Node* condition, FunctionRef<void(const Var*)> visit) {
  const auto* list = as<ScalarArrayOpExpr>(condition);
  const List* operands = list != nullptr ? list->args : operands_of(condition);
  if (const Var* column = own_column(condition)) visit(column);
  if (list_length(operands) != 2 || has_sublink(operands)) return;
  for (const int side : {0, 1}) {
    if (!contain_var_clause(nth<Node>(operands, 1 - side)))
      for_each_needed_column(list_nth(operands, side), visit);
  }
}

// The two columns of `a.x = b.y`, or of any other operator between two tables' columns.
std::optional<std::array<const Var*, 2>> joined_columns(const Node* condition) {
  const List* operands = IsA(condition, OpExpr) ? operands_of(condition) : NIL;
  if (list_length(operands) != 2) return std::nullopt;
  const Var* left = own_column(linitial(operands));
  const Var* right = own_column(lsecond(operands));
  if (left == nullptr || right == nullptr || left->varno == right->varno) return std::nullopt;
  return std::array{left, right};
}

bool only_compares(const Node* condition) {
  check_stack_depth();
  if (const BoolExpr* logic = as<BoolExpr>(condition)) {
    for (const Node* part : each<Node>(logic->args)) {
      if (!only_compares(part)) return false;
    }
    return true;
  }
  return IsA(condition, Var) || as_comparison(condition) || as_array_comparison(condition);
}

template <class Table>
void add_filter(Vector<Table>& tables, const Node* condition) {
  int only = 0;
  if (IsA(condition, NullTest) || !bms_get_singleton_member(tables_of(condition), &only)) return;
  Table* table = find_table(tables, only);
  if (table == nullptr) return;
  const bool compares = only_compares(condition);
  uint32 hash = 0;  // a sum, so that the order of the parts does not matter
  any_node(condition, [&](Node* node, int) {
    const Const* value = as<Const>(node);
    if (const Var* column = as<Var>(node)) {
      if (compares) table->filters.compared |= column_bit(column->varattno);
      hash += murmurhash32(column->varattno);
    } else if (!compares && value != nullptr && !value->constisnull) {
      hash += datum_image_hash(value->constvalue, value->constbyval, value->constlen);
    }
    return false;
  });
  if (!compares) table->filters.patterns.push_back(hash);
}

void add_output(Offers& offers, const Node* expr) {
  check_stack_depth();
  const bool is_leaf = IsA(expr, Var) || IsA(expr, Aggref) || IsA(expr, SubLink);
  if (!is_leaf) {
    walk_children(expr, [&](Node* part) { return add_output(offers, part), false; });
    return;
  }
  for_each_var(expr, [&](Var* column) {
    add_column(offers.tables, column, IsA(expr, Aggref) ? &Offer::summarized : &Offer::stored);
  });
}

void add_condition(Offers& offers, const Node* condition) {
  const auto columns = joined_columns(condition);
  const std::optional<Comparison> test = columns ? as_comparison(condition) : std::nullopt;
  if (!test || test->strategy != BTEqualStrategyNumber) {
    // The query may have the same condition, and then needs no column for it.
    for_each_var(condition, [&](Var* var) { add_column(offers.tables, var, &Offer::stored); });
    return;
  }
  Offers::Equality& equality = offers.equalities.emplace_back();
  for (size_t side = 0; side < 2; ++side) {
    const Var* column = (*columns)[side];
    add_column(offers.tables, column, &Offer::joined);
    equality.tables[side] = find_table(offers.tables, column->varno) - offers.tables.data();
    equality.columns[side] = column_bit(column->varattno);
  }
}

// Adds to each table's set the columns that are equal to one in another's. Says if it added any.
bool spread(Offers& offers, Columns Offer::*set) {
  bool added = false;
  for (const Offers::Equality& equality : offers.equalities) {
    for (size_t side = 0; side < 2; ++side) {
      Columns& other = offers.tables[equality.tables[1 - side]].*set;
      if (!includes(offers.tables[equality.tables[side]].*set, equality.columns[side]) ||
          includes(other, equality.columns[1 - side])) {
        continue;
      }
      other |= equality.columns[1 - side];
      added = true;
    }
  }
  return added;
}

Columns columns_of(const Vector<AttrNumber>& attnos) {
  Columns columns = 0;
  for (const AttrNumber attno : attnos) columns |= column_bit(attno);
  return columns;
}

// See unpaired.cpp. An inner-joined table can go only if a key looks it up, and nothing but that
// key is filtered.
void find_droppable(Offers& offers) {
  for (Offer& offer : offers.tables) offer.may_be_dropped = offer.is_optional;
  for (const Offer& child : offers.tables) {
    const Vector<ForeignKey> references = foreign_keys(child.relid, child.inherit);
    for (Offer& parent : offers.tables) {
      if (&parent == &child) continue;
      const auto try_key = [&](const Vector<AttrNumber>& key) {
        parent.may_be_dropped |= includes(columns_of(key), parent.filtered);
      };
      for (const ForeignKey& key : references) {
        if (key.referenced == parent.relid) try_key(key.referenced_columns);
      }
      if (child.relid != parent.relid) continue;
      for (const UniqueKey& key : unique_keys(parent.relid, parent.inherit)) try_key(key.columns);
    }
  }
}

// See join_back in conditions.cpp.
void find_usable(Offers& offers) {
  for (Offer& offer : offers.tables) offer.usable = offer.stored;
  for (bool grew = true; grew;) {
    grew = spread(offers, &Offer::usable);
    for (Offer& offer : offers.tables) {
      if (offer.usable == 0 || offer.usable == ~Columns{0}) continue;
      for (const UniqueKey& key : unique_keys(offer.relid, offer.inherit)) {
        if (!includes(offer.usable, columns_of(key.columns))) continue;
        offer.usable = ~Columns{0};
        grew = true;
      }
    }
  }
}

void follow_keys(Offers& offers) {
  const Stamp now = current_stamp();
  if (offers.keys_read_at == now) return;
  const auto has_changed = [&](const Offer& offer) {
    return changed_since(offers.keys_read_at, offer.relid);
  };
  if (offers.keys_read_at == 0 || std::ranges::any_of(offers.tables, has_changed)) {
    without_step_limit([&] {
      find_droppable(offers);
      find_usable(offers);
    });
  }
  offers.keys_read_at = now;
}

}  // namespace

Demands demands_of(const Block& query) {
  Demands demands;
  Relids tables = query.from->all_tables();
  for (int table = -1; (table = bms_next_member(tables, table)) >= 0;) {
    const RangeTblEntry* entry = rte_at(query.query, table);
    const auto row = entry->rtekind == RTE_RELATION ? relation_row(entry->relid) : std::nullopt;
    demands.push_back({table, row ? entry->relid : InvalidOid, row ? row->reltuples : 0.0});
  }
  const auto adding_to = [&](Columns Demand::*set) {
    return [&demands, set](const Var* column) { add_column(demands, column, set); };
  };

  for (const TargetEntry* output : each<TargetEntry>(query.query->targetList)) {
    if (output->resjunk) continue;
    for_each_needed_column(output->expr, adding_to(&Demand::shown));
    for (const Aggref* call : nodes_in<Aggref>(output->expr, 0)) {
      // A count may need only count(*).
      if (call->aggfnoid != F_COUNT_ANY && call->agglevelsup == 0 && list_length(call->args) == 1)
        for_each_needed_column(nth<TargetEntry>(call->args, 0)->expr, adding_to(&Demand::used));
    }
  }
  for (const Node* condition : each<Node>(query.from->conditions)) {
    const auto columns = joined_columns(condition);
    if (!columns) for_each_restricted_column(condition, adding_to(&Demand::used));
    for (size_t side = 0; columns && side < 2; ++side) {
      const size_t other = find_table(demands, (*columns)[1 - side]->varno) - demands.data();
      find_table(demands, (*columns)[side]->varno)
          ->joins.push_back({column_bit((*columns)[side]->varattno), other});
    }
  }
  const auto add_tests = [&](const List* conditions) {
    for_each_var(conditions, adding_to(&Demand::tested));
    for (const Node* condition : each<Node>(conditions)) add_filter(demands, condition);
  };
  query.from->for_each_clause([&](List*& clause) { add_tests(clause); });
  for (const RangeTblEntry* entry : each<RangeTblEntry>(query.query->rtable))
    add_tests(entry->securityQuals);
  return demands;
}

Offers* offers_of(const Query* view) {
  for (const RangeTblEntry* entry : each<RangeTblEntry>(view->rtable)) {
    if (entry->rtekind != RTE_RELATION && entry->rtekind != RTE_JOIN) return nullptr;
  }
  auto* offers = create<Offers>();
  MemoryContext owner = CurrentMemoryContext;
  const Block* block = nullptr;
  Scratch scratch;
  scratch.run([&] {
    block = make_block(copy(view));
    if (block == nullptr) return;
    Relids tables = block->from->all_tables();
    for (int table = -1; (table = bms_next_member(tables, table)) >= 0;) {
      const RangeTblEntry* entry = rte_at(view, table);
      const bool is_optional = !bms_is_member(table, block->from->tables);
      const InContext in_owner(owner);
      offers->tables.push_back({table, entry->relid, entry->inh, is_optional});
    }
    for (const TargetEntry* output : each<TargetEntry>(view->targetList)) {
      if (!output->resjunk) add_output(*offers, as_node(output->expr));
    }
    block->from->for_each_clause([&](List*& clause) {
      for (const Node* condition : each<Node>(clause)) add_condition(*offers, condition);
    });
    for (const Node* condition : each<Node>(block->from->conditions)) {
      add_filter(offers->tables, condition);
      if (bms_membership(tables_of(condition)) != BMS_SINGLETON) continue;
      for_each_restricted_column(condition, [&](const Var* column) {
        add_column(offers->tables, column, &Offer::filtered);
      });
    }
  });
  while (spread(*offers, &Offer::summarized)) CHECK_FOR_INTERRUPTS();
  return block != nullptr ? offers : nullptr;
}

Sieve::Sieve(Offers& view, const Demands& query, Share share)
    : view_(view), query_(query), share_(share) {
  follow_keys(view);
}

const Offer& Sieve::offer_of(int table) const { return *find_table(view_.tables, table); }

const Demand& Sieve::demand_of(int table) const { return *find_table(query_, table); }

bool Sieve::has_rows(const Offer& offer, const Demand& demand) const {
  if (share_ == Share::all) return includes(demand.tested, offer.filtered);
  const auto is_in_query = [&](uint32 hash) {
    take_steps(std::ssize(demand.filters.patterns));
    return std::ranges::count(demand.filters.patterns, hash) > 0;
  };
  return share_ == Share::some || (includes(demand.filters.compared, offer.filters.compared) &&
                                   std::ranges::all_of(offer.filters.patterns, is_in_query));
}

bool Sieve::has_columns(const Offer& offer, const Demand& demand, Positions covered) {
  const Columns readable = offer.usable | offer.summarized;
  const auto can_join = [&](const Demand::Join& join) {
    const bool may_be_inside = includes(covered, column_bit(static_cast<int>(join.other)));
    return includes(may_be_inside ? readable | offer.joined : readable, join.column);
  };
  return includes(offer.usable, demand.shown) && includes(readable, demand.used) &&
         std::ranges::all_of(demand.joins, can_join);
}

// A table that the view cannot stand for must be joined on top, which asks more of the others.
std::optional<double> Sieve::rows_replaced() const {
  for (Positions allowed = ~Positions{0};;) {
    Positions covered = 0;
    double rows = 0;
    for (const Offer& offer : view_.tables) {
      take_steps(1 + (std::ssize(query_) / 8));
      std::optional<double> replaced;
      for (size_t i = 0; i < query_.size(); ++i) {
        const Demand& demand = query_[i];
        if (demand.relid != offer.relid || !has_rows(offer, demand) ||
            !has_columns(offer, demand, allowed)) {
          continue;
        }
        covered |= column_bit(static_cast<int>(i));
        replaced = 1 + std::max(demand.rows, 0.0);
      }
      if (!replaced && !offer.may_be_dropped) return std::nullopt;
      rows += replaced.value_or(0);
    }
    if (covered == 0) return std::nullopt;
    if (std::exchange(allowed, covered) == covered) return rows;
  }
}

bool Sieve::may_drop(int table) const { return offer_of(table).may_be_dropped; }

bool Sieve::may_have_rows(int table, int partner) const {
  return has_rows(offer_of(table), demand_of(partner));
}

bool Sieve::may_have_columns(int table, int partner, Relids covered) const {
  Positions positions = 0;
  for (size_t i = 0; i < query_.size(); ++i) {
    if (bms_is_member(query_[i].table, covered)) positions |= column_bit(static_cast<int>(i));
  }
  return has_columns(offer_of(table), demand_of(partner), positions);
}

}  // namespace livemv::match
