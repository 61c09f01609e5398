#pragma once

#include "pg/function_ref.hpp"
#include "refresh/image.hpp"

namespace livemv {

// A count for each distinct image, within the memory that a hash table may use.
class Tally {
 public:
  Tally();

  // Null if the image is not here. The pointer is good until the next add().
  uint64* find(Bytes image, uint64 hash) {
    const Slot& slot = slot_for(image, hash);
    return slot.place != 0 ? &entry_at(slot.place)->count : nullptr;
  }

  // Counts one more. False if the image is new and memory is full, as every new one is from then
  // on. The first image always fits.
  bool add(Bytes image, uint64 hash);

  // Reports each image as often as it is counted, and forgets them all.
  void drain(FunctionRef<void(Bytes image)> each);

 private:
  // Entries lie end to end in one array of words, each followed by its image.
  struct Entry {
    uint64 count;
    uint64 size;
  };
  struct Slot {
    uint32 hash;
    uint32 place;  // of its entry, in words; 0 if the slot is free
  };

  static size_t words_for(size_t image_bytes) { return (sizeof(Entry) + image_bytes + 7) / 8; }
  static Bytes image_of(const Entry* entry) {
    return {reinterpret_cast<const char*>(entry + 1), entry->size};
  }
  Entry* entry_at(size_t place) { return reinterpret_cast<Entry*>(words_.data() + place); }

  Slot& slot_for(Bytes image, uint64 hash) {
    const size_t mask = slots_.size() - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
      Slot& slot = slots_[i];
      if (slot.place == 0) return slot;
      if (slot.hash == static_cast<uint32>(hash) && image_of(entry_at(slot.place)) == image)
        return slot;
    }
  }
  bool make_room(size_t words);
  void double_slots();

  size_t limit_;
  Vector<Slot> slots_;  // a power of two, at most half in use
  Vector<uint64> words_;
  size_t used_words_ = 1;
  size_t entries_ = 0;
  bool full_ = false;
};

}  // namespace livemv
