// One attempt to write a block over a view's stored rows, once their joins agree.
#pragma once

#include "analysis/time/buckets.hpp"
#include "rewrite/match/pairing.hpp"

namespace livemv::match {

// What a stored column says of the source rows that its row stands for.
enum class Kind {
  exact,     // the value in each of them
  spelling,  // a value that is equal to the one in each of them: 1.5, where some have 1.50
  summary,   // something of them all together, such as a sum
  late,      // the result of a window or set-returning function
};

struct Column {
  Var* stored;
  Node* definition;
  Kind kind;
};

// A way to read the view. One with grouping sets has several.
struct Layout {
  Vector<Column> columns;
  List* keys = NIL;                   // those that its rows are grouped by
  List* filter = NIL;                 // picks its rows from the view's
  bool keeps_sets = false;            // its rows are those of the query's grouping sets
  const Presence* counted = nullptr;  // its columns sum up only the rows that have this part
};

// Whether it has no grouping sets, and does nothing after it has grouped.
bool is_plain_selection(const Block& view);
// The column's expression as the view defines it, which also holds in the rows that lack the part.
Node* definition_before(const Presence& presence, const Column& column);

// Returns the ways to read the view, those with the fewest keys first.
Vector<Layout> layouts_of(Pairing& pairing);

// What the reader of a value cares about.
enum class Use {
  exact,
  key,      // the reader groups by it, so any spelling that one of the rows has will do
  compare,  // the reader only compares it, so any equal value will do
};

struct Draft;

// Writes the query's expressions over the stored columns, for rows of which `facts` hold.
class Translator {
 public:
  enum class Mode {
    plain,
    no_constants,  // for the keys of grouping sets, which must stay apart
    verbatim,      // for rows of grouping sets, which may null the key a + b and not b + a
    nullable,      // above an outer join that may null-extend the view
  };

  Translator(Draft& draft, Facts facts, Mode mode = Mode::plain);

  // The value for each source row. Null if the stored columns do not give it.
  Node* translate(const void* expr, Use use = Use::exact) const;
  // A column of this kind that holds the expression, or null.
  Node* stored(const void* expr, Kind kind) const;
  // For a bound on a time that cuts a stored bucket, tighter ones that do not; or NIL.
  List* whole_buckets(const Node* bound) const;

  const Facts& facts() const { return facts_; }

 private:
  bool is_usable(const Column& column) const;
  Node* look_up(Node* expr, Use use) const;
  Node* widened(const Node* expr) const;
  Node* by_equivalent(Node* expr, Use use) const;
  Node* by_operands(Node* expr) const;
  Node* by_buckets(FunctionRef<Node*(const Bucket&, SameValue)> derive) const;

  Draft* draft_;
  Facts facts_;
  Mode mode_;
  mutable Vector<Node*> canonical_;  // of each column's definition, once asked for
};

// A copy of a node with its operands replaced, or null if `replace` gives null for one. Inside a
// subquery it is asked for the references to this level.
Node* replace_operands(const void* node, FunctionRef<Node*(Node*)> replace);

// A condition on the stored rows. One that may raise an error must see only the rows that pass
// those of earlier steps, and the simpler ones of its own.
struct Filter {
  enum class Step { rows_of_layout, policy, where, having };

  Node* condition;
  Step step;
  int tables;  // how many the query's own condition read
};

// The filters as conditions of a scan, with each risky one behind those that must come first:
//     k <> 3 AND CASE WHEN k <> 3 THEN 10 / total > 1 ELSE false END
List* in_safe_order(Vector<Filter> filters, int view_entry);

struct Draft {
  Pairing& pairing;
  const Layout& layout;
  bool split;
  JoinGroup* from;
  JoinGroup* host;  // the group in it that has the view
  List* rtable;

  Relids rejoined = nullptr;  // covered tables that are joined again, for their other columns
  List* join_backs = NIL;     // the conditions of those that are inner-joined
  Vector<int> missed = {};    // tables whose columns were looked for in vain, the latest last
  const Node* last_missed = nullptr;

  // Set by match_conditions.
  Vector<Filter> filters = {};
  Vector<Filter> view_arm_filters = {};  // if split, these apply to the view's rows alone
  List* covered_conditions = NIL;        // the query's conditions on covered tables
  List* boundary = NIL;                  // if split, the view is read for the rows that pass these
  List* edges = NIL;                     // those of them that leave out buckets which a bound cuts
  const Translator* inside = nullptr;    // for rows that the view really has
  const Translator* above = nullptr;     // for the block's joined rows

  // A view with no GROUP BY has one row even if its sources have none. This is set once a filter
  // drops that row.
  bool has_no_empty_group = false;

  bool is_nullable() const { return host != from; }
  // The tables that are joined to the view, other than those that are joined again.
  Relids extra_tables() const {
    return bms_del_member(bms_difference(from->all_tables(), rejoined), pairing.view_entry);
  }
  // Records a reason, and returns false. The %s in `format` is the column that was missed, or else
  // `expr`.
  bool reject_missing(MatchStep step, const char* format, const void* expr,
                      Cause cause = Cause::other) const {
    return pairing.reject(step, format, last_missed != nullptr ? last_missed : expr, cause);
  }
};

// Joins a covered table again, by a unique key that the view gives.
bool join_back(Draft& draft, int table);

// Adds a filter for each row-level policy that `known` does not imply, and adds them all to
// `known`.
bool apply_policies(Draft& draft, List*& known, Vector<Filter>& filters);
// Whether the filter must come before any of the reader's expressions that might leak.
bool is_security_qual(const Draft& draft, const Filter& filter);

// The stored rows that pass some filters.
struct Scan {
  RangeTblEntry* entry;  // with those that are security quals
  List* conditions;      // the others
};
std::optional<Scan> scan_of_view(const Draft& draft, const Vector<Filter>& filters);

// Checks that the view has the rows, and rewrites every condition of FROM and WHERE.
bool match_conditions(Draft& draft);

// Whether rows that agree on `keys` come from one stored row and one row of each other table.
bool has_one_row_per_group(Draft& draft, const List* keys);

struct Grouping {
  bool regroups;  // otherwise each group of the query is one joined row
  bool one_row;   // at most one joined row has each key
};

// The call's result for a group of the query. `over` rewrites an expression over other aggregates.
Node* rewrite_aggregate(Draft& draft, Grouping grouping, const Aggref* call,
                        FunctionRef<Node*(Node*)> over);

// The stored number of source rows, or null.
Node* stored_count(const Draft& draft);

// The block's outputs, grouping, windows, DISTINCT, order and limit; all but FROM and WHERE.
Query* match_outputs(Draft& draft, Grouping grouping);

// Whether the view has a set-returning function, DISTINCT or LIMIT, which change its rows after
// grouping.
bool cuts_rows(const Query* view);
// Gives the view's window calls the numbers that the query has for the same windows, or 0.
void pair_windows(Pairing& pairing);
// Whether the filters keep or drop whole partitions by these keys.
bool filters_keep_whole(const Draft& draft, const List* keys);
// For a view that cuts rows: checks that the query cuts the same, and takes that out of `result`.
bool drop_same_cuts(Draft& draft, Query* result);

// The view's rows and the missing ones, as a subquery with the view's columns; or null.
RangeTblEntry* union_with_sources(Draft& draft, const Query* result, Grouping grouping);

}  // namespace livemv::match
