// Notes of what DDL has changed since the live views last followed it. The server's object access
// hook reports most of it, in the middle of a command, when little can safely be done. A note may
// outlive a command that was rolled back, so each is a reason to look and no more.
#pragma once

#include "capture/lost_range.hpp"

namespace livemv {

struct GoneView {
  Oid relid;
  uint64 id;
  Oid owner;
};

// Each child that the running command takes from a parent, with the range that it had there.
using Departures = Map<std::pair<Oid, Oid>, std::optional<LostRange>>;

struct DdlEvents {
  Set<Oid> relations;
  // Each pair is a catalog and an OID in it. Some cannot be looked up until the command ends.
  Set<std::pair<Oid, Oid>> objects;
  Set<Oid> created;    // relations and indexes
  Set<Oid> redefined;  // plain views with a new query
  Set<Oid> rewritten;  // tables whose rows were written anew
  Set<Oid>
      reshaped;  // tables with an altered column, whose rows may not have been written anew yet
  Set<Oid> reenabled;  // tables whose capture trigger was disabled or dropped, and may be back

  Set<Oid> relinked;   // tables that a view may have started or ceased to read
  Set<Oid> abandoned;  // tables that a dropped materialized view read
  // The tables that a running TRUNCATE is about to empty. Those whose rows have been captured have
  // the count of captured_writes at that time.
  Map<Oid, std::optional<uint64>> truncating;
  Departures departing;
  bool drops_compressed_rows = false;  // of some chunk
  // The views whose options index was dropped.
  Vector<GoneView> gone;
};

// This transaction's notes, for adding to.
DdlEvents& ddl_events();

// Whether any is noted. It starts no notes.
bool has_departures();

// Hands some notes over, and starts new ones. Null once there are none left.
const DdlEvents* take_ddl_events();

// Drops the open notes. The caller has followed the earlier ones, and accounts for its own work by
// itself.
void discard_ddl_events();

// The object access hook calls the first of these, and the abort of a subtransaction the second.
void note_object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* extra);
void roll_back_ddl_events(SubTransactionId id);

}  // namespace livemv
