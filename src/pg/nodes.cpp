#include "pg/nodes.hpp"

#include "pg/steps.hpp"

namespace livemv {
namespace {

bool call_walker(Node* node, void* walker) {
  take_steps(1);
  return node != nullptr && (*static_cast<Walker*>(walker))(node);
}

Node* call_mutator(Node* node, void* mutator) {
  take_steps(3);  // the server also copies the node
  return node != nullptr ? (*static_cast<Mutator*>(mutator))(node) : nullptr;
}

// PostgreSQL 15 declares its callbacks without parameters.
template <class Result, class Visited>
auto callback(Result (*function)(Visited*, void*)) {
#if PG_VERSION_NUM >= 160000
  return function;
#else
  return reinterpret_cast<Result (*)()>(reinterpret_cast<void (*)()>(function));
#endif
}

bool any_below(Node* node, int depth, FunctionRef<bool(Node*, int)> test) {
  if (test(node, depth)) return true;
  if (IsA(node, RangeTblEntry)) return false;  // the query's walk enters it
  const auto visit = [&](Node* child) {
    return any_below(child, IsA(child, Query) ? depth + 1 : depth, test);
  };
  if (const Query* query = as<Query>(node)) {
    check_stack_depth();
    return walk_query(query, visit, QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_JOINALIASES);
  }
  return walk_children(node, visit);
}

Node* replace_below(Node* node, int depth, FunctionRef<Node*(Node*, int)> replace) {
  const auto visit = [&](Node* child) {
    return replace_below(child, IsA(child, Query) ? depth + 1 : depth, replace);
  };
  if (Query* query = as<Query>(node)) {
    check_stack_depth();
    return as_node(mutate_query(query, visit));
  }
  Node* replacement = replace(node, depth);
  return replacement != nullptr ? replacement : mutate_children(node, visit);
}

}  // namespace

bool walk_children(const void* node, Walker walker) {
  return expression_tree_walker(as_node(node), callback(call_walker), &walker);
}

bool walk_raw_children(const void* node, Walker walker) {
  return raw_expression_tree_walker(as_node(node), callback(call_walker), &walker);
}

bool walk_query(const Query* query, Walker walker, int flags) {
  return query_tree_walker(const_cast<Query*>(query), callback(call_walker), &walker, flags);
}

bool walk_plan_state(PlanState* node, Walker walker) {
  const auto call = +[](PlanState* child, void* to) { return call_walker(as_node(child), to); };
  return planstate_tree_walker(node, callback(call), &walker);
}

Node* mutate_children(const void* node, Mutator mutator) {
  return expression_tree_mutator(as_node(node), callback(call_mutator), &mutator);
}

Query* mutate_query(Query* query, Mutator mutator, int flags) {
  return query_tree_mutator(query, callback(call_mutator), &mutator, flags);
}

bool any_node(const void* tree, FunctionRef<bool(Node*, int)> test) {
  return tree != nullptr && any_below(as_node(tree), 0, test);
}

Node* replace_nodes(const void* tree, FunctionRef<Node*(Node*, int)> replace) {
  // The server's mutators share sort clauses and the like with their input, so copy first.
  return tree != nullptr ? replace_below(copy(as_node(tree)), 0, replace) : nullptr;
}

}  // namespace livemv
