#include "refresh/spool.hpp"

namespace livemv {
namespace {

constexpr size_t min_chunk_bytes = 4096;
constexpr size_t max_chunk_bytes = 65536;
constexpr double partition_bytes = 256 * 1024;

const char* file_name(const Spool::Name& name) { return psprintf("%s%u", name.kind, name.number); }

void read_records(const char* position, const char* end, FunctionRef<void(Bytes)> each) {
  CHECK_FOR_INTERRUPTS();
  while (position < end) each(load_counted(position));
}

}  // namespace

int Spool::partitions_for(double bytes) {
  const double size = std::min(partition_bytes, static_cast<double>(work_mem_bytes()) / 4);
  const size_t most = std::min<size_t>(work_mem_bytes() / min_chunk_bytes, 1024);
  return static_cast<int>(std::clamp(bytes / size, 8.0, static_cast<double>(most)));
}

Spool::Spool(int partitions, std::optional<Name> name)
    : partitions_(partitions),
      name_(name),
      chunk_bytes_(std::clamp(std::bit_floor(work_mem_bytes() / partitions), min_chunk_bytes,
                              max_chunk_bytes)) {}

// A named file ends with the last link of each partition.
Spool* Spool::open(int partitions, const Name& name) {
  auto* spool = create<Spool>(partitions);
  spool->file_ = FileSetOpen(name.set, file_name(name), O_RDONLY);
  if (spool->file_ < 0) {
    ereport(ERROR, errcode_for_file_access(),
            errmsg("could not open temporary file \"%s\": %m", file_name(name)));
  }
  Vector<Link> links(partitions);
  const size_t size = links.size() * sizeof(Link);
  spool->read_from_file(reinterpret_cast<char*>(links.data()), size,
                        FileSize(spool->file_) - static_cast<off_t>(size));
  for (int i = 0; i < partitions; i++) spool->partitions_[i].last = links[i];
  return spool;
}

size_t Spool::bytes_in(int partition) const {
  return partitions_[partition].last.total + partitions_[partition].used;
}

void Spool::seal() {
  Vector<Link> links;
  for (Partition& partition : partitions_) {
    flush(partition);
    free_buffer(partition);
    links.push_back(partition.last);
  }
  if (name_) append_to_file(reinterpret_cast<char*>(links.data()), links.size() * sizeof(Link));
}

void Spool::read(int partition, FunctionRef<void(Bytes record)> each) const {
  const Partition& source = partitions_[partition];
  if (source.used > 0)
    read_records(source.buffer + sizeof(Link), source.buffer + source.used, each);

  Vector<char> chunk;
  for (Link link = source.last; link.size > 0; link = load<Link>(chunk.data())) {
    chunk.resize(link.size, boost::container::default_init);
    read_from_file(chunk.data(), link.size, link.offset);
    read_records(chunk.data() + sizeof(Link), chunk.data() + link.size, each);
  }
}

void Spool::close() {
  for (Partition& partition : partitions_) free_buffer(partition);
  if (file_ >= 0) FileClose(file_);
  file_ = -1;
}

// A record that is larger than a chunk gets a larger chunk. That one is written before any other
// grows, or wide rows would each hold on to a buffer of their size.
void Spool::make_room(Partition& partition, Bytes record) {
  if (oversized_ != nullptr) {
    flush(*oversized_);
    free_buffer(*std::exchange(oversized_, nullptr));
  }
  flush(partition);
  const size_t needed = sizeof(Link) + max_length_bytes + record.size();
  if (needed > partition.capacity) {
    free_buffer(partition);
    partition.capacity = std::max(needed, chunk_bytes_);
    partition.buffer = static_cast<char*>(MemoryContextAllocHuge(context_, partition.capacity));
    if (needed > chunk_bytes_) oversized_ = &partition;
  }
  partition.used = sizeof(Link);
}

void Spool::flush(Partition& partition) {
  if (partition.used == 0) return;
  store(partition.buffer, partition.last);
  partition.last = {end_, partition.used, partition.last.total + partition.used};
  append_to_file(partition.buffer, partition.used);
  partition.used = 0;
}

void Spool::free_buffer(Partition& partition) {
  if (partition.buffer != nullptr) pfree(partition.buffer);
  partition = {.last = partition.last};
}

void Spool::append_to_file(char* data, size_t size) {
  if (file_ < 0) {
    PrepareTempTablespaces();
    file_ = name_ ? FileSetCreate(name_->set, file_name(*name_)) : OpenTemporaryFile(false);
  }
  while (size > 0) {
    const auto written =
        FileWrite(file_, data, static_cast<int>(size), end_, WAIT_EVENT_BUFFILE_WRITE);
    if (written <= 0) {
      ereport(ERROR, errcode_for_file_access(),
              errmsg("could not write to file \"%s\": %m", FilePathName(file_)));
    }
    data += written;
    size -= written;
    end_ += written;
  }
}

void Spool::read_from_file(char* data, size_t size, off_t offset) const {
  while (size > 0) {
    errno = EIO;  // if the file ends early
    const auto read =
        FileRead(file_, data, static_cast<int>(size), offset, WAIT_EVENT_BUFFILE_READ);
    if (read <= 0) {
      ereport(ERROR, errcode_for_file_access(),
              errmsg("could not read file \"%s\": %m", FilePathName(file_)));
    }
    data += read;
    size -= read;
    offset += read;
  }
}

}  // namespace livemv
