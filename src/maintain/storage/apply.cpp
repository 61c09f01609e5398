// A row that leaves and one that comes with the same key are written as an update, which can be
// HOT. Every old row is gone before any index gets a new one, or a unique index of the user's could
// refuse a key that only moves.
//
// A page that is full is pruned before every update of it, which costs more than the update. So a
// row that keeps changing on such a page is moved to one with room.
#include "maintain/storage/apply.hpp"

#include "catalog/progress.hpp"
#include "catalog/settings.hpp"
#include "exec/heap_writer.hpp"

namespace livemv {
namespace {

struct Leaving {
  int32 key_hash;
  ItemPointerData tid;
  bool is_cramped;
  bool replaced = false;
  Reindex reindex = Reindex::none;  // of the new version, which `tid` then names
  uint64 replaced_by = 0;           // the new row's place in the delta
};

class Applier {
 public:
  Applier(Delta& delta, StoredRows& stored, bool key_is_unique)
      : delta_(delta), stored_(stored), key_is_unique_(key_is_unique), heap_(stored.table()) {}

  RefreshCounts run() {
    find_leaving(key_is_unique_ ? work_mem_bytes() / sizeof(Leaving) : 0);
    if (!leaving_.empty()) replace_leaving();
    if (counts_.inserted > replaced_ || reindexes_) add_coming();
    return counts_;
  }

 private:
  void find_leaving(size_t most_kept) {
    delta_.scan([&](Row row, int64 weight) {
      (weight > 0 ? counts_.inserted : counts_.deleted) += std::abs(weight);
      if (weight > 0) return;
      stored_.locate(row, -weight, [&](ItemPointer tid) {
        count_row();
        if (leaving_.size() >= most_kept) return heap_.remove(*tid);
        leaving_.push_back({stored_.hashes(row)[0], *tid, stored_.is_cramped()});
      });
    });
  }

  void replace_leaving() {
    std::sort(leaving_.begin(), leaving_.end(),
              [](const Leaving& a, const Leaving& b) { return a.key_hash < b.key_hash; });
    uint64 place = 0;
    delta_.scan([&](Row row, int64 weight) {
      ++place;
      if (weight != 1) return;
      const int32 hash = stored_.hashes(row)[0];
      const auto old = std::partition_point(leaving_.begin(), leaving_.end(),
                                            [&](const Leaving& l) { return l.key_hash < hash; });
      if (old == leaving_.end() || old->key_hash != hash || old->replaced) return;
      old->reindex =
          old->is_cramped ? heap_.move_to_room(old->tid, row) : heap_.update(old->tid, row);
      old->replaced = true;
      old->replaced_by = place;
      reindexes_ |= old->reindex != Reindex::none;
      ++replaced_;
    });
    for (const Leaving& old : leaving_) {
      CHECK_FOR_INTERRUPTS();
      if (!old.replaced) heap_.remove(old.tid);
    }
  }

  void add_coming() {
    std::sort(leaving_.begin(), leaving_.end(),
              [](const Leaving& a, const Leaving& b) { return a.replaced_by < b.replaced_by; });
    auto updated = leaving_.end() - static_cast<ptrdiff_t>(replaced_);
    uint64 place = 0;
    delta_.scan([&](Row row, int64 weight) {
      ++place;
      if (updated != leaving_.end() && updated->replaced_by == place) {
        index(row, updated->tid, updated->reindex);
        ++updated;
        return;
      }
      for (; weight > 0; --weight) {
        CHECK_FOR_INTERRUPTS();
        count_row();
        index(row, heap_.insert(row), Reindex::all);
      }
    });
  }

  void index(Row row, ItemPointerData tid, Reindex which) {
    if (which == Reindex::none) return;
    if (!settings::shortcuts()) return heap_.index(row, tid, which);
    const StoredRows::Hashes hashes = stored_.hashes(row);
    const std::array values{Int32GetDatum(hashes[0]), Int32GetDatum(hashes[1])};
    const std::array nulls{false, false};
    heap_.index(row, tid, which, stored_.locator(), {values.data(), nulls.data()});
  }

  Delta& delta_;
  StoredRows& stored_;
  bool key_is_unique_;
  HeapWriter heap_;
  Vector<Leaving> leaving_;
  uint64 replaced_ = 0;
  bool reindexes_ = false;
  RefreshCounts counts_;
};

}  // namespace

RefreshCounts apply_delta(Delta& delta, StoredRows& stored, bool key_is_unique) {
  Assert(maintaining());
  return Applier(delta, stored, key_is_unique).run();
}

}  // namespace livemv
