// Each connection derives the set from the catalogs, and keeps it until one of these happens:
//   - the table of withdrawn views is invalidated, which is how every change is announced;
//   - a member, or a plain view that it reads, is invalidated and turns out to have changed;
//   - a member that is about to be used is not what the set remembers (confirm_candidate).
#include "catalog/candidates.hpp"

#include "catalog/config_table.hpp"
#include "pg/watch.hpp"

namespace livemv {
namespace {

// The last answers of may_have_candidates. Relations share the slots.
struct Readers {
  Oid relid;
  bool any;
  Stamp stamp;
};
std::array<Readers, 4093> readers{};

CandidateSet* current = nullptr;
Stamp checked_at = 0;  // when `current` was last known to be right
bool outdated = false;

// The table of withdrawn views. Invalid where the extension is not installed.
Oid announcer() {
  static Oid relid = InvalidOid;
  static Stamp stamp = 0;
  if (stamp == 0 || changed_since(stamp, OidIsValid(relid) ? relid : any_code)) {
    const Stamp before = current_stamp();
    relid = withdrawn_views.relid();
    stamp = before;
  }
  return relid;
}

// CREATE EXTENSION is announced by the functions that it makes.
bool is_announced_since(Stamp stamp) {
  return changed_since(stamp, OidIsValid(announcer()) ? announcer() : any_code);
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
  if (!OidIsValid(announcer())) return;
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
  checked_at = current_stamp();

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

void recheck(const CandidateSet& set, const Vector<Oid>& views) {
  for (const Oid relid : views) {
    if (!outdated && !describes(set.find(relid), find_live_view(relid))) outdated = true;
  }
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

void announce_candidate(const LiveView& view) {
  // Plans that use the view depend on it. Those that could use it depend only on its sources.
  CacheInvalidateRelcacheByRelid(withdrawn_views.relid());
  CacheInvalidateRelcacheByRelid(view.relid);
  for (const Source& source : view.definition->sources) {
    CacheInvalidateRelcacheByRelid(source.relid);
  }
  CommandCounterIncrement();
}

bool may_have_candidates(Oid relid) {
  if (relid < FirstNormalObjectId) return false;
  Readers& known = readers[relid % readers.size()];
  const bool is_source = current != nullptr && current->sources.contains(relid);
  if (known.relid == relid && !is_announced_since(known.stamp) &&
      ((known.any && is_source) || !changed_since(known.stamp, relid))) {
    return known.any;
  }
  const Stamp before = current_stamp();
  const bool any = OidIsValid(announcer()) && OidIsValid(first_live_view_reading(relid));
  known = {relid, any, before};
  // A restore makes views live without announcing them.
  if (any && !is_source) outdated = true;
  return any;
}

const CandidateSet& candidate_set() {
  if (const CandidateSet* set = current; set != nullptr && !outdated) {
    const Stamp now = current_stamp();
    outdated = is_announced_since(checked_at);
    for (auto watched = set->watchers.begin(); now != checked_at && watched != set->watchers.end();
         ++watched) {
      if (changed_since(checked_at, watched->first)) recheck(*set, watched->second);
    }
    recheck(*set, set->refused);
    if (set == current) checked_at = now;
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
  announce_candidate(view);  // to the sources too, for a rollback brings the view back
  return true;
}

void readmit_candidate(const LiveView& view) {
  if (clear_withdrawal(view.id)) announce_candidate(view);
}

void forget_candidate(uint64 id) { clear_withdrawal(id); }

}  // namespace livemv
