// This connection's picture of the live views, rebuilt from the catalogs when they change.
// No call here takes or waits for a lock on a view or a source.
#pragma once

#include "analysis/definition/definition.hpp"
#include "catalog/abilities.hpp"
#include "catalog/options.hpp"
#include "pg/function_ref.hpp"

namespace livemv {

// An entry never changes. A pointer to one stays valid until the transaction ends, even once the
// entry is outdated.
struct LiveView {
  Oid relid;
  // The relation whose rule holds the definition. That is the view itself, unless it is a
  // maintained table.
  Oid holder;
  Oid owner;
  const char* name;  // qualified and quoted, for messages
  uint64 id;         // random; names its side relations, and survives a dump
  Options options;
  std::optional<Freezing> freezing;
  // The pinned settings that the definition depends on.
  Vector<PinnedSetting> pinned;
  // If a source is unlogged, its fingerprint also changes whenever the server starts.
  const Definition* definition;
  Vector<Oid> upstream;  // the live views among its sources
  int depth;             // greater than that of every view upstream
  // A maintained table counts as populated, except between a restore and its first refresh.
  bool populated;
  // It is a table with triggers, or with constraints that its query could break, and so is always
  // immediate.
  bool has_constraints;
  bool is_copy;  // of a sharded view, on another Citus node; it stores no rows
  Oid journal;   // the side relation "journal"; invalid if it is missing
  Oid feed;      // likewise "feed", if it keeps its changes
  // Why capture or the definition cannot be trusted now, or null: a disabled or missing trigger, a
  // refusal that DDL has brought about, rights that the owner lost, a version mismatch.
  const char* problem;
  bool is_unjudged;  // `problem` is that its analysis failed, or found a setting that is not pinned
  // `problem` is only that a partition has come and is not followed yet, or is being detached.
  bool awaits_partition;
  Abilities can;
  const char* search_path;  // for as_owner; null if maintenance runs no code of a user's

  // The entry's context is deleted when the transaction in which it was outdated ends. Higher
  // layers may keep what they derive from the entry in a child context.
  MemoryContext context;
  mutable struct Prepared* prepared = nullptr;  // for maintain/

  bool is_table() const { return holder != relid; }

  // on_stale, or its default for this kind of maintenance.
  OnStale on_stale() const {
    if (can.is_sharded) return OnStale::compute;
    return options.on_stale.value_or(can.mode == Maintenance::manual ? OnStale::serve
                                                                     : OnStale::compute);
  }
};

// Returns null if the relation is not a live view. It costs one hash probe when nothing has
// changed. An entry is outdated by an invalidation of the view, of anything that its definition
// reads, or of any of its side relations.
const LiveView* find_live_view(Oid relid);

// Whether find_live_view would only probe.
bool is_loaded(Oid relid);

// A concurrent detach begins under no lock that a reader of the parent would notice. This says
// whether one has since the entry was loaded, so that plans may have left out one of its tables.
bool has_begun_to_lose_partition(const LiveView& view);

// Runs `work`, which must keep no pointer to an entry. Entries that no other caller was given are
// then freed as soon as they are outdated. Otherwise a long migration would keep one for each view
// and command.
void with_borrowed_views(FunctionRef<void()> work);

// Every live view in this database, by depth and then OID.
Vector<Oid> all_live_views();

// The live views that have this relation among their definition's `relations`, found through
// pg_depend. Not cached. Whatever changes the answer invalidates the relation's relcache entry.
Vector<Oid> live_views_reading(Oid relid);
// Returns the first of live_views_reading, or invalid if there is none.
Oid first_live_view_reading(Oid relid);

// Runs `work` as the view's owner, in a restricted operation, under its pinned settings and a safe
// search_path. It is on the write path, and cheap when there is nothing to set.
void as_owner(const LiveView& view, FunctionRef<void()> work);

// The same as `role`, but the queries that Citus sends to shards are rewritten.
void as_reader_of_shards(const LiveView& view, Oid role, FunctionRef<void()> work);

// True inside as_owner, where no query is rewritten.
bool maintaining();
// Whether as_owner is running for this view. A function that reads it then gets the stored rows, as
// it would in the middle of a REFRESH.
bool is_being_computed(Oid view);

}  // namespace livemv
