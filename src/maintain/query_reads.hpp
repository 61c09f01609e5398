// Estimates the rows that a stage's query reads and gives, when it starts from a few rows or keys.
#pragma once

#include "maintain/compile/lookups.hpp"
#include "maintain/source_statistics.hpp"

namespace livemv {

// Which value a lookup is for: one of median frequency, or the most common.
enum class KeyCase { typical, worst };

struct RowsRead {
  // The rows that an index on these keys of a source would have spared.
  struct Spared {
    InputId source;
    List* keys;
    double rows;
  };

  double rows = 0;
  Vector<Spared> spared;

  void add(const RowsRead& other);
};

// Some rows of an input or of a query.
struct RowSet {
  double count = 0;
  Set<AttrNumber> constant;  // the columns in which they all agree
};

struct QueryWork {
  RowsRead reads;
  RowSet result;
};

class QueryReads {
 public:
  explicit QueryReads(const Program& program);

  KeyCase key_case = KeyCase::typical;

  SourceStatistics& source(InputId input) { return sources_[input]; }
  double rows_of(InputId input);

  // These are the ways to run a query: for all its rows, with some rows in the place of one leaf,
  // and once for each of some values of some outputs.
  QueryWork whole(const Query* query);
  QueryWork from_rows(const Query* query, int leaf, const RowSet& rows);
  QueryWork slices(const Query* query, const Columns& key, double count);
  // What an ORDER BY ... LIMIT over one input reads for one value of some outputs.
  RowsRead first_rows(const Query* query, const Columns& key);

  // How many values these outputs have among some of the query's rows.
  double count_keys(const Query* query, const Columns& key, const RowSet& rows);

 private:
  // An expression that is required to have some value.
  struct Binding {
    enum By { join, slice, constant, first };
    Node* expr;
    By by;
    double values = 1;  // how many there are on the other side of a join
  };
  struct Search {
    Vector<Binding> bindings;
    double lookups = 1;  // how many sets of values are looked for
    double runs = 1;     // in how many executions, each of which may scan a table anew
    bool is_whole = false;
  };
  class Join;

  Frequencies frequencies(InputId input, const Node* key);
  Frequencies frequencies(const Query* query, const Node* expr);
  Frequencies stage_frequencies(InputId input, AttrNumber attno);
  Vector<double> shares(InputId input, const Search& search, bool is_average);
  double matches(InputId input, const Search& search);
  Node* indexed_part(InputId input, const Binding& binding) const;
  double rows_read(InputId input, const Search& search, const Vector<double>& shares);
  RowsRead look_up(InputId input, const Search& search);

  const Program& program_;
  Vector<IndexLookup> side_indexes_;
  Vector<SourceStatistics> sources_;
  Map<InputId, double> rows_;
  Map<std::pair<InputId, AttrNumber>, Frequencies> frequencies_;
};

}  // namespace livemv
