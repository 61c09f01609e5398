// A page goes straight to the heap's file, past shared buffers, and is logged once, as an image.
// Under wal_level = minimal it is not logged, and the commit syncs it. The file may be ahead of the
// log: a crash before the commit leaves it to nobody.
#include "refresh/page_writer.hpp"

#include "exec/bulk.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

// The pages are aligned as direct I/O needs them.
PGAlignedBlock* allocate_pages(int count) {
  const auto address = reinterpret_cast<uintptr_t>(palloc((count + 1) * sizeof(PGAlignedBlock)));
  return reinterpret_cast<PGAlignedBlock*>(TYPEALIGN(BLCKSZ, address));
}

void set_row_addresses(Page page, BlockNumber block) {
  const OffsetNumber last = PageGetMaxOffsetNumber(page);
  for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++) {
    auto* tuple = reinterpret_cast<HeapTupleHeader>(PageGetItem(page, PageGetItemId(page, offset)));
    ItemPointerSet(&tuple->t_ctid, block, offset);
  }
}

}  // namespace

PageWriter::PageWriter(Relation heap, TransactionId xid, CommandId command)
    : heap_(heap),
      columns_(RelationGetDescr(heap)),
      xid_(xid),
      command_(command),
      spare_bytes_(RelationGetTargetPageFreeSpace(heap, HEAP_DEFAULT_FILLFACTOR)),
      toast_context_(create_context(CurrentMemoryContext, "livemv toast")),
      batch_(allocate_pages(batch_pages)) {
  Assert(IsParallelWorker() || heap->rd_createSubid != InvalidSubTransactionId);
  for (int i = 0; i < columns_->natts; i++) {
    if (TupleDescAttr(columns_, i)->attlen == -1) varlena_columns_.push_back(i);
  }
}

bool PageWriter::add(TupleTableSlot* row) {
  slot_getallattrs(row);
  const int count = columns_->natts;
  const bool has_nulls =
      std::find(row->tts_isnull, row->tts_isnull + count, true) != row->tts_isnull + count;
  const size_t header = MAXALIGN(SizeofHeapTupleHeader + (has_nulls ? BITMAPLEN(count) : 0));
  const size_t data = heap_compute_data_size(columns_, row->tts_values, row->tts_isnull);

  if (header + data > TOAST_TUPLE_THRESHOLD || has_external_value(row)) {
    if (IsParallelWorker()) return false;
    add_toasted(row);
    return true;
  }

  HeapTupleHeader tuple = reserve(header + data);
  HeapTupleHeaderSetNatts(tuple, count);
  tuple->t_hoff = header;
  heap_fill_tuple(columns_, row->tts_values, row->tts_isnull,
                  reinterpret_cast<char*>(tuple) + header, data, &tuple->t_infomask,
                  has_nulls ? tuple->t_bits : nullptr);
  freeze(tuple);
  return true;
}

void PageWriter::finish() { write_batch(); }

bool PageWriter::has_external_value(const TupleTableSlot* row) const {
  for (const int column : varlena_columns_) {
    if (row->tts_isnull[column]) continue;
    if (VARATT_IS_EXTERNAL_NON_EXPANDED(DatumGetPointer(row->tts_values[column]))) return true;
  }
  return false;
}

void PageWriter::add_toasted(TupleTableSlot* row) {
  // Logical decoding never sees the row, so it must not collect the row's chunks.
  constexpr int options = HEAP_INSERT_SKIP_FSM | HEAP_INSERT_FROZEN | HEAP_INSERT_NO_LOGICAL;
  Assert(!IsParallelWorker());
  const InContext scratch(toast_context_);
  HeapTuple whole = heap_form_tuple(columns_, row->tts_values, row->tts_isnull);
  HeapTuple toasted = heap_toast_insert_or_update(heap_, whole, nullptr, options);
  if (MAXALIGN(toasted->t_len) > MaxHeapTupleSize) {
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("row is too big: size %zu, maximum size %zu", MAXALIGN(toasted->t_len),
                   MaxHeapTupleSize));
  }
  HeapTupleHeader tuple = reserve(toasted->t_len);
  memcpy(tuple, toasted->t_data, toasted->t_len);
  freeze(tuple);
  MemoryContextReset(toast_context_);
}

// Zeroed space for one more row, with its line pointer. An empty page takes any row.
HeapTupleHeader PageWriter::reserve(size_t size) {
  const auto last_page = [&] { return reinterpret_cast<PageHeader>(batch_[pages_ - 1].data); };
  const size_t needed = MAXALIGN(size) + sizeof(ItemIdData) + spare_bytes_;
  if (pages_ == 0 || last_page()->pd_lower + needed > last_page()->pd_upper) start_page();

  PageHeader page = last_page();
  char* bytes = reinterpret_cast<char*>(page);
  page->pd_upper -= MAXALIGN(size);
  ItemIdSetNormal(reinterpret_cast<ItemId>(bytes + page->pd_lower), page->pd_upper, size);
  page->pd_lower += sizeof(ItemIdData);
  rows_++;
  return reinterpret_cast<HeapTupleHeader>(bytes + page->pd_upper);
}

void PageWriter::start_page() {
  if (pages_ == batch_pages) write_batch();
  Page page = batch_[pages_++].data;
  PageInit(page, BLCKSZ, 0);
  PageSetAllVisible(page);
}

void PageWriter::freeze(HeapTupleHeader tuple) const {
  tuple->t_infomask = (tuple->t_infomask & ~HEAP_XACT_MASK) | HEAP_XMIN_FROZEN | HEAP_XMAX_INVALID;
  tuple->t_infomask2 &= ~HEAP2_XACT_MASK;
  HeapTupleHeaderSetXmin(tuple, xid_);
  HeapTupleHeaderSetXmax(tuple, InvalidTransactionId);
  HeapTupleHeaderSetCmin(tuple, command_);
}

// The query may read the new heap through buffers, so a page is whole before the file's length
// shows it. That takes turns, with a lock that the server skips for a new relation. Logging does
// not, and so comes afterwards: a checkpoint either syncs a page or is followed by its image.
void PageWriter::write_batch() {
  if (pages_ == 0) return;
  CHECK_FOR_INTERRUPTS();
  std::array<BlockNumber, batch_pages> blocks{};
  std::array<Page, batch_pages> pages{};
  LockRelationForExtension(heap_, ExclusiveLock);
  // Backup tools expect a page to be in the file by the end of the first checkpoint after its LSN.
  with_value(MyProc->delayChkptFlags, MyProc->delayChkptFlags | DELAY_CHKPT_START, [&] {
    const XLogRecPtr lsn = RelationNeedsWAL(heap_) ? GetFlushRecPtr(nullptr) : InvalidXLogRecPtr;
    const BlockNumber first = smgrnblocks(RelationGetSmgr(heap_), MAIN_FORKNUM);
    for (int i = 0; i < pages_; i++) {
      blocks[i] = first + i;
      pages[i] = batch_[i].data;
      set_row_addresses(pages[i], blocks[i]);
      PageSetLSN(pages[i], lsn);
      PageSetChecksumInplace(pages[i], blocks[i]);
      smgrextend(RelationGetSmgr(heap_), MAIN_FORKNUM, blocks[i], pages[i], false);
    }
  });
  UnlockRelationForExtension(heap_, ExclusiveLock);

  if (RelationNeedsWAL(heap_)) bulk::log_pages(heap_, pages_, blocks.data(), pages.data());
  pages_ = 0;
  // Wakes the WAL writer, so that it does the writing before the WAL buffers are full.
  if (RelationNeedsWAL(heap_)) XLogSetAsyncXactLSN(XactLastRecEnd);
}

// visibilitymap_set wants each heap page in a buffer, so this fills whole pages of the map.
void mark_all_frozen(Relation heap) {
  static_assert(VISIBILITYMAP_VALID_BITS == (1 << BITS_PER_HEAPBLOCK) - 1);
  constexpr uint64 per_byte = BITS_PER_BYTE / BITS_PER_HEAPBLOCK;
  constexpr uint64 per_page = (BLCKSZ - MAXALIGN(SizeOfPageHeaderData)) * per_byte;
  const uint64 blocks = RelationGetNumberOfBlocks(heap);
  for (uint64 first = 0; first < blocks; first += per_page) {
    CHECK_FOR_INTERRUPTS();
    const uint64 count = Min(per_page, blocks - first);
    Buffer map = InvalidBuffer;
    visibilitymap_pin(heap, first, &map);
    LockBuffer(map, BUFFER_LOCK_EXCLUSIVE);
    START_CRIT_SECTION();
    char* bits = PageGetContents(BufferGetPage(map));
    memset(bits, 0xFF, count / per_byte);
    if (const uint64 rest = count % per_byte; rest != 0) {
      bits[count / per_byte] = static_cast<char>((1 << (rest * BITS_PER_HEAPBLOCK)) - 1);
    }
    MarkBufferDirty(map);
    if (RelationNeedsWAL(heap)) log_newpage_buffer(map, false);
    END_CRIT_SECTION();
    UnlockReleaseBuffer(map);
  }
}

}  // namespace livemv
