#include "rewrite/plan/view_index.hpp"

#include "pg/code_guard.hpp"
#include "pg/errors.hpp"
#include "rewrite/plan/statement.hpp"

namespace livemv {
namespace {

bool building = false;

// Adds the views to an index, or makes one, in `context`. After an error the index is null.
const ErrorData* try_build(const Vector<const LiveView*>& views, ViewIndex*& index,
                           MemoryContext context) {
  ViewIndex* grown = std::exchange(index, nullptr);
  building = true;
  ErrorData* error = attempt_catching_cancel([&] {
    const InContext in_index(context);
    without_others_code([&] { index = build_view_index({views.data(), views.size()}, grown); });
  });
  building = false;
  if (error != nullptr && error->sqlerrcode == ERRCODE_QUERY_CANCELED) ReThrowError(error);
  return error;
}

// The members that the index has not seen. It has then seen them all.
Vector<const LiveView*> take_arrivals(CandidateSet& set) {
  Vector<const LiveView*> views;
  size_t next = set.index != nullptr ? set.indexed : 0;
  for (; next < set.arrivals.size(); ++next) {
    const Oid relid = set.arrivals[next];
    const LiveView* view = set.find(relid)->refused ? nullptr : find_live_view(relid);
    if (view != nullptr && confirm_candidate(set, *view)) views.push_back(view);
  }
  set.indexed = next;
  return views;
}

// The index has the only child of the set's context, which also holds what a failed build left.
MemoryContext context_for_index(const CandidateSet& set) {
  if (set.index != nullptr) return GetMemoryChunkContext(set.index);
  MemoryContextDeleteChildren(set.context);
  return create_context(set.context, "livemv view index");
}

}  // namespace

const char* analysis_failure(const LiveView& view) {
  if (view.definition->refusal) return view.definition->refusal->cause;
  ViewIndex* index = nullptr;
  MemoryContext context = create_context(CurrentMemoryContext, "livemv view index");
  const ErrorData* error = try_build({&view}, index, context);
  MemoryContextDelete(context);
  return error != nullptr ? error->message : nullptr;
}

void warn_of_removal(const LiveView& view, const char* failure) {
  ereport(WARNING, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("live view %s is no longer a candidate", view.name),
          errdetail_internal("%s", failure),
          errhint("Remove the cause, then call livemv.refresh_candidate."));
}

const ViewIndex* index_of(CandidateSet& set) {
  if (building || (set.index != nullptr && set.indexed == set.arrivals.size())) return set.index;

  Vector<const LiveView*> views = take_arrivals(set);
  if (try_build(views, set.index, context_for_index(set)) == nullptr) return set.index;
  const auto fails = [](const LiveView* view) {
    const char* failure = analysis_failure(*view);
    if (failure != nullptr) warn_of_removal(*view, failure);
    return failure != nullptr;
  };
  views = take_arrivals(set);
  views.erase(std::remove_if(views.begin(), views.end(), fails), views.end());
  try_build(views, set.index, context_for_index(set));
  return set.index;
}

const ViewIndex* complete_index_for(const Query* statement) {
  const List* tables = tables_with_candidates(statement);
  CandidateSet& set = candidate_set();
  for (const Oid table : each<Oid>(tables)) {
    if (!set.is_complete_for(table)) complete_for(set, table);
  }
  return index_of(set);
}

List* tables_with_candidates(const Query* statement) {
  List* tables = NIL;
  for_each_entry(statement, [&](const RangeTblEntry* entry) {
    if (entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW &&
        may_have_candidates(entry->relid)) {
      tables = list_append_unique_oid(tables, entry->relid);
    }
  });
  return tables;
}

}  // namespace livemv
