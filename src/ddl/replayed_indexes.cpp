#include "ddl/replayed_indexes.hpp"

#include "catalog/extension.hpp"
#include "catalog/live_view.hpp"
#include "catalog/options_index.hpp"
#include "pg/rights.hpp"

namespace livemv {
namespace {

bool holds_options(const IndexStmt& index, Oid options_function) {
  const auto* call = as<FuncCall>(nth<IndexElem>(index.indexParams, 0)->expr);
  constexpr Oid argument = TEXTOID;
  return call != nullptr && LookupFuncName(call->funcname, 1, &argument, true) == options_function;
}

// A dump has the view's own definition and side relations, and may go on to name the index.
bool is_being_restored(Oid view, uint64 id) {
  const LiveView* live = find_live_view(view);
  return live != nullptr && live->id == id && !live->populated && OidIsValid(live->journal);
}

}  // namespace

void run_replayed_index(PlannedStmt* plan, NextUtility next) {
  const auto* index = as<IndexStmt>(plan->utilityStmt);
  const auto extension = index != nullptr && !IsBinaryUpgrade ? find_extension() : std::nullopt;
  const Oid view = extension ? RangeVarGetRelid(index->relation, NoLock, true) : InvalidOid;
  if (!extension || get_rel_relkind(view) != RELKIND_MATVIEW ||
      get_rel_namespace(view) == extension->store || !acts_as_owner(GetUserId(), view))
    return next(plan);

  if (holds_options(*index, extension->options_function)) {
    if (find_options_index(view)) {
      ereport(NOTICE,
              errmsg("materialized view \"%s\" is live already, skipping", get_rel_name(view)));
      return;
    }
    // The index must not be visible before its id has been found to be the view's alone.
    plan = copy(plan);
    cast<IndexStmt>(plan->utilityStmt)->concurrent = false;
  } else if (const auto name = parse_object_name(index->idxname != nullptr ? index->idxname : "");
             name && name->label != nullptr && !is_being_restored(view, name->id)) {
    ereport(NOTICE,
            errmsg("livemv makes the indexes that it needs, skipping \"%s\"", index->idxname));
    return;
  }
  next(plan);
}

}  // namespace livemv
