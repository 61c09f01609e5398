#include "refresh/definition.hpp"

#include "pg/nodes.hpp"

namespace livemv {

Query* rewritten_definition(Oid relid) {
  Relation view = table_open(relid, NoLock);
  const RuleLock* rules = view->rd_rules;
  if (rules == nullptr || rules->numLocks != 1 || list_length(rules->rules[0]->actions) != 1) {
    elog(ERROR, "materialized view \"%s\" has no definition", RelationGetRelationName(view));
  }
  Query* query = copy(nth<Query>(rules->rules[0]->actions, 0));
  table_close(view, NoLock);
  AcquireRewriteLocks(query, true, false);
  const List* rewritten = QueryRewrite(query);
  if (list_length(rewritten) != 1) elog(ERROR, "unexpected rewrite of a materialized view");
  return nth<Query>(rewritten, 0);
}

}  // namespace livemv
