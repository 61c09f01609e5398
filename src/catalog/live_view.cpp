// The cache has a slot per relation, which says whether that relation is a live view and which
// views' entries were built from it. An invalidation therefore costs one probe, plus one for each
// entry that it outdates.
//
// Loading takes no lock, so DDL can commit in the middle of it. A load that overlaps an
// invalidation of what it read is done again.
#include "catalog/live_view.hpp"

#include "catalog/dependents.hpp"
#include "catalog/load_view.hpp"
#include "catalog/options_index.hpp"
#include "pg/code_guard.hpp"
#include "pg/locks.hpp"
#include "pg/nodes.hpp"
#include "pg/scoped.hpp"
#include "pg/watch.hpp"

namespace livemv {
namespace {

struct Slot {
  Oid relid;
  bool known;  // whether `view` is the answer
  bool kept;   // `view` was given to a caller that may hold it until the transaction ends
  const LiveView* view;
  List* watchers;  // the OIDs of views; may include some that no longer watch
};

constexpr int most_loads = 10;

MemoryContext cache_context = nullptr;
HTAB* slots = nullptr;
MemoryContext borrowed_context = nullptr;  // for outdated entries that were only borrowed
bool borrowing = false;
int64 retired_since_sweep = 0;

Slot* find_slot(Oid relid) {
  return static_cast<Slot*>(hash_search(slots, &relid, HASH_FIND, nullptr));
}

Slot& enter_slot(Oid relid) {
  bool found = false;
  auto* slot = static_cast<Slot*>(hash_search(slots, &relid, HASH_ENTER, &found));
  if (!found) *slot = {relid, false, false, nullptr, NIL};
  return *slot;
}

// Whoever holds a pointer to the entry may use it until the transaction ends.
void retire(const Slot& slot) {
  ++retired_since_sweep;
  MemoryContext context = slot.view->context;
  if (!slot.kept && borrowing) {
    MemoryContextSetParent(context, borrowed_context);
  } else if (slot.kept && TopTransactionContext != nullptr) {
    MemoryContextSetParent(context, TopTransactionContext);
  } else {
    MemoryContextDelete(context);
  }
}

// Drops a relation's entry, and every entry that was built from it. That continues downstream,
// because each view's depth comes from the views that it reads.
void forget(Oid relid) {
  const Slot* found = find_slot(relid);
  if (found == nullptr) return;
  const Slot slot = *found;
  hash_search(slots, &relid, HASH_REMOVE, nullptr);
  if (slot.view != nullptr) retire(slot);
  for (const Oid watcher : each<Oid>(slot.watchers)) forget(watcher);
  list_free(slot.watchers);
}

void forget_all() {
  HASH_SEQ_STATUS scan;
  hash_seq_init(&scan, slots);
  while (auto* slot = static_cast<Slot*>(hash_seq_search(&scan))) {
    if (slot->view != nullptr) retire(*slot);
    list_free(slot->watchers);
    hash_search(slots, &slot->relid, HASH_REMOVE, nullptr);
  }
}

void on_change(Oid key) {
  if (key == every_key) {
    forget_all();
  } else {
    forget(key);
  }
}

void start_cache() {
  cache_context = create_context(CacheMemoryContext, "livemv views");
  borrowed_context = create_context(cache_context, "livemv borrowed views");
  HASHCTL control{};
  control.keysize = sizeof(Oid);
  control.entrysize = sizeof(Slot);
  control.hcxt = cache_context;
  slots = hash_create("livemv view slots", 256, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
  listen_for_changes(on_change);
}

void remember(Oid relid, const LiveView* view, const Vector<Oid>& watched_relations) {
  const InContext in_cache(cache_context);
  for (const Oid watched : watched_relations) {
    Slot& slot = enter_slot(watched);
    slot.watchers = list_append_unique_oid(slot.watchers, relid);
  }
  Slot& slot = enter_slot(relid);
  slot.known = true;
  slot.kept = !borrowing;
  slot.view = view;
  if (view != nullptr) MemoryContextSetParent(view->context, cache_context);
}

// Returns none if an invalidation overlapped the load, which should then be repeated. An entry that
// may be wrong is not cached, and lasts for this transaction alone.
std::optional<const LiveView*> load_once(Oid relid, bool last_try) {
  const Stamp start = current_stamp();
  [[maybe_unused]] const bool was_locked = holds_lock(relid, AccessShareLock);
  const LoadedView loaded = load_view(relid);
  Assert(holds_lock(relid, AccessShareLock) == was_locked);
  const auto has_changed = [&](Oid key) { return changed_since(start, key); };
  const bool torn = has_changed(relid) || std::ranges::any_of(loaded.watched, has_changed);
  if (torn && !last_try) return std::nullopt;

  const LiveView* view =
      loaded.view != nullptr ? copy_view(*loaded.view, TopTransactionContext) : nullptr;
  if (!torn && !loaded.failed) remember(relid, view, loaded.watched);
  return view;
}

// The server's caches remember what they did not find, such as a side relation's statistics, even
// once that relation is dropped. They would grow by a few kilobytes with each view that came and
// went. The server never ages such an entry out, and drops one only by the hash of its key, which
// only the code that asked for it knew. So nothing less than a reset frees them.
void sweep_catalog_caches() {
  if (retired_since_sweep < std::max<int64>(256, hash_get_num_entries(slots) * 4)) return;
  retired_since_sweep = 0;
  ResetCatalogCaches();
}

const LiveView* load(Oid relid) {
  check_stack_depth();
  sweep_catalog_caches();
  MemoryContext scratch = create_context(CurrentMemoryContext, "livemv view load");
  std::optional<const LiveView*> view;
  for (int loads = 1; !view; ++loads) {
    const InContext in_scratch(scratch);
    without_others_code([&] { view = load_once(relid, loads == most_loads); });
  }
  MemoryContextDelete(scratch);
  return *view;
}

bool reads(Oid view, Oid relid) {
  const LiveView* live = find_live_view(view);
  return live != nullptr && std::ranges::count(live->definition->relations, relid) > 0;
}

}  // namespace

const LiveView* find_live_view(Oid relid) {
  if (relid < FirstNormalObjectId) return nullptr;
  if (slots == nullptr) start_cache();
  Slot* slot = find_slot(relid);
  if (slot == nullptr || !slot->known) return load(relid);
  slot->kept = slot->kept || !borrowing;
  return slot->view;
}

bool is_loaded(Oid relid) {
  const Slot* slot = slots != nullptr ? find_slot(relid) : nullptr;
  return slot != nullptr && slot->known;
}

bool has_begun_to_lose_partition(const LiveView& view) {
  const LiveView* now = find_live_view(view.relid);
  return now != nullptr && now != &view &&
         std::ranges::any_of(now->definition->sources,
                             [](const Source& source) { return !source.detaching.empty(); });
}

void with_borrowed_views(FunctionRef<void()> work) {
  with_value(borrowing, true, work);
  if (!borrowing && borrowed_context != nullptr) MemoryContextDeleteChildren(borrowed_context);
}

Vector<Oid> all_live_views() {
  Set<std::pair<int, Oid>> ordered;
  for (const Oid relid : enrolled_views()) {
    CHECK_FOR_INTERRUPTS();
    if (const LiveView* view = find_live_view(relid)) ordered.emplace(view->depth, relid);
  }
  Vector<Oid> views;
  for (const auto& [depth, relid] : ordered) views.push_back(relid);
  return views;
}

Vector<Oid> live_views_reading(Oid relid) {
  Vector<Oid> views;
  for (const Oid view : materialized_views_over(relid)) {
    if (reads(view, relid)) views.push_back(view);
  }
  return views;
}

Oid first_live_view_reading(Oid relid) {
  for (const Oid view : materialized_views_over(relid)) {
    if (reads(view, relid)) return view;
  }
  return InvalidOid;
}

}  // namespace livemv
