#include "rewrite/plan/view_index.hpp"

#include "pg/code_guard.hpp"
#include "pg/errors.hpp"

namespace livemv {
namespace {

bool building = false;

// Builds in a child of the current context, which is left behind only on success.
const ErrorData* try_build(const Vector<const LiveView*>& views, ViewIndex** index,
                           MemoryContext* context) {
  *context = create_context(CurrentMemoryContext, "livemv view index");
  building = true;
  ErrorData* error = attempt_catching_cancel([&] {
    const InContext in_index(*context);
    without_others_code([&] { *index = build_view_index({views.data(), views.size()}); });
  });
  building = false;
  if (error == nullptr) return nullptr;
  MemoryContextDelete(*context);
  if (error->sqlerrcode == ERRCODE_QUERY_CANCELED) ReThrowError(error);
  return error;
}

}  // namespace

const char* analysis_failure(const LiveView& view) {
  if (view.definition->refusal) return view.definition->refusal->cause;
  ViewIndex* index = nullptr;
  MemoryContext context = nullptr;
  if (const ErrorData* error = try_build({&view}, &index, &context)) return error->message;
  MemoryContextDelete(context);
  return nullptr;
}

void warn_of_removal(const LiveView& view, const char* failure) {
  ereport(WARNING, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("live view %s is no longer a candidate", view.name),
          errdetail_internal("%s", failure),
          errhint("Remove the cause, then call livemv.refresh_candidate."));
}

const ViewIndex* index_of(const CandidateSet& set) {
  if (set.index != nullptr || building) return set.index;

  Vector<const LiveView*> views;
  for (const Candidate& member : set.members) {
    const LiveView* view = member.refused ? nullptr : find_live_view(member.relid);
    if (view != nullptr && confirm_candidate(set, *view)) views.push_back(view);
  }
  ViewIndex* index = nullptr;
  MemoryContext context = nullptr;
  if (try_build(views, &index, &context) != nullptr) {
    const auto fails = [](const LiveView* view) {
      const char* failure = analysis_failure(*view);
      if (failure != nullptr) warn_of_removal(*view, failure);
      return failure != nullptr;
    };
    views.erase(std::remove_if(views.begin(), views.end(), fails), views.end());
    if (try_build(views, &index, &context) != nullptr) return nullptr;
  }
  MemoryContextSetParent(context, set.context);
  set.index = index;
  return index;
}

}  // namespace livemv
