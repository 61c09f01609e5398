#pragma once

#include "maintain/evaluation.hpp"
#include "maintain/stages/reach.hpp"
#include "maintain/storage/ordered_scan.hpp"
#include "maintain/storage/row_order.hpp"

namespace livemv {

// What the runs of one window stage share. A row's place is its partition, its sort keys and its
// number among its peers.
struct WindowRules {
  WindowRules(const Windows& spec, const Stage& stage, int input_width)
      : how(spec),
        columns(stage.columns),
        number(input_width),
        width(number + 1 + static_cast<int>(how.running.size())),
        by_peers(columns, all_keys(how.ordering)),
        by_place(columns, all_keys(*stage.kind->traits.ordered_by)),
        partition(columns, columns_of(how.ordering.partition), ColumnKey::By::equality),
        reach(how, columns) {
    for (const Windows::Running& running : how.running) {
      FmgrInfo& merge = merges.emplace_back();
      if (running.merge == nullptr) continue;
      fmgr_info(running.merge->funcid, &merge);
      fmgr_info_set_expr(as_node(running.merge), &merge);
    }
  }

  bool same_partition(Row left, Row right) const {
    return by_peers.same(left, right, how.ordering.partition.size());
  }
  int64 number_of(Row row) const { return DatumGetInt64(row.values[number]); }

  // The row's input columns, with this number.
  RowBuffer numbered(Row row, int64 its_number) const {
    const RowBuffer result(width);
    result.fill(row, number);
    result.set(number, Int64GetDatum(its_number));
    return result;
  }

  OrderedScan scan(const StageRun& run, Row place, OrderedScan::From from) const {
    return {run.stored, *run.stage.kind->traits.ordered_by, partition, place, from};
  }

  const Windows& how;
  TupleDesc columns;
  int number;  // the column that has it, after those of the input
  int width;   // without the framed calls
  RowOrder by_peers;
  RowOrder by_place;
  RowKey partition;
  Reach reach;
  mutable Vector<FmgrInfo> merges;  // by running value
};

// Turns the input's change into edits: numbered rows that leave their places, and that take one.
void place_changes(const StageRun& run, const WindowRules& rules, SortedRows& edits);

}  // namespace livemv
