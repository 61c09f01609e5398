// What the layers above ask of maintenance.
#pragma once

#include "capture/freshness.hpp"
#include "capture/lost_range.hpp"
#include "catalog/live_view.hpp"
#include "refresh/refresh.hpp"

namespace livemv {

// Folds, logs or marks every view that the transaction has changed, before it commits or prepares.
void settle_transaction(XactEvent event);

// Makes the journal, the side relations and the view's index fit its definition and options.
// Returns whether it made or dropped any, in which case the view needs a refresh or outdate().
bool prepare_storage(Oid relid);

enum class Method { incremental, merge, swap };

struct Refreshed {
  Method method;  // the one that ran
  RefreshCounts counts;
};

// Brings a live view up to date, the lagging views upstream that are not manual first. It takes its
// own locks and snapshot, and prepares storage. `incremental` merges where it cannot fold, and
// both swap if the view is unpopulated. The caller has checked rights.
Refreshed refresh_live_view(Oid relid, Method method);

// Whether the view can lose a partition by its range, and for that reads fewer rows than it has.
// It needs an active snapshot.
bool is_cheaper_unread(const LiveView& view, const LostRange& range, Relation partition);

// The rows of the sources and of the view's own storage that a fold reads for one changed row.
struct WriteEstimate {
  double typical = 0;  // if the row's keys are of median frequency
  double worst = 0;    // if they are the most common, and it takes away an extreme or a kept row
  Vector<const char*> helpful_indexes;  // as CREATE INDEX statements, the best first
  bool lacks_rights = false;  // guesses stand in for statistics that the current role may not see
};

// A fold that reads more rows than this takes longer than the few milliseconds of a commit.
constexpr double many_rows_per_write = 10'000;

// From the cheapest.
inline constexpr std::array<std::string_view, 6> strategy_names{"linear",    "algebraic", "ordered",
                                                                "recursive", "keyed",     "floor"};

// How one source's changes reach a view.
struct Strategy {
  Oid source;
  const char* name;  // of the costliest stage on the way
  const char* reason;
  Vector<const char*> missing_indexes;  // as CREATE INDEX statements
  WriteEstimate rows;                   // only from estimate_strategies
};
Vector<Strategy> explain_strategies(const Definition& definition);
Vector<Strategy> estimate_strategies(const Definition& definition);

// What turns a view's stored rows into its definition's, in one snapshot.
struct Overlay {
  Tuplestorestate* hidden;  // the TIDs of stored rows that are gone, in one column
  Tuplestorestate* added;   // rows of the view's own shape

  bool is_empty() const {
    return tuplestore_tuple_count(hidden) == 0 && tuplestore_tuple_count(added) == 0;
  }
};

// Makes a tuplestore for rows that last as long as the reader's statement. Under a temp_file_limit
// it gets more memory, because its file would use up space that the statement may need.
Tuplestorestate* begin_reader_store();

TupleDesc hidden_columns();  // of Overlay::hidden

struct OverlayRequest {
  // These are harmless_conditions with no parameters. The overlay is right only for the rows that
  // pass them: of the others, it may show any that are stored.
  const List* conditions = NIL;
  // What the statement would cost without the overlay. Compensation gives up once it has taken
  // about that long, plus the allowance.
  std::optional<Cost> budget;
  // The statement does not name the view, and so must not fail because of it. There is then no
  // overlay if it would use some of temp_file_limit, or too many locks.
  bool substitutes = false;
};

// Computes the overlay of a view whose standing is `pending`, and writes nothing. There is none if
// that raised an error, would wait for a lock, overran the budget, or costs more than computing the
// definition. The result lives in the current memory context and resource owner, and the caller
// ends both tuplestores.
std::optional<Overlay> compensate(const LiveView& view, Snapshot snapshot,
                                  const OverlayRequest& request = {});

// The view's freshness, where one that is pending only by the clock is fresh if that changes none
// of its rows. It takes about the allowance to find that out, or else takes the view for pending.
Freshness exact_freshness(const LiveView& view, Snapshot snapshot);

// An estimate of what compensate() would cost, in the planner's units. It reads no change.
Cost compensation_cost(const LiveView& view, const OverlayRequest& request = {});

// What a time in microseconds is worth in those units.
constexpr double microseconds_per_cost = 5;

// A subquery with the relation's columns that reads its stored rows through an overlay. The
// planner can push conditions into it and use the relation's indexes. Where a query may read whole
// rows, put it in place with read_subquery_instead.
//
// If `guarded`, only leakproof conditions are tested on rows that are gone, and only those can use
// an index. `conditions` must then include the request's, since rows that fail them may be gone
// too.
Query* overlay_query(Oid relid, bool guarded = false, const List* conditions = NIL);

// Gives the executor the overlay that overlay_query(relid) reads.
void register_overlay(QueryEnvironment* environment, Oid relid, const Overlay& overlay);

}  // namespace livemv
