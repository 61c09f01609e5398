// livemv.verify. It shares as little as it can with the maintenance that it checks: the definition
// goes through the server's own rewriter, and the rows of both sides are sorted together by image.
// The images a+ a+ a- b- c+ c-, where + is the definition and - the stored rows, differ by two.
//
// Where LIMIT or DISTINCT ON chooses among ties, rows that differ may yet be right. They are if
// they have the definition's sort keys, and each is among the rows that it chose from.
#include "commands/verify.hpp"
#include "analysis/aggregate/algebra.hpp"
#include "analysis/definition/other_extensions.hpp"
#include "capture/freshness.hpp"
#include "capture/horizon.hpp"
#include "catalog/lent_code.hpp"
#include "catalog/side_relation.hpp"
#include "commands/checks.hpp"
#include "commands/verify_image.hpp"
#include "exec/bulk.hpp"
#include "exec/run_query.hpp"
#include "maintain/maintain.hpp"
#include "maintain/private_errors.hpp"
#include "pg/clauses.hpp"
#include "pg/planner.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"
#include "pg/scoped.hpp"
#include "pg/seal.hpp"

namespace livemv {
namespace {

// Says how each column is compared. A column with no value here is left out.
using Comparison = Vector<std::optional<Freedom>>;

// Sorts the image of each row that it receives, followed by a byte that says where it came from.
struct ImageSorter {
  DestReceiver receiver;
  Tuplesortstate* sort;
  MemoryContext row_context;
  const Comparison* columns;
  char side;
};

bool receive_row(TupleTableSlot* row, DestReceiver* receiver) {
  const auto* sorter = reinterpret_cast<ImageSorter*>(receiver);
  slot_getallattrs(row);
  {
    const InContext in_row(sorter->row_context);
    StringInfo image = makeStringInfo();
    appendStringInfoSpaces(image, VARHDRSZ);
    for (int i = 0; i < row->tts_tupleDescriptor->natts; ++i) {
      const std::optional<Freedom> freedom = sorter->columns->at(i);
      if (!freedom) continue;
      append_image(image, TupleDescAttr(row->tts_tupleDescriptor, i), row->tts_values[i],
                   row->tts_isnull[i], *freedom);
    }
    appendStringInfoChar(image, sorter->side);
    SET_VARSIZE(image->data, image->len);
    tuplesort_putdatum(sorter->sort, PointerGetDatum(image->data), false);
  }
  MemoryContextReset(sorter->row_context);
  return true;
}

ImageSorter make_sorter(const Comparison& columns) {
  ImageSorter sorter{};
  sorter.columns = &columns;
  sorter.receiver.receiveSlot = receive_row;
  sorter.receiver.rStartup = [](DestReceiver*, int, TupleDesc) {};
  sorter.receiver.rShutdown = [](DestReceiver*) {};
  sorter.receiver.mydest = DestNone;
  const Oid less = lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr;
  sorter.sort =
      tuplesort_begin_datum(BYTEAOID, less, InvalidOid, false, work_mem, nullptr, TUPLESORT_NONE);
  sorter.row_context = create_context(CurrentMemoryContext, "livemv verify row");
  return sorter;
}

struct Differences {
  int64 missing = 0;  // from the stored rows
  int64 extra = 0;

  void add(int64 balance) { (balance > 0 ? missing : extra) += std::abs(balance); }
  int64 total() const { return missing + extra; }
};

Differences count_differences(Tuplesortstate* sort) {
  tuplesort_performsort(sort);
  Differences differences;
  int64 balance = 0;
  Vector<char> previous;
  while (const auto next = bulk::next_sorted_datum(sort)) {
    CHECK_FOR_INTERRUPTS();
    char* bytes = DatumGetPointer(*next);
    const std::span<const char> image(VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ - 1);
    if (!std::ranges::equal(image, previous)) {
      differences.add(std::exchange(balance, 0));
      previous.assign(image.begin(), image.end());
    }
    balance += image.data()[image.size()] == '+' ? 1 : -1;
    pfree(bytes);
  }
  differences.add(balance);
  return differences;
}

// What a definition's LIMIT or DISTINCT ON leaves open.
struct Ties {
  // Only the sort keys that are also outputs are compared.
  Comparison sort_keys;
  // This query gives every row that the definition may choose.
  Query* candidates;
};

std::optional<Ties> ties_of(const Query* stated) {
  if (has_limit(stated) == stated->hasDistinctOn || stated->limitOption == LIMIT_OPTION_WITH_TIES ||
      stated->hasTargetSRFs) {
    return std::nullopt;
  }
  Ties ties{Comparison(list_length(outputs_of(stated))), copy(stated)};
  bool shows_keys = true;
  const List* clauses =
      list_concat_copy(stated->sortClause, stated->hasDistinctOn ? stated->distinctClause : NIL);
  for (SortGroupClause* clause : each<SortGroupClause>(clauses)) {
    const TargetEntry* key = get_sortgroupclause_tle(clause, stated->targetList);
    shows_keys &= !key->resjunk;
    if (!key->resjunk) ties.sort_keys[key->resno - 1] = Freedom::spelling;
  }
  Query* candidates = ties.candidates;
  if (shows_keys) {
    candidates->limitCount = candidates->limitOffset = nullptr;
    if (std::exchange(candidates->hasDistinctOn, false)) candidates->distinctClause = NIL;
  } else if (stated->limitOffset == nullptr && !stated->hasDistinctOn) {
    candidates->limitOption = LIMIT_OPTION_WITH_TIES;
  } else {
    return std::nullopt;
  }
  return ties;
}

// row_number() with no ORDER BY may give any row any number.
bool numbers_rows_freely(const Query* stated, const TargetEntry* output) {
  const auto* call = as<WindowFunc>(output->expr);
  for (const WindowClause* window : each<WindowClause>(stated->windowClause)) {
    if (call != nullptr && call->winref == window->winref)
      return call->winfnoid == F_ROW_NUMBER && window->orderClause == NIL;
  }
  return false;
}

// The pending changes of the live views that a query reads.
class Overlays {
 public:
  explicit Overlays(Snapshot snapshot) : snapshot_(snapshot) {}

  // Makes the query read each view that is behind through its overlay.
  void apply(Query* query, Oid checked) {
    Vector<std::pair<Query*, int>> entries;
    any_node(query, [&](Node* node, int) {
      Query* level = as<Query>(node);
      for (int index = 1; level != nullptr && index <= list_length(level->rtable); ++index) {
        if (rte_at(level, index)->rtekind == RTE_RELATION) entries.emplace_back(level, index);
      }
      return false;
    });
    for (const auto& [level, index] : entries) {
      const LiveView* view = find_live_view(rte_at(level, index)->relid);
      const bool counts =
          view != nullptr && (view->relid == checked || view->on_stale() != OnStale::serve);
      if (!counts || !prepare(*view)) continue;
      Query* overlaid = overlay_query(view->relid);
      seal(overlaid);
      read_subquery_instead(level, index, overlaid);
    }
  }

  // Whether the view has pending changes that only recomputing it can account for.
  bool cannot_compensate(const LiveView& view) {
    return !prepare(view) && freshness(view, snapshot_).standing == Standing::pending;
  }

  QueryEnvironment* environment() const { return environment_; }

  void end() {
    for (const auto& [view, overlay] : overlays_) {
      if (!overlay) continue;
      tuplestore_end(overlay->hidden);
      tuplestore_end(overlay->added);
    }
  }

 private:
  bool prepare(const LiveView& view) {
    const auto [place, is_new] = overlays_.try_emplace(view.relid);
    if (is_new && freshness(view, snapshot_).standing == Standing::pending) {
      place->second = compensate(view, snapshot_);
      if (place->second) {
        register_overlay(environment_, view.relid, *place->second);
      } else {
        ereport(
            NOTICE,
            errmsg("the stored rows of live view %s cannot be checked while changes are pending",
                   view.name),
            errhint("Call livemv.refresh() to fold them first."));
      }
    }
    return place->second.has_value();
  }

  Snapshot snapshot_;
  QueryEnvironment* environment_ = create_queryEnv();
  Map<Oid, std::optional<Overlay>> overlays_;
};

Differences compare(const LiveView& view, const Query* wanted, const Comparison& columns,
                    Overlays& overlays, Snapshot snapshot, bool exact_floats) {
  ImageSorter sorter = make_sorter(columns);
  const auto run = [&](Query* query, char side) {
    // An overlay asks for no rights, and would hide that the owner lacks one. Citus plans a read
    // of a live view as a statement of its own, which passes the gate.
    if (view.definition->denied == nullptr && !names_citus_table(query))
      overlays.apply(query, view.relid);
    sorter.side = side;
    const char* text = debug_query_string != nullptr ? debug_query_string : "";
    PlannedStmt* plan = plan_verbatim(query, text);
    PushActiveSnapshot(snapshot);
    execute(plan, text, &sorter.receiver, overlays.environment());
    PopActiveSnapshot();
  };
  as_owner(view, [&] {
    Query* rewritten = rewritten_for_owner(wanted);
    if (exact_floats) rewritten = cast<Query>(with_exact_floats(rewritten));
    const std::optional<Horizon> horizon = Horizon::of(view);
    run(horizon ? horizon->with_frozen_rows(rewritten) : rewritten, '+');
    if (!view.populated) return;
    Query* stored = select_all(relation_entry(view.relid, false));
    seal(stored);
    run(stored, '-');
  });
  const Differences differences = count_differences(sorter.sort);
  tuplesort_end(sorter.sort);
  return differences;
}

int64 count_wrong_rows(const LiveView& view, Overlays& overlays, Snapshot snapshot,
                       bool exact_floats) {
  const Query* stated = view.definition->stated;
  const Vector<Freedom> freedoms = freedoms_of(view.definition->query);
  Comparison all(freedoms.begin(), freedoms.end());
  for (const TargetEntry* output : each<TargetEntry>(outputs_of(stated))) {
    if (numbers_rows_freely(stated, output)) all[output->resno - 1].reset();
  }
  const auto differences_from = [&](const Query* wanted, const Comparison& columns) {
    return compare(view, wanted, columns, overlays, snapshot, exact_floats);
  };
  const int64 differences = differences_from(stated, all).total();
  const std::optional<Ties> ties = differences > 0 ? ties_of(stated) : std::nullopt;
  if (!ties || differences_from(stated, ties->sort_keys).total() > 0) return differences;
  return differences_from(ties->candidates, all).extra > 0 ? differences : 0;
}

int64 verify(const LiveView& view, Snapshot snapshot) {
  Overlays overlays(snapshot);
  // If the view cannot be compensated, readers run the definition, so no stored row is part of an
  // answer. The comparison still runs, to raise the definition's errors.
  const bool is_unused = view.definition->denied == nullptr && overlays.cannot_compensate(view);
  int64 differences = count_wrong_rows(view, overlays, snapshot, false);
  // Where floats cancel, the server's own sum is far from the exact one that a stage keeps.
  const Query* query = view.definition->query;
  if (differences > 0 && view.can.has_stages && !equal(with_exact_floats(query), query))
    differences = std::min(differences, count_wrong_rows(view, overlays, snapshot, true));
  overlays.end();
  return is_unused ? 0 : differences;
}

}  // namespace

int64 verify_view(Oid view) {
  lock_readable_view(view);
  // What this connection accepts from stale views has no bearing on whether one is right.
  int64 differences = 0;
  with_settings({{"livemv.on_stale", ""}}, [&] {
    const LiveView& live = require_live_view(view);
    // Nobody is served the rows of a shard's view while it waits to be computed.
    if (is_shard_view(view) && freshness(live, GetActiveSnapshot()).standing == Standing::stale)
      return;
    with_private_errors(GetUserId(), live,
                        [&] { differences = verify(live, GetActiveSnapshot()); });
  });
  return differences;
}

}  // namespace livemv
