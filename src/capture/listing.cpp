// Listings are appended to one area, which is emptied when it is full. Each is a Header, and then
// every Listed followed by its columns.
#include "capture/listing.hpp"

#include "pg/shared_struct.hpp"

namespace livemv {
namespace {

struct Header {
  Oid database;
  Oid table;
  uint64 version;
  size_t size;  // of what follows
};

struct Area {
  Area() {
    LWLockInitialize(&lock, LWLockNewTrancheId());
    LWLockRegisterTranche(lock.tranche, "livemv listings");
  }

  LWLock lock;
  size_t used = 0;
  std::array<char, size_t{1} << 20> bytes;
};

// The caller holds the lock.
std::span<const char> search(const Area& area, Oid table, uint64 version) {
  for (size_t at = 0; at < area.used;) {
    Header header;
    memcpy(&header, &area.bytes[at], sizeof(Header));
    at += sizeof(Header);
    if (header.database == MyDatabaseId && header.table == table && header.version == version)
      return {&area.bytes[at], header.size};
    at += header.size;
  }
  return {};
}

}  // namespace

void install_listings() { SharedStruct<Area>::request("livemv listings"); }

void leave_listing(Oid table, uint64 version, std::span<const Listed> listing) {
  Header header{MyDatabaseId, table, version, listing.size_bytes()};
  for (const Listed& listed : listing) header.size += listed.columns.size_bytes();
  Area& area = *SharedStruct<Area>::get();
  if (sizeof(Header) + header.size > area.bytes.size()) return;
  const auto append = [&](const void* bytes, size_t size) {
    std::copy_n(static_cast<const char*>(bytes), size, area.bytes.data() + area.used);
    area.used += size;
  };
  LWLockAcquire(&area.lock, LW_EXCLUSIVE);
  if (search(area, table, version).empty()) {
    if (area.used + sizeof(Header) + header.size > area.bytes.size()) area.used = 0;
    append(&header, sizeof(Header));
    for (const Listed& listed : listing) {
      append(&listed, sizeof(Listed));
      append(listed.columns.data(), listed.columns.size_bytes());
    }
  }
  LWLockRelease(&area.lock);
}

Vector<Listed> find_listing(Oid table, uint64 version) {
  Area& area = *SharedStruct<Area>::get();
  LWLockAcquire(&area.lock, LW_SHARED);
  const std::span<const char> found = search(area, table, version);
  auto* bytes = static_cast<char*>(palloc(found.size()));
  const char* end = std::ranges::copy(found, bytes).out;
  LWLockRelease(&area.lock);

  Vector<Listed> listing;
  while (bytes < end) {
    Listed& listed = listing.emplace_back();
    memcpy(&listed, bytes, sizeof(Listed));
    bytes += sizeof(Listed);
    listed.columns = {reinterpret_cast<const ListedColumn*>(bytes), listed.columns.size()};
    bytes += listed.columns.size_bytes();
  }
  return listing;
}

}  // namespace livemv
