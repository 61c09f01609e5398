// Peers may come in any order, so they are numbered from 1 in the way that disturbs the fewest. A
// new row takes the place of one that leaves, or else goes last. The last row fills a place that is
// still empty:
//
//   stored: a 1, b 2, c 3, d 4      -b      edits: -(b 2) -(d 4) +(d 2)
//
// That is why row_number() OVER (), in which all rows are peers, costs a row or two.
#include "maintain/stages/window_rules.hpp"

namespace livemv {
namespace {

class PeerGroup {
 public:
  PeerGroup(const StageRun& run, const WindowRules& rules, SortedRows& edits, Row first)
      : run_(run),
        rules_(rules),
        edits_(edits),
        end_(rules.numbered(copy_row(rules.columns, first, rules.number, CurrentMemoryContext),
                            PG_INT64_MAX)) {
    scan_backwards([&](Row last) { return size_ = rules.number_of(last), false; });
  }

  // Takes the group's changes off the front of `changes`, which has the removals first.
  void run(SortedRows& changes) {
    const auto has_next = [&] {
      return !run_.evaluation.gave_up && changes.has_row() &&
             rules_.by_peers.same(end_, changes.row());
    };
    Scratch scratch(few_rows);
    for (; has_next() && changes.weight() < 0; changes.advance())
      scratch.run([&] { remove(changes.row(), -changes.weight()); });
    std::ranges::sort(holes_);
    for (; has_next(); changes.advance()) {
      for (int64 i = 0; i < changes.weight(); ++i) scratch.run([&] { add(changes.row()); });
    }
    if (filled_ < holes_.size() && !run_.evaluation.gave_up) fill_from_end();
  }

 private:
  void scan_backwards(FunctionRef<bool(Row)> visit) const {
    OrderedScan scan = rules_.scan(run_, end_, OrderedScan::From::before);
    Scratch scratch(few_rows);
    for (bool more = true; more;) {
      scratch.run([&] {
        const std::optional<Row> row = scan.next();
        more = row && rules_.by_peers.same(*row, end_) && visit(*row);
      });
    }
  }

  void remove(Row row, int64 copies) {
    run_.stored.find_alike(row, rules_.number, [&](Row stored) {
      holes_.push_back(rules_.number_of(stored));
      edits_.add(stored, -1);
      run_.evaluation.gave_up = holes_.size() * sizeof(int64) > work_mem_bytes();
      return --copies > 0 && !run_.evaluation.gave_up;
    });
    if (copies > 0 && !run_.evaluation.gave_up) {
      ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
              errmsg("a change takes away a row that a window does not hold"));
    }
  }

  void add(Row row) {
    edits_.add(rules_.numbered(row, filled_ < holes_.size() ? holes_[filled_++] : ++size_), 1);
  }

  void fill_from_end() {
    const int64 new_size = size_ - static_cast<int64>(holes_.size() - filled_);
    const auto has_hole = [&] { return filled_ < holes_.size() && holes_[filled_] <= new_size; };
    if (!has_hole()) return;
    scan_backwards([&](Row row) {
      if (!std::binary_search(holes_.begin(), holes_.end(), rules_.number_of(row))) {
        edits_.add(row, -1);
        add(row);
      }
      return has_hole();
    });
  }

  const StageRun& run_;
  const WindowRules& rules_;
  SortedRows& edits_;
  Row end_;  // a place after all of the group's
  int64 size_ = 0;
  Vector<int64> holes_;
  size_t filled_ = 0;
};

}  // namespace

void place_changes(const StageRun& run, const WindowRules& rules, SortedRows& edits) {
  SortedRows changes(rules.columns, rules.number, rules.by_peers);
  run.evaluation.delta(rules.how.input).scan([&](Row row, int64 weight) {
    changes.add(row, weight);
  });
  changes.sort();
  Scratch scratch(few_rows);
  while (changes.has_row() && !run.evaluation.gave_up)
    scratch.run([&] { PeerGroup(run, rules, edits, changes.row()).run(changes); });
  edits.sort();
}

}  // namespace livemv
