// The clock is a source with one row, which the view stores. A tick is that row's change.
#pragma once

#include "analysis/proof/monotone.hpp"
#include "analysis/time/clock_tests.hpp"
#include "exec/rows.hpp"

namespace livemv {

class Evaluation;

// The two times of one run of a program. They are equal unless the run is a tick.
struct Clock {
  TimestampTz before;
  TimestampTz after;
};
enum class Moment : uint8 { before, after };

// Plans are kept, and so read the times through livemv.clock(), which gives those of the innermost
// with_running_clock.
void with_running_clock(const Clock& clock, FunctionRef<void()> work);
TimestampTz running_clock(Moment moment);
// A copy of a tree that has livemv.clock() for now() and its kin.
Node* at_moment(const void* tree, Moment moment);
// A copy of such a tree that has a constant for those calls.
Node* at_time(const void* tree, TimestampTz time);

// What a tick does to one query. Make it as the view's owner, in a context that outlives its plans.
class Tick {
 public:
  explicit Tick(const Query* query);

  // Whether the query could tell the two times apart.
  bool is_noticed() const { return has_moved(readings_); }
  // The change of a linear query's rows, over its inputs as they are now. It may give up.
  void change(Evaluation& evaluation, RowSink sink) const;

 private:
  // An expression of the clock alone, at the two moments.
  using Reading = std::array<ExprState*, 2>;
  struct Test {
    Node* condition;
    Vector<Reading> readings;
    std::optional<Crossing> crossing;  // whose bound is then the only reading
    Monotone function;                 // which makes the crossing's value of `column`
    const Var* column = nullptr;
  };

  static Vector<Reading> readings_of(const List* expressions);
  static bool has_moved(const Vector<Reading>& readings);
  static ParamListInfo bounds_of(const Test& test);
  Query* crossed_rows(const Evaluation& evaluation, const Test& test, Moment moment,
                      int bounds) const;

  const Query* query_;
  Vector<Reading> readings_;
  Vector<Test> tests_;
  bool can_follow_ = false;
};

}  // namespace livemv
