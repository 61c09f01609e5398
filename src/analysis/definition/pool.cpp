#include "analysis/definition/pool.hpp"

#include "analysis/definition/expand_views.hpp"
#include "analysis/definition/tree_hash.hpp"
#include "analysis/definition/union_rule.hpp"
#include "analysis/form/expression.hpp"
#include "analysis/form/flatten.hpp"
#include "pg/catalogs.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"

namespace livemv {
namespace {

// Capture gives stored columns alone, so a virtual one needs a branch that computes it.
bool can_be_pooled(Oid relid) {
  if (get_rel_relkind(relid) == RELKIND_VIEW) return false;
  return !has_virtual_columns ||
         std::ranges::none_of(columns_of_relation(relid), [&](const auto* column) {
           return virtual_column_expression(relid, column->attnum) != nullptr;
         });
}

// An arm of an inner union, with the outputs of the outer arm that reads that union.
Query* seen_through(const Query* outer, const Query* inner) {
  Query* result = copy(inner);
  result->targetList = NIL;
  for (const TargetEntry* output : each<TargetEntry>(outer->targetList)) {
    const Var* var = as<Var>(output->expr);
    const TargetEntry* origin =
        var != nullptr ? nth<TargetEntry>(inner->targetList, var->varattno - 1) : output;
    add_output(result, copy(origin->expr));
  }
  return result;
}

void collect_members(const UnionRule& rule, const Query* outer, uint64 outer_key,
                     Vector<Member>& members) {
  check_stack_depth();
  for (const Arm& arm : rule.arms) {
    CHECK_FOR_INTERRUPTS();
    Query* rows = outer != nullptr ? seen_through(outer, arm.query) : arm.query;
    TreeHash key;
    key.add(outer_key);
    key.add_tree(rows);
    if (const std::optional<UnionRule> inner = find_union(arm.member())) {
      collect_members(*inner, rows, key.value(), members);
    } else {
      members.push_back({key.value() | 1, arm.member(), rows, can_be_pooled(arm.member()), {}});
    }
  }
}

bool is_union_entry(const RangeTblEntry* entry) {
  return entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_VIEW;
}

// By union. 0 stands for the whole row.
Map<Oid, Bitmapset*> columns_read(const Query* flat) {
  Map<Oid, Bitmapset*> read;
  for (const Query* level : nodes_in<Query>(flat)) {
    for_each_var(level, [&](Var* var) {
      const RangeTblEntry* entry = rte_at(level, var->varno);
      if (!is_union_entry(entry)) return;
      read[entry->relid] = bms_add_member(read[entry->relid], var->varattno);
    });
  }
  return read;
}

Query* with_only(Query* query, const Bitmapset* read) {
  for (TargetEntry* output : each<TargetEntry>(query->targetList)) {
    if (bms_is_member(0, read) || bms_is_member(output->resno, read)) continue;
    output->expr = as_expr(makeBoolConst(false, true));
  }
  return query;
}

class Pooler {
 public:
  explicit Pooler(Oid view) : view_(view) {}

  Query* pool(const Query* query) {
    check_stack_depth();
    Query* flat = flatten(expand_all_but_unions(view_, query));
    Map<Oid, Bitmapset*> read = columns_read(flat);
    for (RangeTblEntry* entry : nodes_in<RangeTblEntry>(flat)) {
      if (!is_union_entry(entry)) continue;
      *entry = *subquery_entry(pool_and_branches(entry->relid, read[entry->relid]));
    }
    return flat;
  }

  Map<Oid, Vector<Member>> members;

 private:
  Query* pool_and_branches(Oid relid, const Bitmapset* read) {
    const std::optional<UnionRule> rule = find_union(relid);
    if (!rule) elog(ERROR, "view %u was replaced during its analysis", relid);
    Vector<Member> found;
    collect_members(*rule, nullptr, relid, found);
    List* arms = list_of(with_only(select_all(relation_entry(relid, true)), read));
    for (const Member& member : found) {
      if (member.is_pooled) continue;
      Query* branch = pool(with_only(copy(member.rows), read));
      branch->queryId = member.key;  // see take_member_key
      arms = lappend(arms, branch);
    }
    members[relid] = std::move(found);
    return union_all(arms);
  }

  Oid view_;
};

}  // namespace

PooledQuery pool_unions(Oid view, const Query* stated) {
  Pooler pooler(view);
  Query* query = pooler.pool(stated);
  return {query, std::move(pooler.members)};
}

std::optional<uint64> take_member_key(Query* branch) {
  if (branch->queryId == 0) return std::nullopt;
  return std::exchange(branch->queryId, 0);
}

Query* pool_query(const Source& pool) {
  List* arms = NIL;
  for (const Member& member : pool.members) {
    if (member.is_pooled) arms = lappend(arms, copy(member.rows));
  }
  return arms != NIL ? union_all(arms) : union_query(pool.relid, {});
}

bool is_wholly_pooled(Oid member) {
  check_stack_depth();
  const std::optional<UnionRule> inner = find_union(member);
  if (!inner) return can_be_pooled(member);
  return std::ranges::all_of(inner->arms,
                             [](const Arm& arm) { return is_wholly_pooled(arm.member()); });
}

}  // namespace livemv
