// One group of an algebraic stage while rows come and go.
//
// Changes are not netted and arrive in any order: a row may leave before it came. So where a group
// keeps a value that some row must still have (its key's spelling, an extreme), it keeps a lower
// bound on how many rows have it. When that is no longer positive, the value is lost.
//
//   stored: max 20, one holder    +20  two holders    -20  one    -20  none, so it is lost
//
// A group of extremes alone cannot become empty without losing them. So once it is large, its
// counts only say "many", and its stored row stays as it is while other values come and go.
#pragma once

#include "analysis/aggregate/small_sum.hpp"
#include "maintain/stages/group_layout.hpp"
#include "maintain/storage/row_key.hpp"

namespace livemv {

// What the groups of one stage share.
struct GroupRules {
  struct Function {
    FmgrInfo* info = nullptr;
    Oid collation = InvalidOid;
  };
  struct Aggregate {
    Function merge, negate, decode;
    int16 length;
    bool by_value;
  };

  GroupRules(const Algebraic& how, TupleDesc input);

  GroupLayout layout;
  TupleDesc input;
  RowKey key;
  bool keys_can_collide = false;
  bool has_only_extremes;
  Vector<Aggregate> aggregates;
};

class GroupState {
 public:
  // An empty group. `key` is replaced by the spelling that is to be stored.
  GroupState(const GroupRules& rules, const RowBuffer& key, MemoryContext context);

  // `stored` must live in the group's context.
  void load(Row stored);
  void absorb(Row row, int64 weight);

  bool is_empty() const { return rows_ == 0; }
  bool must_be_recomputed() const;
  bool has_lost(size_t aggregate) const;
  // Takes a lost extreme from a row that is known to have it.
  void restore(size_t aggregate, Datum extreme);
  // A key column that the group's rows now spell in more than one way, if a new spelling came.
  std::optional<int> collision() const;
  // In the current context.
  Row result() const;

 private:
  // A value, and how many rows have it at least.
  struct Holders {
    int64 count = 0;
    bool others_left = false;  // a row with another value did, so `count` cannot start afresh
  };
  struct Part {
    std::optional<Datum> state;
    bool owns_state = false;
    int64 counted = 0;
    Holders holders;
    bool is_lost = false;
    Vector<Datum>* batch = nullptr;  // the values that a sketch has yet to get
    SmallSum recent;                 // of the values that `state` has yet to get
  };

  int64 spellers() const { return rules_.layout.how.spelled_by_first ? parts_[0].counted : rows_; }
  void absorb_key(Row row, int64 weight);
  void add(size_t aggregate, Datum value, int64 weight);
  bool add_to_recent(size_t aggregate, Datum value, int64 weight);
  void tighten(size_t aggregate, Datum value, int64 weight);
  void add_to_batch(size_t aggregate, Datum value, int64 weight);
  std::optional<Datum> state_of(size_t aggregate) const;
  void keep(size_t aggregate, Datum state);

  const GroupRules& rules_;
  RowBuffer key_;
  MemoryContext context_;
  int64 rows_ = 0;
  Holders spelled_;
  std::optional<int> new_spelling_in_;
  Part* parts_;
};

}  // namespace livemv
