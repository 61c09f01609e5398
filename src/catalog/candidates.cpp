// Each connection derives the set from the catalogs, and keeps it until one of these happens:
//   - the table of withdrawn views is invalidated, which is how every change is announced;
//   - a member, or a plain view that it reads, is invalidated and turns out to have changed;
//   - a member that is about to be used is not what the set remembers (confirm_candidate).
#include "catalog/candidates.hpp"

#include "catalog/config_table.hpp"
#include "pg/watch.hpp"

namespace livemv {
namespace {

struct Readers {
  Oid relid;
  bool any;
};

HTAB* readers = nullptr;  // a "no" is forgotten when its relation is invalidated
CandidateSet* current = nullptr;
bool outdated = false;
Oid announcer = InvalidOid;  // the table of withdrawn views, once it has been looked up

// Invalidated keys of current->watchers. A callback cannot read the catalogs to look into them.
std::array<Oid, 64> suspects;
size_t suspect_count = 0;

void suspect(Oid relid) {
  const auto known = std::span(suspects).first(suspect_count);
  if (std::ranges::find(known, relid) != known.end()) return;
  if (suspect_count == suspects.size()) {
    outdated = true;
  } else {
    suspects[suspect_count++] = relid;
  }
}

void on_invalidation(Datum /*argument*/, Oid relid) {
  if (!OidIsValid(relid) || relid == announcer) {
    outdated = true;
    announcer = InvalidOid;
    HASH_SEQ_STATUS scan;
    hash_seq_init(&scan, readers);
    while (void* entry = hash_seq_search(&scan)) hash_search(readers, entry, HASH_REMOVE, nullptr);
    return;
  }
  if (!OidIsValid(announcer)) outdated = true;  // this may be CREATE EXTENSION
  if (current != nullptr && current->watchers.contains(relid)) suspect(relid);
  if (current == nullptr || !current->sources.contains(relid)) {
    hash_search(readers, &relid, HASH_REMOVE, nullptr);
  }
}

void start_listening() {
  if (readers != nullptr) return;
  HASHCTL layout{};
  layout.keysize = sizeof(Oid);
  layout.entrysize = sizeof(Readers);
  readers = hash_create("livemv relations with readers", 64, &layout, HASH_ELEM | HASH_BLOBS);
  CacheRegisterRelcacheCallback(on_invalidation, 0);
}

bool installed() {
  if (!OidIsValid(announcer)) announcer = withdrawn_views.relid();
  return OidIsValid(announcer);
}

const char* key_of(uint64 id) { return psprintf(UINT64_FORMAT, id); }

bool is_withdrawn(uint64 id) {
  const auto rows = withdrawn_views.read({key_of(id)});
  return rows && !rows->empty();
}

bool describes(const Candidate* member, const LiveView* view) {
  return member != nullptr && view != nullptr && view->options.rewrite &&
         member->fingerprint == view->definition->fingerprint &&
         member->refused == view->definition->refusal.has_value();
}

void add_member(CandidateSet& set, const LiveView& view) {
  const InContext in_set(set.context);
  const Definition& definition = *view.definition;
  set.members.push_back({view.relid, definition.fingerprint, definition.refusal.has_value()});
  if (definition.refusal) set.refused.push_back(view.relid);
  set.watchers[view.relid].push_back(view.relid);
  for (const Source& source : definition.sources) set.sources.insert(source.relid);
  for (const Oid relid : definition.relations) {
    if (get_rel_relkind(relid) == RELKIND_VIEW) set.watchers[relid].push_back(view.relid);
  }
}

void fill(CandidateSet& set) {
  if (!installed()) return;
  const auto rows = withdrawn_views.read();
  set.provisional = !rows;
  if (!rows) return;
  Set<std::string_view> withdrawn;
  for (const ConfigTable::Row& row : *rows) withdrawn.insert(row[0]);

  Vector<Oid> views = all_live_views();
  std::ranges::sort(views);
  for (const Oid relid : views) {
    CHECK_FOR_INTERRUPTS();
    const LiveView* view = find_live_view(relid);
    if (view != nullptr && view->options.rewrite && !withdrawn.contains(key_of(view->id))) {
      add_member(set, *view);
    }
  }
}

void rebuild() {
  if (current != nullptr) MemoryContextSetParent(current->context, TopTransactionContext);
  current = nullptr;
  outdated = false;
  suspect_count = 0;

  // It belongs to the transaction until it is whole, so that an error leaks nothing.
  MemoryContext context = create_context(CurTransactionContext, "livemv candidates");
  CandidateSet* set = nullptr;
  {
    const InContext in_set(context);
    set = create<CandidateSet>();
  }
  fill(*set);
  MemoryContextSetParent(context, CacheMemoryContext);
  if (current != nullptr) MemoryContextSetParent(current->context, TopTransactionContext);
  current = set;
}

void recheck(std::span<const Oid> views) {
  const CandidateSet* set = current;
  for (const Oid relid : views) {
    if (!outdated && !describes(set->find(relid), find_live_view(relid))) outdated = true;
  }
}

void announce(const LiveView& view) {
  // Plans that use the view depend on it. Those that could use it depend only on its sources.
  CacheInvalidateRelcacheByRelid(withdrawn_views.relid());
  CacheInvalidateRelcacheByRelid(view.relid);
  for (const Source& source : view.definition->sources) {
    CacheInvalidateRelcacheByRelid(source.relid);
  }
  CommandCounterIncrement();
}

bool clear_withdrawal(uint64 id) {
  if (!is_withdrawn(id)) return false;
  lock_candidates();
  return withdrawn_views.remove({key_of(id)});
}

}  // namespace

const Candidate* CandidateSet::find(Oid view) const {
  const auto found = std::ranges::lower_bound(members, view, {}, &Candidate::relid);
  return found != members.end() && found->relid == view ? &*found : nullptr;
}

bool may_have_candidates(Oid relid) {
  if (relid < FirstNormalObjectId) return false;
  start_listening();
  if (const void* known = hash_search(readers, &relid, HASH_FIND, nullptr)) {
    return static_cast<const Readers*>(known)->any;
  }
  const Stamp before = current_stamp();
  const bool any = installed() && OidIsValid(first_live_view_reading(relid));
  if (any || current_stamp() == before) {
    static_cast<Readers*>(hash_search(readers, &relid, HASH_ENTER, nullptr))->any = any;
  }
  // A restore makes views live without announcing them.
  if (any && current != nullptr && !current->sources.contains(relid)) outdated = true;
  return any;
}

const CandidateSet& candidate_set() {
  start_listening();
  if (current != nullptr && !outdated) {
    while (suspect_count > 0) {
      const Vector<Oid>& views = current->watchers.at(suspects[suspect_count - 1]);
      --suspect_count;
      recheck({views.data(), views.size()});
    }
    recheck({current->refused.data(), current->refused.size()});
  }
  if (current == nullptr || outdated || current->provisional) rebuild();
  return *current;
}

bool confirm_candidate(const CandidateSet& set, const LiveView& view) {
  const Candidate* member = set.find(view.relid);
  if (describes(member, &view)) return true;
  if (member != nullptr) outdated = true;
  return false;
}

void lock_candidates() { withdrawn_views.lock(); }

bool withdraw_candidate(const LiveView& view) {
  if (!view.options.rewrite || is_withdrawn(view.id)) return false;
  withdrawn_views.insert({key_of(view.id)});
  announce(view);  // to the sources too, for a rollback brings the view back
  return true;
}

void readmit_candidate(const LiveView& view) {
  if (clear_withdrawal(view.id)) announce(view);
}

void announce_candidate(const LiveView& view) {
  clear_withdrawal(view.id);
  announce(view);
}

void forget_candidate(uint64 id) { clear_withdrawal(id); }

}  // namespace livemv
