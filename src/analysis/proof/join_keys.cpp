// A unique key shows that a join finds at most one row, and a foreign key that it finds at least
// one. Either counts only if the join compares by the key's own equality and collation.
#include "analysis/proof/join_keys.hpp"

namespace livemv {
namespace {

// Whether the foreign key's promise is about exactly the rows that this entry reads.
bool reads_referenced_rows(const RangeTblEntry* parent, const ForeignKey& key) {
  if (parent->relid != key.referenced) return false;
  if (parent->relkind == RELKIND_PARTITIONED_TABLE) return parent->inh;
  return !unique_keys(parent->relid, parent->inh).empty();
}

// A table that is joined to itself by a unique key finds itself.
Vector<ForeignKey> references_between(const RangeTblEntry* child, const RangeTblEntry* parent) {
  Vector<ForeignKey> references;
  if (child->rtekind != RTE_RELATION || parent->rtekind != RTE_RELATION) return references;
  if (parent->securityQuals != NIL) return references;  // a policy may hide the row
  for (const ForeignKey& key : foreign_keys(child->relid, child->inh)) {
    if (reads_referenced_rows(parent, key)) references.push_back(key);
  }
  if (child->relid == parent->relid && child->inh == parent->inh) {
    for (const UniqueKey& key : unique_keys(child->relid, child->inh)) {
      references.push_back({InvalidOid, parent->relid, key.columns, key.columns, {}});
    }
  }
  return references;
}

bool equates(const Node* condition, const Var* from, const Var* to) {
  if (!bms_is_member(to->varno, tables_of(condition))) return false;
  const std::optional<Comparison> equality = as_comparison(canonical(condition));
  return equality && equality->strategy == BTEqualStrategyNumber &&
         equality->family == default_family(to->vartype) &&
         same_equality(equality->collation, to->varcollid) &&
         ((equal(equality->left, from) && equal(equality->right, to)) ||
          (equal(equality->left, to) && equal(equality->right, from)));
}

// With no facts, each pair of columns must be equated by a condition of its own.
std::optional<Lookup> follow(Scope& scope, const ForeignKey& key, int child, int parent,
                             const Facts* facts, const List* conditions) {
  Lookup lookup;
  for (size_t i = 0; i < key.columns.size(); ++i) {
    Var* from = scope.column(child, key.columns[i]);
    Var* to = scope.column(parent, key.referenced_columns[i]);
    const bool by_default_equality =
        key.operators.empty() || op_in_opfamily(key.operators[i], default_family(to->vartype));
    if (!by_default_equality || !same_equality(from->varcollid, to->varcollid) ||
        (facts != nullptr && !list_member(facts->equal_to(to), from))) {
      return std::nullopt;
    }
    const int before = list_length(lookup.conditions);
    for (Node* condition : each<Node>(conditions)) {
      if (equates(condition, from, to)) lookup.conditions = lappend(lookup.conditions, condition);
    }
    if (facts == nullptr && list_length(lookup.conditions) == before) return std::nullopt;
    lookup.referencing = lappend(lookup.referencing, from);
    lookup.referenced = lappend(lookup.referenced, to);
  }
  for (const int table : {child, parent}) {
    scope.relied_on.insert(scope.entry(table)->relid);
    if (OidIsValid(key.constraint)) scope.key_checked.insert(scope.entry(table)->relid);
  }
  return lookup;
}

// The outputs that no two rows of a subquery share, NULLs counting as equal.
std::optional<List*> grouping_columns(const Scope& scope, int table) {
  const Query* query = scope.entry(table)->subquery;
  if (query->hasTargetSRFs || query->groupingSets != NIL || query->setOperations != nullptr ||
      scope.entry(table)->lateral) {
    return std::nullopt;
  }
  const List* clauses = query->distinctClause != NIL ? query->distinctClause : query->groupClause;
  if (clauses == NIL && !query->hasAggs) return std::nullopt;
  List* columns = NIL;
  for (SortGroupClause* clause : each<SortGroupClause>(clauses)) {
    TargetEntry* output = get_sortgroupclause_tle(clause, query->targetList);
    const Oid type = exprType(as_node(output->expr));
    if (output->resjunk || clause->eqop != lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr) {
      return std::nullopt;
    }
    columns = lappend(columns, makeVarFromTargetEntry(table, output));
  }
  return columns;
}

}  // namespace

void add_while_found(Relids& found, Relids tables, FunctionRef<bool(int)> follows) {
  for (int before = -1; before != bms_num_members(found);) {
    before = bms_num_members(found);
    for (int table = -1; (table = bms_next_member(tables, table)) >= 0;) {
      if (!bms_is_member(table, found) && follows(table)) found = bms_add_member(found, table);
    }
  }
}

bool is_identified(Scope& scope, const Facts& facts, int table, FunctionRef<bool(Var*)> known) {
  const RangeTblEntry* entry = scope.entry(table);
  if (entry->rtekind == RTE_SUBQUERY) {
    const std::optional<List*> columns = grouping_columns(scope, table);
    if (!columns) return false;
    for (Var* column : each<Var>(*columns)) {
      if (!known(column) || !facts.not_null(column)) return false;
    }
    return true;
  }
  if (entry->rtekind != RTE_RELATION) return false;
  for (const UniqueKey& key : unique_keys(entry->relid, entry->inh)) {
    const bool identifies = std::ranges::all_of(key.columns, [&](AttrNumber attno) {
      Var* column = scope.column(table, attno);
      return known(column) && (key.not_null || facts.not_null(column));
    });
    if (identifies) {
      scope.relied_on.insert(entry->relid);
      return true;
    }
  }
  return false;
}

bool joins_at_most_one(Scope& scope, const JoinGroup& optional) {
  if (!optional.full.empty()) return false;
  const Facts facts(&scope, optional.tables, optional.conditions);
  Relids all = optional.all_tables();
  Relids found = nullptr;
  const auto is_given = [&](Var* column) {
    for (Node* other : each<Node>(facts.equal_to(column))) {
      if (bms_is_subset(bms_intersect(tables_of(other), all), found)) return true;
    }
    return false;
  };
  add_while_found(found, optional.tables,
                  [&](int table) { return is_identified(scope, facts, table, is_given); });
  return bms_equal(found, optional.tables) &&
         std::ranges::all_of(optional.optional, [&](const JoinGroup* nested) {
           return joins_at_most_one(scope, *nested);
         });
}

List* Lookup::not_null_tests(const Facts& facts) const {
  List* tests = NIL;
  for (Var* column : each<Var>(referencing)) {
    if (!facts.not_null(column)) tests = lappend(tests, make_null_test(column, IS_NOT_NULL));
  }
  return tests;
}

std::optional<Lookup> find_lookup(Scope& scope, int table, Relids children,
                                  const List* conditions) {
  std::optional<Facts> facts;  // needed only if no condition equates the columns directly
  for (int child = -1; (child = bms_next_member(children, child)) >= 0;) {
    if (child == table) continue;
    for (const ForeignKey& key : references_between(scope.entry(child), scope.entry(table))) {
      if (auto lookup = follow(scope, key, child, table, nullptr, conditions)) return lookup;
      if (!facts) facts.emplace(&scope, nullptr, conditions);
      if (auto lookup = follow(scope, key, child, table, &*facts, conditions)) return lookup;
    }
  }
  return std::nullopt;
}

bool joins_by(Scope& scope, const ForeignKey& key, int child, int parent, const List* conditions) {
  return reads_referenced_rows(scope.entry(parent), key) &&
         follow(scope, key, child, parent, nullptr, conditions);
}

std::optional<List*> presence_conditions(Scope& scope, const JoinGroup& optional, Relids before) {
  int table = 0;
  if (!optional.full.empty() || !bms_get_singleton_member(optional.tables, &table)) return {};
  const std::optional<Lookup> lookup = find_lookup(scope, table, before, optional.conditions);
  if (!lookup || list_difference_ptr(optional.conditions, lookup->conditions) != NIL) return {};
  return lookup->not_null_tests(Facts(&scope, nullptr, NIL));
}

}  // namespace livemv
