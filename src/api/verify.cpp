// livemv.verify. It shares as little as it can with the maintenance that it checks: the definition
// goes through the server's own rewriter, and the rows of both sides are sorted together by image.
// The images a+ a+ a- b- c+ c-, where + is the definition and - the stored rows, differ by two.
#include "api/arguments.hpp"
#include "capture/freshness.hpp"
#include "catalog/reentry.hpp"
#include "maintain/maintain.hpp"
#include "maintain/private_errors.hpp"
#include "pg/bulk.hpp"
#include "pg/planner.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"
#include "pg/run_query.hpp"
#include "pg/scoped.hpp"
#include "pg/seal.hpp"

namespace livemv {
namespace {

// Sorts the image of each row that it receives, followed by a byte that says where it came from.
struct ImageSorter {
  DestReceiver receiver;
  Tuplesortstate* sort;
  MemoryContext row_context;
  char side;
};

void append_image(StringInfo image, Datum value, int16 length, bool by_value) {
  const char* bytes = reinterpret_cast<const char*>(&value);
  int size = length;
  if (length == -1) {
    const varlena* whole = PG_DETOAST_DATUM_PACKED(value);
    bytes = VARDATA_ANY(whole);
    size = static_cast<int>(VARSIZE_ANY_EXHDR(whole));
  } else if (by_value) {
    store_att_byval(&value, value, length);
  } else {
    bytes = DatumGetPointer(value);
  }
  appendBinaryStringInfo(image, reinterpret_cast<const char*>(&size), sizeof(size));
  appendBinaryStringInfo(image, bytes, size);
}

bool receive_row(TupleTableSlot* row, DestReceiver* receiver) {
  const auto* sorter = reinterpret_cast<ImageSorter*>(receiver);
  slot_getallattrs(row);
  {
    const InContext in_row(sorter->row_context);
    StringInfo image = makeStringInfo();
    appendStringInfoSpaces(image, VARHDRSZ);
    for (int i = 0; i < row->tts_tupleDescriptor->natts; ++i) {
      const auto* column = TupleDescAttr(row->tts_tupleDescriptor, i);
      appendStringInfoChar(image, row->tts_isnull[i] ? 'n' : 'v');
      if (row->tts_isnull[i]) continue;
      append_image(image, row->tts_values[i], column->attlen, column->attbyval);
    }
    appendStringInfoChar(image, sorter->side);
    SET_VARSIZE(image->data, image->len);
    tuplesort_putdatum(sorter->sort, PointerGetDatum(image->data), false);
  }
  MemoryContextReset(sorter->row_context);
  return true;
}

ImageSorter make_sorter() {
  ImageSorter sorter{};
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

int64 count_differences(Tuplesortstate* sort) {
  tuplesort_performsort(sort);
  int64 differences = 0;
  int64 balance = 0;
  Vector<char> previous;
  while (const auto next = bulk::next_sorted_datum(sort)) {
    CHECK_FOR_INTERRUPTS();
    char* bytes = DatumGetPointer(*next);
    const std::span<const char> image(VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ - 1);
    if (!std::ranges::equal(image, previous)) {
      differences += std::abs(std::exchange(balance, 0));
      previous.assign(image.begin(), image.end());
    }
    balance += image.data()[image.size()] == '+' ? 1 : -1;
    pfree(bytes);
  }
  return differences + std::abs(balance);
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
        ereport(NOTICE, errmsg("the pending changes of live view %s are not counted", view.name),
                errhint("Call livemv.refresh() to fold them first."));
      }
    }
    return place->second.has_value();
  }

  Snapshot snapshot_;
  QueryEnvironment* environment_ = create_queryEnv();
  Map<Oid, std::optional<Overlay>> overlays_;
};

int64 verify(const LiveView& view, Snapshot snapshot) {
  ImageSorter sorter = make_sorter();
  Overlays overlays(snapshot);
  const auto run = [&](Query* query, char side) {
    // An overlay asks for no rights, and would hide that the owner lacks one.
    if (view.definition->denied == nullptr) overlays.apply(query, view.relid);
    sorter.side = side;
    const char* text = debug_query_string != nullptr ? debug_query_string : "";
    PlannedStmt* plan = plan_verbatim(query, text);
    PushActiveSnapshot(snapshot);
    execute(plan, text, &sorter.receiver, overlays.environment());
    PopActiveSnapshot();
  };
  as_owner(view, [&] {
    run(rewritten(view.definition->stated), '+');
    if (!view.populated) return;
    Query* stored = select_all(relation_entry(view.relid, false));
    seal(stored);
    run(stored, '-');
  });
  overlays.end();
  const int64 differences = count_differences(sorter.sort);
  tuplesort_end(sorter.sort);
  return differences;
}

}  // namespace

LIVEMV_FUNCTION(livemv_verify) {
  const Oid view = PG_GETARG_OID(0);
  refuse_call_in_definition("livemv.verify()");
  lock_readable_view(view);
  // What this connection accepts from stale views has no bearing on whether one is right.
  int64 differences = 0;
  with_settings({{"livemv.on_stale", ""}}, [&] {
    const LiveView& live = require_live_view(view);
    with_private_errors(GetUserId(), live,
                        [&] { differences = verify(live, GetActiveSnapshot()); });
  });
  PG_RETURN_INT64(differences);
}

}  // namespace livemv
