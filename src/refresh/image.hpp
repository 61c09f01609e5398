// A row as a string of bytes, so that two rows have the same image exactly when their values are
// the same bit for bit, however each is compressed or toasted. It needs no equality operator.
//
// An image is a bitmap of the nulls and then each other value, unaligned. A value of variable
// length starts with its length: one byte, or 255 and four more.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

using Bytes = std::string_view;

class Images {
 public:
  explicit Images(TupleDesc columns);

  // Each is good until the next call. A stored row's record is its image and then its TID.
  Bytes image_of(TupleTableSlot* row);
  Bytes record_of_stored(TupleTableSlot* row);

  // The values are allocated in the current context.
  void restore(Bytes image, TupleTableSlot* row) const;

 private:
  struct Column {
    int16 length;
    bool by_value;
  };

  char* append_varlena(char* end, Datum value);
  char* make_room(const char* end, size_t bytes);

  Vector<Column> columns_;
  size_t bitmap_bytes_;
  size_t fixed_bytes_;  // the most that a record takes besides the data of its varlenas
  size_t capacity_;
  char* buffer_;
  MemoryContext detoast_context_;
};

inline Bytes image_in(Bytes record) {
  return {record.data(), record.size() - sizeof(ItemPointerData)};
}
inline Bytes tid_in(Bytes record) { return {image_in(record).end(), sizeof(ItemPointerData)}; }

template <class T>
T load(const char* bytes) {
  T value;
  memcpy(&value, bytes, sizeof(T));
  return value;
}

// Returns the end of what it wrote.
template <class T>
char* store(char* bytes, T value) {
  memcpy(bytes, &value, sizeof(T));
  return bytes + sizeof(T);
}

// Different seeds give independent hashes. Each row is hashed twice, and the server's function
// for bytes would take a seventh of a merge's time.
inline uint64 hash_image(Bytes image, uint64 seed) {
  const auto mix = [](uint64 hash, uint64 word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15;
    return hash ^ hash >> 29;
  };
  uint64 hash = mix(seed << 32, image.size());
  if (image.size() < sizeof(uint64)) {
    for (const char byte : image) hash = mix(hash, static_cast<uint8>(byte));
  } else {
    const char* last = image.end() - sizeof(uint64);  // it may overlap the word before
    for (const char* word = image.data(); word < last; word += sizeof(uint64)) {
      hash = mix(hash, load<uint64>(word));
    }
    hash = mix(hash, load<uint64>(last));
  }
  return mix(mix(hash, 0), seed);
}

constexpr size_t max_length_bytes = 1 + sizeof(uint32);

inline char* store_length(char* bytes, size_t length) {
  if (length < UINT8_MAX) return store<uint8>(bytes, length);
  return store<uint32>(store<uint8>(bytes, UINT8_MAX), length);
}

// Reads a length and that many bytes, and moves `position` past them.
inline Bytes load_counted(const char*& position) {
  size_t length = load<uint8>(position++);
  if (length == UINT8_MAX) {
    length = load<uint32>(position);
    position += sizeof(uint32);
  }
  return {std::exchange(position, position + length), length};
}

}  // namespace livemv
