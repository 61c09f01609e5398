// The candidate set: the live views that may answer queries which do not name them. A live view is
// a candidate if its `rewrite` option is on and it has not been withdrawn.
//
// A connection learns of them table by table, since learning of a view means analyzing it.
#pragma once

#include "catalog/live_view.hpp"
#include "pg/watch.hpp"

namespace livemv {

struct ViewIndex;

struct Candidate {
  uint64 fingerprint;  // of the definition, when it joined the set
  bool refused;        // DDL has made the definition unacceptable
};

// The candidates that this connection knows of. It only grows, and is replaced when a member
// changes. A reference stays good until the transaction ends.
struct CandidateSet {
  const Candidate* find(Oid view) const;
  // Whether it has all the candidates that read the table.
  bool is_complete_for(Oid table) const;

  Map<Oid, Candidate> members;
  Vector<Oid> arrivals;  // the members, in the order in which they joined
  Set<Oid> sources;
  Map<Oid, Stamp> completed_at;  // by table
  // The members to look at again when a relation is invalidated: a view itself, or the readers of
  // a plain view. Sources are left out, or ANALYZE would have every connection analyze their views.
  Map<Oid, Vector<Oid>> watchers;
  Vector<Oid> refused;
  MemoryContext context = CurrentMemoryContext;
  ViewIndex* index = nullptr;  // built by rewrite/
  size_t indexed = 0;          // how many of the arrivals that has seen
};

// False if no candidate reads the relation. It analyzes no view that is not in the set.
bool may_have_candidates(Oid relid);

// How many views of any kind name the relation, which says what complete_for would cost.
int count_views_naming(Oid relid);

// The current set. It waits for no lock. Not for parallel mode.
CandidateSet& candidate_set();

// Adds the candidates that read the table, and those that read them. It adds none if it would have
// to wait for a lock.
void complete_for(CandidateSet& set, Oid table);

// Every candidate of this database, by OID.
Vector<Oid> all_candidates();

// Whether the set describes this view as it is now. If not, the next candidate_set() is a new one.
bool confirm_candidate(const CandidateSet& set, const LiveView& view);

// Changes to the set are transactional, and invalidate nothing unless they change something.
// Whoever decides on a change first takes this lock, which is held until the transaction ends.
void lock_candidates();
// Returns whether the view was a candidate.
bool withdraw_candidate(const LiveView& view);
void readmit_candidate(const LiveView& view);

// Tells every connection of a view that has just become live, or has new options.
void announce_candidate(const LiveView& view);
// For a view that is no longer live.
void forget_candidate(uint64 id);

}  // namespace livemv
