// Typed access to the server's nodes and lists.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/server.hpp"

namespace livemv {

template <class T>
inline constexpr NodeTag node_tag = T_Invalid;

// The types that as() and cast() are used with.
#define LIVEMV_NODE(T) \
  template <>          \
  inline constexpr NodeTag node_tag<T> = T_##T;
LIVEMV_NODE(Aggref)
LIVEMV_NODE(AlterDatabaseSetStmt)
LIVEMV_NODE(AlterDatabaseStmt)
LIVEMV_NODE(AlterExtensionStmt)
LIVEMV_NODE(AlterObjectSchemaStmt)
LIVEMV_NODE(AlterTableStmt)
LIVEMV_NODE(ArrayCoerceExpr)
LIVEMV_NODE(ArrayExpr)
LIVEMV_NODE(BooleanTest)
LIVEMV_NODE(BoolExpr)
LIVEMV_NODE(CallContext)
LIVEMV_NODE(CaseExpr)
LIVEMV_NODE(CoalesceExpr)
LIVEMV_NODE(CoerceToDomain)
LIVEMV_NODE(CoerceViaIO)
LIVEMV_NODE(CollateExpr)
LIVEMV_NODE(CommonTableExpr)
LIVEMV_NODE(Const)
LIVEMV_NODE(CreatedbStmt)
LIVEMV_NODE(CreateStmt)
LIVEMV_NODE(CreateTableAsStmt)
LIVEMV_NODE(CustomScan)
LIVEMV_NODE(DropdbStmt)
LIVEMV_NODE(DropStmt)
LIVEMV_NODE(ExplainStmt)
LIVEMV_NODE(FieldSelect)
LIVEMV_NODE(FromExpr)
LIVEMV_NODE(FuncCall)
LIVEMV_NODE(FuncExpr)
LIVEMV_NODE(Gather)
LIVEMV_NODE(GrantStmt)
LIVEMV_NODE(GroupingFunc)
LIVEMV_NODE(GroupingSet)
LIVEMV_NODE(IndexElem)
LIVEMV_NODE(IndexStmt)
LIVEMV_NODE(JoinExpr)
LIVEMV_NODE(List)
LIVEMV_NODE(MinMaxExpr)
LIVEMV_NODE(NamedArgExpr)
LIVEMV_NODE(NullTest)
LIVEMV_NODE(OpExpr)
LIVEMV_NODE(Param)
LIVEMV_NODE(Query)
LIVEMV_NODE(RangeTblEntry)
LIVEMV_NODE(RangeTblFunction)
LIVEMV_NODE(RangeTblRef)
LIVEMV_NODE(RefreshMatViewStmt)
LIVEMV_NODE(RelabelType)
LIVEMV_NODE(RenameStmt)
LIVEMV_NODE(RowCompareExpr)
LIVEMV_NODE(RowExpr)
LIVEMV_NODE(ScalarArrayOpExpr)
LIVEMV_NODE(SelectStmt)
LIVEMV_NODE(SetOperationStmt)
LIVEMV_NODE(SQLValueFunction)
LIVEMV_NODE(SubLink)
LIVEMV_NODE(SubqueryScan)
LIVEMV_NODE(TargetEntry)
LIVEMV_NODE(TransactionStmt)
LIVEMV_NODE(Var)
LIVEMV_NODE(WindowAgg)
LIVEMV_NODE(WindowFunc)
LIVEMV_NODE(XmlExpr)
#undef LIVEMV_NODE

// The node as a T, or null when it is null or something else.
template <class T>
T* as(const void* node) {
  static_assert(node_tag<T> != T_Invalid, "add the type to the list above");
  const bool fits = node != nullptr && nodeTag(node) == node_tag<T>;
  return fits ? static_cast<T*>(const_cast<void*>(node)) : nullptr;
}

// The node as a T, which it must be.
template <class T>
T* cast(const void* node) {
  T* result = as<T>(node);
  if (result == nullptr) elog(ERROR, "unexpected node type %d", node ? nodeTag(node) : 0);
  return result;
}

inline Node* as_node(const void* node) { return static_cast<Node*>(const_cast<void*>(node)); }
inline Expr* as_expr(const void* node) { return static_cast<Expr*>(const_cast<void*>(node)); }

template <class T>
T* copy(const T* node) {
  return static_cast<T*>(copyObjectImpl(node));
}

// for (TargetEntry* entry : each<TargetEntry>(list)), and each<Oid> or each<int> for such lists.
// The list must not grow or shrink during the loop.
template <class T>
class each {
 public:
  struct Iterator {
    auto operator*() const {
      if constexpr (std::is_same_v<T, Oid>) {
        return cell->oid_value;
      } else if constexpr (std::is_same_v<T, int>) {
        return cell->int_value;
      } else {
        return static_cast<T*>(cell->ptr_value);
      }
    }
    void operator++() { ++cell; }
    bool operator==(const Iterator&) const = default;

    const ListCell* cell;
  };

  explicit each(const List* list) : list_(list) {}
  Iterator begin() const { return {list_ != NIL ? list_->elements : nullptr}; }
  Iterator end() const { return {list_ != NIL ? list_->elements + list_->length : nullptr}; }

 private:
  const List* list_;
};

template <class T>
T* nth(const List* list, int index) {
  return static_cast<T*>(list_nth(list, index));
}

template <class... Nodes>
List* list_of(Nodes*... nodes) {
  List* list = NIL;
  ((list = lappend(list, as_node(nodes))), ...);
  return list;
}

inline RangeTblEntry* rte_at(const Query* query, int index) {
  return nth<RangeTblEntry>(query->rtable, index - 1);
}

// One level of the server's walkers and mutators. The callback gets each child that is not null,
// and recurses if it wants to. The expression forms do not enter a Query.
using Walker = FunctionRef<bool(Node*)>;  // true stops the walk
using Mutator = FunctionRef<Node*(Node*)>;
bool walk_children(const void* node, Walker walker);
bool walk_query(const Query* query, Walker walker, int flags = 0);
bool walk_raw_children(const void* node, Walker walker);  // of a tree that is not analyzed
bool walk_plan_state(PlanState* node, Walker walker);
Node* mutate_children(const void* node, Mutator mutator);
Query* mutate_query(Query* query, Mutator mutator, int flags = 0);

// Whether `test` holds for any node of a tree: subqueries, CTEs and range table entries included,
// join alias lists not. `depth` counts the Query nodes entered below the root.
bool any_node(const void* tree, FunctionRef<bool(Node* node, int depth)> test);

// The nodes of one type that any_node would visit, down to `max_depth`, outermost first.
template <class T>
each<T> nodes_in(const void* tree, int max_depth = PG_INT32_MAX) {
  List* found = NIL;
  any_node(tree, [&](Node* node, int depth) {
    if (depth <= max_depth && as<T>(node) != nullptr) found = lappend(found, node);
    return false;
  });
  return each<T>(found);
}

// A copy of a tree in which `replace` may stand in for any expression, outermost first. It returns
// null to keep a node and look inside it. `depth` is as above.
Node* replace_nodes(const void* tree, FunctionRef<Node*(Node* node, int depth)> replace);

}  // namespace livemv
