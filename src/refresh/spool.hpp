#pragma once

#include "pg/function_ref.hpp"
#include "refresh/image.hpp"

namespace livemv {

// Records in numbered partitions, in one temporary file that is made only if a buffer fills up.
// A partition is a chain of chunks, each of which starts with the place of the one before it, so
// memory does not grow with the file. Records come back in no particular order.
class Spool {
 public:
  // A file that other processes can open.
  struct Name {
    FileSet* set;
    const char* kind;
    uint32 number;
  };

  // How many partitions make `bytes` of records fit the processor's cache one at a time, as far as
  // work_mem allows.
  static int partitions_for(double bytes);

  explicit Spool(int partitions, std::optional<Name> name = std::nullopt);
  // Opens a named spool that some process has sealed.
  static Spool* open(int partitions, const Name& name);

  int partitions() const { return static_cast<int>(partitions_.size()); }
  int partition_of(uint64 hash) const {
    return static_cast<int>((hash >> 32) * partitions_.size() >> 32);
  }
  size_t bytes_in(int partition) const;

  void add(int partition, Bytes record) {
    Partition& target = partitions_[partition];
    if (target.used + max_length_bytes + record.size() > target.capacity) make_room(target, record);
    char* data = store_length(target.buffer + target.used, record.size());
    memcpy(data, record.data(), record.size());
    target.used = data + record.size() - target.buffer;
    // The processor cannot foresee writes that alternate between hundreds of buffers.
    __builtin_prefetch(target.buffer + std::min(target.used + 64, target.capacity), 1);
  }

  // Writes out and frees the buffers. Nothing may be added afterwards.
  void seal();
  void read(int partition, FunctionRef<void(Bytes record)> each) const;
  // A private file goes now, and a named one with its set.
  void close();

 private:
  // The end of a chain, and the size of all of it.
  struct Link {
    off_t offset = 0;
    size_t size = 0;
    size_t total = 0;
  };
  struct Partition {
    char* buffer = nullptr;  // the next chunk
    size_t used = 0;
    size_t capacity = 0;
    Link last;
  };

  void make_room(Partition& partition, Bytes record);
  void flush(Partition& partition);
  static void free_buffer(Partition& partition);
  void append_to_file(char* data, size_t size);
  void read_from_file(char* data, size_t size, off_t offset) const;

  Vector<Partition> partitions_;
  Partition* oversized_ = nullptr;
  std::optional<Name> name_;
  size_t chunk_bytes_;
  MemoryContext context_ = CurrentMemoryContext;
  File file_ = -1;
  off_t end_ = 0;
};

}  // namespace livemv
