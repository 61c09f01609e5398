// Rejects a view, or a way to pair its tables, by sets of columns and keys. It proves nothing, and
// must let through whatever the later steps could match.
#pragma once

#include "analysis/form/block.hpp"
#include "pg/watch.hpp"

namespace livemv::match {

// A set of one table's columns. Those from 63 on share a bit.
using Columns = uint64;

inline Columns column_bit(int attno) { return Columns{1} << std::clamp(attno, 0, 63); }
inline bool includes(Columns all, Columns some) { return (some & ~all) == 0; }

// The conditions on one table alone.
struct Filters {
  Columns compared = 0;     // by B-tree operators, which an index or a range can follow
  Vector<uint32> patterns;  // hashes of the other conditions, such as LIKE
};

// What a block of the query needs of a view that stands for one of its tables.
struct Demand {
  // An equality with a column of the table at another position.
  struct Join {
    Columns column;
    size_t other;
  };

  int table;
  Oid relid;
  double rows;
  Columns shown = 0;   // read by the outputs, outside aggregates
  Columns used = 0;    // read by aggregates and filters
  Columns tested = 0;  // mentioned by any condition
  Filters filters = {};
  Vector<Join> joins = {};
};
using Demands = Vector<Demand>;

Demands demands_of(const Block& query);

// What a view has of one of its tables.
struct Offer {
  int table;
  Oid relid;
  bool inherit;
  bool is_optional;        // an outer join may null-extend it
  Columns stored = 0;      // read by an output outside aggregates, or by a filter
  Columns summarized = 0;  // read by an aggregate
  Columns joined = 0;      // equated to another column
  Columns filtered = 0;    // restricted by a condition that the query must imply
  Filters filters = {};

  // These two follow from the tables' keys.
  Columns usable = 0;  // stored, equal to one that is, or reached by joining a table back
  bool may_be_dropped = false;
};

struct Offers {
  struct Equality {
    std::array<size_t, 2> tables;  // positions
    std::array<Columns, 2> columns;
  };

  Vector<Offer> tables;
  Vector<Equality> equalities;
  Stamp keys_read_at = 0;
};

// Null for a view with anything but tables in its FROM. Nothing of the view's is evaluated.
Offers* offers_of(const Query* view);

// Which of the query's rows the view must have.
enum class Share {
  all,
  // The sources supply the others, which are on the far side of a bound that the query has too.
  up_to_bound,
  some,
};

// One view against one block.
class Sieve {
 public:
  Sieve(Offers& view, const Demands& query, Share share);

  // The most rows that the tables for which the view could stand have together. None if it can
  // stand for no table.
  std::optional<double> rows_replaced() const;

  // These take the numbers that the view and the query have for their tables.
  bool may_drop(int table) const;
  bool may_have_rows(int table, int partner) const;
  bool may_have_columns(int table, int partner, Relids covered) const;

 private:
  using Positions = uint64;  // among the demands, with bits shared as those of Columns are

  const Offer& offer_of(int table) const;
  const Demand& demand_of(int table) const;
  bool has_rows(const Offer& offer, const Demand& demand) const;
  static bool has_columns(const Offer& offer, const Demand& demand, Positions covered);

  const Offers& view_;
  const Demands& query_;
  Share share_;
};

}  // namespace livemv::match
