// What a materialized view's definition reads, and whether it can be kept live.
#pragma once

#include "pg/memory.hpp"
#include "pg/names.hpp"

namespace livemv {

// A table, materialized view or plain view in a union, or in a union inside that one.
struct Member {
  uint64 key;  // differs between members, and stays while this one does
  Oid relid;
  Query* rows;         // in the union's columns, each a Var or a label
  bool is_pooled;      // or else it has a branch
  Vector<Oid> tables;  // as a Source's, if it is pooled
};

// A relation that the definition names, once its plain views are expanded.
struct Source {
  Oid relid;
  bool inherit;  // false under ONLY
  char relkind;
  Vector<AttrNumber> columns;  // the user columns that are read, ascending
  bool opaque;                 // a system column or the whole row is read too
  // Where its rows are stored: itself, then its partitions or children at every level. Those that
  // are partitioned are listed too. One whose detach is pending is not.
  Vector<Oid> tables;
  Vector<Member> members;  // of a pool, which has no `tables` of its own
  Vector<Oid> detaching;   // as in Family

  bool has_table(Oid table) const {
    return std::ranges::count(tables, table) + std::ranges::count(detaching, table) > 0;
  }
  bool is_pool() const { return relkind == RELKIND_VIEW; }
};

// The definition with each union's tables as one source. See pool.hpp.
struct Pooled {
  Query* query;
  Vector<Source> sources;
};

struct Refusal {
  const char* cause;  // a DETAIL
  const char* hint;
};

struct Definition {
  Query* stated;  // as stored in the view's rule, fit for the rewriter
  Query* query;   // plain views and `inlined` functions expanded, then flattened
  Vector<Source> sources;
  Vector<Oid> relations;         // every relation that this analysis read, plain views too
  Vector<const char*> settings;  // the names of those that the result depends on
  bool names_settings;           // it shows how one of them is spelled
  std::optional<Refusal> refusal;
  const char* unstable;  // why the result can change with no write: the clock, a STABLE function
  const char* remedy;    // for that, as in Effects
  bool is_volatile;      // it is unstable, and only `stated` may be run, once for each refresh
  // It compares its rows with the transaction's clock, and nothing else makes it unstable. The
  // clock then counts as one more source, and `unstable` is null.
  bool follows_clock;
  Set<Oid> unseen;         // the tables whose writes no trigger sees, such as foreign ones
  bool has_foreign_table;  // or any other that is unseen
  bool calls_user_code;    // any function, operator, cast or type that is not built in
  // Differs after any DDL that may change the result without a write. A rename, an added column
  // that is not read, an index, VACUUM FULL and ANALYZE leave it alone.
  uint64 fingerprint;

  // Which right the owner, or a plain view's owner, lacks on what it reads; or null. This and the
  // refusal for a row-level policy also depend on roles and their memberships.
  const char* denied;
  // The functions, aggregates and types that are not built in and that the fingerprint covers.
  // String bodies are followed by name, so a new function may join them.
  Vector<Oid> functions;
  Vector<Oid> types;
  Set<Oid> inlined;  // the functions whose bodies `query` has in their place, as they read sources

  std::optional<Pooled> pooled;  // if it reads a union, and its changes can be captured
  bool keeps_frozen_rows;        // it is a table's, of whose rows only some follow it

  // Only the first refusal is kept.
  void refuse(const char* cause, const char* hint) {
    refusal = refusal.value_or(Refusal{cause, hint});
  }

  // What to call its unseen tables in a message.
  const char* kind_of_unseen() const {
    const auto is_foreign = [](Oid relid) {
      return get_rel_relkind(relid) == RELKIND_FOREIGN_TABLE;
    };
    return std::ranges::any_of(unseen, is_foreign) ? "a foreign table" : "an extension's table";
  }

  // What capture and maintenance work from. Changes are numbered by these sources.
  const Vector<Source>& inputs() const { return pooled ? pooled->sources : sources; }
  const Query* input_query() const { return pooled ? pooled->query : query; }
};

// A definition past either limit is refused. Plain views count as often as they are expanded.
inline constexpr int max_nesting = 64;
inline constexpr int max_relation_references = 4096;

// What a partition or a child of one of the `sources` adds to the fingerprint.
uint64 term_of_table(int source, Oid table);

// What becomes of the calls of functions that read tables. See inline_calls.hpp.
enum class Calls { inlined, kept };

// Reads the catalog caches alone: it takes no lock on the view or its sources, and waits for none.
// The scope is the one that the definition's functions will be called in.
Definition* analyze_definition(Oid view, Query* stated, NameScope scope, Calls calls = Calls::kept);

}  // namespace livemv
