#include "exec/recent_rows.hpp"

namespace livemv {
namespace {

struct Place {
  uint32 tag;
  Buffer buffer;
  ItemPointerData tid;
};

// All tables share this array. A tag leads to a pair of places, of which the newer comes first.
std::array<std::array<Place, 2>, 8192> places{};

uint32 tag_of(Relation table, uint32 hash) {
  return murmurhash32(hash + murmurhash32(RelationGetRelid(table)));
}

bool pin(Relation table, const Place& place) {
#if PG_VERSION_NUM >= 160000
  const RelFileLocator file = table->rd_locator;
#else
  const RelFileNode file = table->rd_node;
#endif
  return ReadRecentBuffer(file, MAIN_FORKNUM, ItemPointerGetBlockNumber(&place.tid), place.buffer);
}

BufferHeapTupleTableSlot* as_heap_slot(TupleTableSlot* row) {
  return reinterpret_cast<BufferHeapTupleTableSlot*>(row);
}

bool is_heap(Relation table) { return table->rd_tableam == GetHeapamTableAmRoutine(); }

}  // namespace

void remember_row(Relation table, uint32 hash, ItemPointerData indexed_tid, TupleTableSlot* row) {
  if (!is_heap(table)) return;
  const uint32 tag = tag_of(table, hash);
  auto& [newer, older] = places[tag % places.size()];
  if (newer.tag != tag) older = newer;
  newer = {tag, as_heap_slot(row)->buffer, indexed_tid};
}

bool recall_row(Relation table, uint32 hash, Snapshot snapshot, TupleTableSlot* row) {
  Assert(IsMVCCSnapshot(snapshot));  // so that at most one version of a row is visible
  const uint32 tag = tag_of(table, hash);
  const auto& [newer, older] = places[tag % places.size()];
  const Place place = newer.tag == tag ? newer : older;
  if (place.tag != tag || place.buffer == InvalidBuffer || !is_heap(table) || !pin(table, place)) {
    return false;
  }
  heap_page_prune_opt(table, place.buffer);
  HeapTuple version = &as_heap_slot(row)->base.tupdata;
  ItemPointerData tid = place.tid;
  LockBuffer(place.buffer, BUFFER_LOCK_SHARE);
  const bool found =
      heap_hot_search_buffer(&tid, table, place.buffer, snapshot, version, nullptr, true);
  LockBuffer(place.buffer, BUFFER_LOCK_UNLOCK);
  if (found) {
    ExecStorePinnedBufferHeapTuple(version, row, place.buffer);
  } else {
    ReleaseBuffer(place.buffer);
  }
  return found;
}

// The page is read without its lock, as the server does to decide on pruning.
bool is_updated_on_full_page(TupleTableSlot* row) {
  const BufferHeapTupleTableSlot* slot = as_heap_slot(row);
  const auto* page = reinterpret_cast<const PageHeaderData*>(BufferGetPage(slot->buffer));
  return (slot->base.tuple->t_data->t_infomask & HEAP_UPDATED) != 0 &&
         !TransactionIdIsValid(page->pd_prune_xid) &&
         page->pd_upper - page->pd_lower < BLCKSZ / 4 && slot->base.tuple->t_len < BLCKSZ / 8;
}

}  // namespace livemv
