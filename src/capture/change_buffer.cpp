#include "capture/change_buffer.hpp"

#include <fcntl.h>

namespace livemv {
namespace {

// Well under a StringInfo's limit, whatever work_mem is.
constexpr size_t largest_chunk = size_t{64} << 20;
// The chunks after the first are small enough to stay in the processor's cache.
constexpr size_t later_chunk = size_t{256} << 10;

File open_for_transaction() {
  PrepareTempTablespaces();
  ResourceOwner owner = std::exchange(CurrentResourceOwner, TopTransactionResourceOwner);
  const File file = OpenTemporaryFile(false);
  CurrentResourceOwner = owner;
  return file;
}

}  // namespace

bool ChangeBuffer::append(Record header, TupleDesc columns, Row row) {
  const size_t room = std::min(work_mem_bytes(), spilled() > 0 ? later_chunk : largest_chunk);
  if (static_cast<size_t>(tail_.len) >= room && !spill()) return false;
  append_record(&tail_, header, columns, row);
  return true;
}

// The server counts what is written through a temporary file's own handle against temp_file_limit,
// and the transaction's own sorts may need all of that. So the records go through a second handle,
// and keep to the limit by themselves.
//
// A full disk must not fail the write. The file calls hold no lock or pin, so their errors can be
// caught without a subtransaction.
bool ChangeBuffer::spill() {
  if (temp_file_limit >= 0 && end() > static_cast<uint64>(temp_file_limit) * 1024) return false;
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  volatile bool written = false;
  PG_TRY();
  {
    if (temporary_ < 0) temporary_ = open_for_transaction();
    if (file_ < 0) file_ = PathNameOpenFile(FilePathName(temporary_), O_RDWR | PG_BINARY);
    written = file_ >= 0 && FileWrite(file_, tail_.data, tail_.len, static_cast<off_t>(spilled()),
                                      WAIT_EVENT_BUFFILE_WRITE) == tail_.len;
  }
  PG_CATCH();
  {
    CurrentResourceOwner = owner;
    if (geterrcode() == ERRCODE_QUERY_CANCELED) PG_RE_THROW();
    MemoryContextSwitchTo(context);
    FlushErrorState();
  }
  PG_END_TRY();
  if (!written) return false;
  chunk_ends_.push_back(end());
  resetStringInfo(&tail_);
  return true;
}

void ChangeBuffer::scan(uint64 from, uint64 to, FunctionRef<void(const Record&)> visit) const {
  while (from < std::min(to, spilled())) {
    const uint64 chunk_end = *std::ranges::upper_bound(chunk_ends_, from);
    const int size = static_cast<int>(std::min(to, chunk_end) - from);
    char* chunk = static_cast<char*>(palloc(size));
    if (FileRead(file_, chunk, size, static_cast<off_t>(from), WAIT_EVENT_BUFFILE_READ) != size) {
      ereport(ERROR, errcode_for_file_access(),
              errmsg("could not read captured changes from a temporary file: %m"));
    }
    for_each_record({chunk, static_cast<size_t>(size)}, visit);
    pfree(chunk);
    from += size;
  }
  if (from < to)
    for_each_record({tail_.data + (from - spilled()), tail_.data + (to - spilled())}, visit);
}

void ChangeBuffer::truncate(uint64 position) {
  if (position >= spilled()) {
    tail_.len = static_cast<int>(position - spilled());
    return;
  }
  // This runs during an abort, so it must not allocate.
  chunk_ends_.erase(std::lower_bound(chunk_ends_.begin(), chunk_ends_.end(), position) + 1,
                    chunk_ends_.end());
  chunk_ends_.back() = position;
  tail_.len = 0;
}

void ChangeBuffer::close() {
  if (file_ >= 0) FileClose(std::exchange(file_, -1));
  if (temporary_ >= 0) FileClose(std::exchange(temporary_, -1));
}

}  // namespace livemv
