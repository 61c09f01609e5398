// Each connection derives the set from the catalogs, and keeps it until one of these happens:
//   - the table of withdrawn views is invalidated, which is how every change is announced;
//   - a member, or a plain view that it reads, is invalidated and turns out to have changed;
//   - a member that is about to be used is not what the set remembers (confirm_candidate).
// When a table is invalidated, the set keeps its members, but is no longer complete for that table.
#include "catalog/candidates.hpp"

#include "catalog/config_table.hpp"
#include "catalog/dependents.hpp"
#include "pg/catalogs.hpp"
#include "pg/errors.hpp"

namespace livemv {
namespace {

// The last answers of count_views_naming. Relations share the slots.
struct Readers {
  Oid relid;
  int count;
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

// None if the table of withdrawn views is locked, or is not installed.
std::optional<Set<std::string_view>> withdrawn_keys() {
  const auto rows = withdrawn_views.read();
  if (!rows) return std::nullopt;
  Set<std::string_view> keys;
  for (const ConfigTable::Row& row : *rows) keys.insert(row[0]);
  return keys;
}

bool is_candidate(const LiveView* view, const Set<std::string_view>& withdrawn) {
  return view != nullptr && view->options.rewrite && !withdrawn.contains(key_of(view->id));
}

void add_member(CandidateSet& set, const LiveView& view) {
  const Definition& definition = *view.definition;
  Vector<Oid> watched{view.relid};
  for (const Oid relid : definition.relations) {
    if (get_rel_relkind(relid) == RELKIND_VIEW) watched.push_back(relid);
  }
  const InContext in_set(set.context);
  for (const Oid relid : watched) set.watchers[relid].push_back(view.relid);
  if (definition.refusal) set.refused.push_back(view.relid);
  for (const Source& source : definition.sources) set.sources.insert(source.relid);
  set.members[view.relid] = {definition.fingerprint, definition.refusal.has_value()};
  set.arrivals.push_back(view.relid);
}

void add_readers(CandidateSet& set, Oid table, const Set<std::string_view>& withdrawn) {
  check_stack_depth();
  const Stamp before = current_stamp();
  for (const Oid relid : materialized_views_over(table)) {
    CHECK_FOR_INTERRUPTS();
    if (set.find(relid) != nullptr) continue;
    const LiveView* view = find_live_view(relid);
    if (!is_candidate(view, withdrawn)) continue;
    add_member(set, *view);
    add_readers(set, relid, withdrawn);
  }
  set.completed_at[table] = before;
}

void start_again() {
  if (current != nullptr) MemoryContextSetParent(current->context, TopTransactionContext);
  current = nullptr;
  outdated = false;
  checked_at = current_stamp();
  const InContext in_set(create_context(CacheMemoryContext, "livemv candidates"));
  current = create<CandidateSet>();
}

void recheck(const CandidateSet& set, const Vector<Oid>& views) {
  for (const Oid relid : views) {
    if (outdated) return;
    const LiveView* view = find_live_view(relid);
    if (!describes(set.find(relid), view)) outdated = true;
  }
}

bool clear_withdrawal(uint64 id) {
  if (!is_withdrawn(id)) return false;
  lock_candidates();
  return withdrawn_views.remove({key_of(id)});
}

}  // namespace

const Candidate* CandidateSet::find(Oid view) const {
  const auto found = members.find(view);
  return found != members.end() ? &found->second : nullptr;
}

bool CandidateSet::is_complete_for(Oid table) const {
  const auto found = completed_at.find(table);
  return found != completed_at.end() && !changed_since(found->second, table);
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

int count_views_naming(Oid relid) {
  Readers& known = readers[relid % readers.size()];
  if (known.relid == relid && !is_announced_since(known.stamp) &&
      !changed_since(known.stamp, relid))
    return known.count;
  const Stamp before = current_stamp();
  Set<Oid> rules;
  if (OidIsValid(announcer())) {
    scan_rows<FormData_pg_depend>(
        DependRelationId, DependReferenceIndexId,
        {{Anum_pg_depend_refclassid, RelationRelationId}, {Anum_pg_depend_refobjid, relid}},
        [&](const FormData_pg_depend& row) {
          if (row.classid == RewriteRelationId) rules.insert(row.objid);
        });
  }
  known = {relid, static_cast<int>(rules.size()), before};
  return known.count;
}

bool may_have_candidates(Oid relid) {
  if (relid < FirstNormalObjectId || count_views_naming(relid) == 0) return false;
  const CandidateSet& set = candidate_set();
  return set.sources.contains(relid) || !set.is_complete_for(relid);
}

CandidateSet& candidate_set() {
  if (const CandidateSet* set = current; set != nullptr && !outdated) {
    const Stamp now = current_stamp();
    outdated = is_announced_since(checked_at);
    Vector<Oid> doubtful = set->refused;
    for (auto watched = set->watchers.begin(); now != checked_at && watched != set->watchers.end();
         ++watched) {
      if (changed_since(checked_at, watched->first))
        doubtful.insert(doubtful.end(), watched->second.begin(), watched->second.end());
    }
    recheck(*set, doubtful);
    if (set == current) checked_at = now;
  }
  if (current == nullptr || outdated) start_again();
  return *current;
}

void complete_for(CandidateSet& set, Oid table) {
  const auto withdrawn = withdrawn_keys();
  if (!withdrawn) return;
  // An error halfway could leave a member whose own readers are never added.
  bool is_whole = false;
  with_cleanup(
      [&] {
        add_readers(set, table, *withdrawn);
        is_whole = true;
      },
      [&] { outdated = outdated || !is_whole; });
}

Vector<Oid> all_candidates() {
  Vector<Oid> views;
  const auto withdrawn = withdrawn_keys();
  for (const Oid relid : withdrawn ? all_live_views() : Vector<Oid>()) {
    if (is_candidate(find_live_view(relid), *withdrawn)) views.push_back(relid);
  }
  std::ranges::sort(views);
  return views;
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
