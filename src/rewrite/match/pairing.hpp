// A view's tables paired with those of one block of a query, and the steps that work on such a
// pairing. match.cpp carries an example through them.
#pragma once

#include "analysis/form/block.hpp"
#include "rewrite/match/filter_tree.hpp"

namespace livemv::match {

enum class MatchStep { shape, tables, joins, conditions, grouping, outputs };

// Whether a reason for not using a view speaks of a row-level policy.
enum class Cause { policy, other };

// Why a view was not used: the reason from the attempt that got furthest.
struct Diagnosis {
  bool wanted = false;
  MatchStep step = MatchStep::shape;
  const char* reason = nullptr;
  Cause cause = Cause::other;
  bool may_lack_rows = false;  // an attempt failed in a way that a split match might not

  // Records a reason if this attempt got furthest, and returns false. `format` has a %s if there is
  // a subject, which is an expression or a range table entry.
  bool reject(MatchStep at, const char* format, const void* subject = nullptr,
              const Scope* scope = nullptr, Cause why = Cause::other);
};

// One block to be answered from one view.
struct Problem {
  const Block* query;
  bool duplicates_matter;  // to whatever reads the block
  const IndexedView* indexed;
  const Block* view;
  Diagnosis* diagnosis;
  const Sieve* sieve = nullptr;  // null if every pairing is to be tried
};

struct Pairing {
  const Block* query;
  bool duplicates_matter;
  const IndexedView* indexed;
  Diagnosis* diagnosis;
  Block* view;     // with the query's numbers for its tables, and higher ones for the others
  Scope scope;     // for both
  Relids covered;  // the query's tables that the view stands for
  int view_entry;  // the number that the stored rows will have

  bool repeats_rows = false;  // drop_unpaired_tables took out a join that may repeat them

  // Set by align_joins.
  JoinGroup* from = nullptr;           // the query's, with the view in place of the covered tables
  JoinGroup* covered_joins = nullptr;  // what was taken out of it, with no conditions of its own
  Relids present = nullptr;            // the tables that are inner-joined where the view now is
  Relids always_present = nullptr;     // the tables that no stored row null-extends
  List* context = NIL;                 // conditions that discard the view's rows further up
  Vector<Presence> presences = {};

  // Set by gather_policies.
  bool is_under_policy = false;  // a row-level policy applies to one of the covered tables
  List* policies = NIL;          // those of the inner-joined ones, in the order of their evaluation

  bool reject(MatchStep step, const char* format, const void* subject = nullptr,
              Cause cause = Cause::other) const {
    return diagnosis->reject(step, format, subject, &scope, cause);
  }
};

// Calls `visit` for the ways to pair the tables, those that pair the most first, until it returns
// true or a bound is reached.
void for_each_pairing(const Problem& problem, FunctionRef<bool(Pairing&)> visit);

// Whether the block's result stays the same when its input rows are repeated.
bool ignores_repeated_rows(const Block& block, bool duplicates_matter);

// Whether the query does not group, and each of the view's groups is one of its rows.
bool has_group_per_row(Pairing& pairing);

// Removes the view's unpaired tables from its joins, if they neither add nor remove rows.
bool drop_unpaired_tables(Pairing& pairing);

// Checks that the view joins the covered tables as the query does, and puts it in their place.
bool align_joins(Pairing& pairing);

// Finds the covered tables' row-level policies. False if a filter on the view cannot apply one.
bool gather_policies(Pairing& pairing);

// The conditions that read no other tables than these.
List* conditions_within(const List* conditions, Relids tables);

// The block, rewritten to read the view; or null. If `split`, the sources supply the rows that the
// view lacks, and there must be some.
Query* write_substitute(Pairing& pairing, bool split);

}  // namespace livemv::match
