// What the catalogs say of a source: its size, how its values are spread, and its indexes.
//
// A key here is an expression over the source's columns, as range table entry 1. Nothing here plans
// a query, reads a row or calls a user's function.
#pragma once

#include "analysis/definition/definition.hpp"

namespace livemv {

// How many values a key has, and the shares of the rows that have one of them.
struct Frequencies {
  double distinct = 1;
  double median = 1;
  double highest = 1;
  double nulls = 0;
  bool is_guess = false;

  static Frequencies even(double distinct) {
    distinct = std::max(distinct, 1.0);
    return {distinct, 1 / distinct, 1 / distinct};
  }
};

class SourceStatistics {
 public:
  explicit SourceStatistics(const Source& source);

  double rows() const { return rows_; }

  // None if there are no statistics, or pg_stats would hide them from the current role.
  std::optional<Frequencies> frequencies(const Node* key);
  bool has_hidden_statistics() const { return is_hidden_; }

  // The rows that are read to find those with given values of the keys. `shares` has the share of
  // the rows that each key lets through. The key at `sorted_by`, if any, only has the rows sorted,
  // and so helps only after another.
  double rows_read(const List* keys, const Vector<double>& shares, int sorted_by) const;

  // The CREATE INDEX statements that give the source an index that starts with all of the keys.
  Vector<const char*> missing_indexes(const List* keys) const;

 private:
  struct KnownIndex {
    Oid relid;
    List* keys;
    bool is_unique;
  };
  // One of the relations that hold the rows.
  struct Part {
    Oid relid;
    Oid named;  // the source or the union's member, of which it may be a partition or a child
    const Member* member;
    double rows;
    Vector<KnownIndex> indexes;
  };

  void add_parts(Oid named, const Vector<Oid>& tables, const Member* member);
  static Vector<KnownIndex> indexes_on(Oid table);
  static Node* key_in(const Part& part, Oid table, const Node* key);
  static bool picks_part(const Part& part, const Node* key);
  std::optional<Frequencies> frequencies_in(const Part& part, const Node* key);
  std::optional<Frequencies> combined_frequencies(const Node* key);
  bool may_see(Oid table, const Node* key);

  const Source& source_;
  Vector<Part> parts_;
  double rows_ = 0;
  Vector<std::pair<const Node*, std::optional<Frequencies>>> known_;
  bool is_hidden_ = false;
};

// Null if no B-tree could have any of the keys.
const char* index_statement(Oid table, const List* keys);

// The expression's columns, at any level, as those of range table entry 1.
Node* as_key(const void* expr);

}  // namespace livemv
