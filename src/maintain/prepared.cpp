#include "maintain/prepared.hpp"

#include "capture/record.hpp"
#include "capture/source_keys.hpp"
#include "maintain/drift.hpp"

namespace livemv {
namespace {

PreparedInput prepare_input(const LiveView& view, const Program& program, InputId id) {
  TupleDesc columns =
      program.is_source(id) ? change_columns(program.source(id)) : program.stage(id).columns;
  PreparedInput input{columns,
                      {columns, first_columns(columns->natts), ColumnKey::By::image},
                      psprintf("livemv delta %d", id)};
  if (program.is_stored(id)) {
    input.storage = find_storage(view, program, id);
    for (const Columns& hashed : locator_columns(program.stage(id))) {
      input.locator.emplace_back(columns, hashed, ColumnKey::By::equality);
    }
  }
  return input;
}

void prepare_ticks(Prepared& prepared) {
  const auto prepare = [&](const Query* query) {
    if (reads_clock(query) && !prepared.ticks.contains(query))
      prepared.ticks.emplace(query, create<Tick>(query));
  };
  for (const Stage& stage : prepared.program.stages) {
    std::ranges::for_each(stage.queries, prepare);
    if (stage.kind->traits.follows_clock) std::ranges::for_each(stage.kind->traits.joins, prepare);
    prepare(stage.padding);
  }
}

// Whether an error, such as a cancel, ended a run. The program is then made anew, because a SQL
// function that was first called before the savepoint would resume where it was interrupted.
bool was_interrupted(const Prepared& prepared) {
  return prepared.running_in != InvalidSubTransactionId &&
         !SubTransactionIsActive(prepared.running_in);
}

}  // namespace

Prepared& prepared_for(const LiveView& view) {
  Prepared* prepared = view.prepared;
  if (prepared != nullptr && prepared->watch.intact() && !was_interrupted(*prepared))
    return *prepared;
  discard_prepared(view);

  const InContext scope(create_context(CurrentMemoryContext, "livemv program"));
  prepared = create<Prepared>(compile(*view.definition));
  for (InputId id = 0; id < prepared->program.input_count(); ++id) {
    prepared->inputs.push_back(prepare_input(view, prepared->program, id));
  }
  if (view.definition->follows_clock) prepare_ticks(*prepared);
  prepared->references = find_references(prepared->program);
  prepared->keys = stamp_of(keys_among_sources(*view.definition));
  prepared->may_drift = may_drift(view);
  MemoryContextSetParent(prepared->context, view.context);
  view.prepared = prepared;
  return *prepared;
}

void run_as_owner(const LiveView& view, FunctionRef<void()> work) {
  as_owner(view, [&] { prepared_for(view).may_drift ? refusing_drift(work) : work(); });
}

void discard_prepared(const LiveView& view) {
  if (view.prepared != nullptr) MemoryContextDelete(std::exchange(view.prepared, nullptr)->context);
}

}  // namespace livemv
