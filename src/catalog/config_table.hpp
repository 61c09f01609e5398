// Small tables of text in the extension's schema, which only livemv's functions write. They hold
// names and never OIDs, so that they come through a dump.
//
// A publication of all tables covers them, yet they are each server's own. So an insert is hidden
// from logical decoding, a delete has no replica identity to be sent by, and a subscriber's trigger
// discards what arrives all the same.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/memory.hpp"

namespace livemv {

class ConfigTable {
 public:
  using Row = Vector<const char*>;
  using Key = Row;  // values of the leading columns

  explicit constexpr ConfigTable(const char* name) : name_(name) {}

  // Invalid if the extension is not installed.
  Oid relid() const;

  // The latest committed rows, whatever the transaction's snapshot is. None if the table is missing
  // or locked: a reader never waits.
  std::optional<Vector<Row>> read(const Key& key = {}) const;

  // Makes other writers wait until this transaction ends. Call it before the read that decides
  // what to write.
  void lock() const;

  void insert(const Row& values) const;
  // Returns whether there was such a row.
  bool remove(const Key& key) const;

 private:
  const char* name_;
};

inline constexpr ConfigTable withdrawn_views("withdrawn_views");
// The rows of these two start with a source's schema and name.
inline constexpr ConfigTable trusted_roles("trusted_roles");
inline constexpr ConfigTable tracked_sources("tracked_sources");

// Runs a command that may rename, move or drop relations, and then updates or removes the rows of
// those two tables that name them.
void following_sources(FunctionRef<void()> command);

}  // namespace livemv
