#include "refresh/tally.hpp"

namespace livemv {
namespace {

constexpr size_t initial_slots = 64;
constexpr size_t max_bytes = PG_INT32_MAX;  // keeps every place within 32 bits

}  // namespace

Tally::Tally() : limit_(std::min(get_hash_memory_limit(), max_bytes)), slots_(initial_slots) {}

bool Tally::add(Bytes image, uint64 hash) {
  Slot* slot = &slot_for(image, hash);
  if (slot->place != 0) {
    entry_at(slot->place)->count++;
    return true;
  }
  if (full_) return false;

  const size_t words = words_for(image.size());
  if (used_words_ + words > words_.size() || 2 * entries_ >= slots_.size()) {
    full_ = !make_room(words);
    if (full_) return false;
    slot = &slot_for(image, hash);
  }
  *slot = {static_cast<uint32>(hash), static_cast<uint32>(used_words_)};
  Entry* entry = entry_at(used_words_);
  *entry = {1, image.size()};
  memcpy(entry + 1, image.data(), image.size());
  used_words_ += words;
  entries_++;
  return true;
}

// Slots get at most a quarter of the memory, and entries the rest.
bool Tally::make_room(size_t words) {
  if (2 * entries_ >= slots_.size()) {
    if (2 * slots_.size() * sizeof(Slot) > limit_ / 4) return false;
    double_slots();
  }
  const size_t needed = used_words_ + words;
  if (needed <= words_.size()) return true;
  const size_t most = limit_ / 4 * 3 / sizeof(uint64);
  if (needed > most && entries_ > 0) return false;

  Vector<uint64> larger(std::max(needed, std::min(4 * needed, most)),
                        boost::container::default_init, words_.get_allocator());
  if (entries_ > 0) std::copy_n(words_.data(), used_words_, larger.data());
  words_.swap(larger);
  return true;
}

void Tally::double_slots() {
  Vector<Slot> larger(2 * slots_.size(), slots_.get_allocator());
  const size_t mask = larger.size() - 1;
  for (const Slot& slot : slots_) {
    if (slot.place == 0) continue;
    size_t i = slot.hash & mask;
    while (larger[i].place != 0) i = (i + 1) & mask;
    larger[i] = slot;
  }
  slots_.swap(larger);
}

void Tally::drain(FunctionRef<void(Bytes image)> each) {
  for (size_t place = 1; place < used_words_; place += words_for(entry_at(place)->size)) {
    const Entry* entry = entry_at(place);
    for (uint64 i = 0; i < entry->count; i++) {
      CHECK_FOR_INTERRUPTS();
      each(image_of(entry));
    }
  }
  if (entries_ > 0) memset(slots_.data(), 0, slots_.size() * sizeof(Slot));
  used_words_ = 1;
  entries_ = 0;
  full_ = false;
}

}  // namespace livemv
