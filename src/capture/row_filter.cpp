#include "capture/row_filter.hpp"

#include "analysis/form/expression.hpp"
#include "analysis/form/safety.hpp"
#include "pg/query.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

// Returns the WHERE of the query level that reads the table, provided that each level above it
// reads only the one below.
Node* condition_on_sole_table(const Query* query) {
  if (has_sublink(query)) return nullptr;
  while (list_length(query->rtable) == 1 && query->cteList == NIL) {
    const RangeTblEntry* entry = rte_at(query, 1);
    if (entry->rtekind == RTE_RELATION) return query->jointree->quals;
    if (entry->rtekind != RTE_SUBQUERY) break;
    query = entry->subquery;
  }
  return nullptr;
}

}  // namespace

RowFilter* RowFilter::compile(const Definition& definition, TupleDesc columns) {
  if (definition.pooled || definition.sources.size() != 1) return nullptr;
  List* inert = NIL;
  for (Node* part : each<Node>(conjuncts(condition_on_sole_table(definition.query)))) {
    if (is_inert(part)) inert = lappend(inert, part);
  }
  if (inert == NIL) return nullptr;

  const Vector<AttrNumber>& read = definition.sources.front().columns;
  Node* renumbered = replace_nodes(inert, [&](Node* node, int /*depth*/) -> Node* {
    Var* var = as<Var>(node);
    if (var == nullptr) return nullptr;
    const auto position = std::ranges::find(read, var->varattno) - read.begin();
    var->varattno = static_cast<AttrNumber>(position + 1);
    return node;
  });
  // The writer may lack the right to call even these built-ins.
  ExprState* condition = nullptr;
  with_identity(BOOTSTRAP_SUPERUSERID, security_context(), [&] {
    condition = ExecInitQual(as<List>(expression_planner(as_expr(renumbered))), nullptr);
  });
  return create<RowFilter>(condition, MakeSingleTupleTableSlot(columns, &TTSOpsVirtual));
}

bool RowFilter::passes(Row row) const {
  store_row(row_, row);
  ExprContext context{};
  context.type = T_ExprContext;
  context.ecxt_scantuple = row_;
  context.ecxt_per_tuple_memory = CurrentMemoryContext;
  return ExecQual(condition_, &context);
}

}  // namespace livemv
