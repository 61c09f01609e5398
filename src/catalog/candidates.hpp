// The candidate set: the live views that may answer queries which do not name them. A live view is
// a candidate if its `rewrite` option is on and it has not been withdrawn.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

struct ViewIndex;

struct Candidate {
  Oid relid;
  uint64 fingerprint;  // of the definition, when the set was made
  bool refused;        // DDL has made the definition unacceptable
};

// Immutable. A reference stays good until the transaction ends.
struct CandidateSet {
  const Candidate* find(Oid view) const;

  Vector<Candidate> members;  // by OID
  Set<Oid> sources;
  // The members to look at again when a relation is invalidated: a view itself, or the readers of
  // a plain view. Sources are left out, or ANALYZE would have every connection analyze their views.
  Map<Oid, Vector<Oid>> watchers;
  Vector<Oid> refused;
  bool provisional = false;  // it could not be read without waiting, and is empty
  MemoryContext context = CurrentMemoryContext;
  mutable ViewIndex* index = nullptr;  // built by rewrite/ on first use
};

// False if no candidate reads the relation. One hash probe, and it analyzes no view.
bool may_have_candidates(Oid relid);

// The current set. It waits for no lock. Not for parallel mode.
const CandidateSet& candidate_set();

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
