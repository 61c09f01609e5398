// Small tables of text in the extension's schema, which only livemv's functions write. They hold
// names and never OIDs, so that they come through a dump.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

class ConfigTable {
 public:
  using Row = Vector<const char*>;
  using Key = std::initializer_list<const char*>;  // values of the leading columns

  explicit constexpr ConfigTable(const char* name) : name_(name) {}

  // Invalid if the extension is not installed.
  Oid relid() const;

  // The latest committed rows, whatever the transaction's snapshot is. None if the table is missing
  // or locked: a reader never waits.
  std::optional<Vector<Row>> read(Key key = {}) const;

  // Makes other writers wait until this transaction ends. Call it before the read that decides
  // what to write.
  void lock() const;

  void insert(Key values) const;
  // Returns whether there was such a row.
  bool remove(Key key) const;

 private:
  const char* name_;
};

}  // namespace livemv
