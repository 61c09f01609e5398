#pragma once

#include "maintain/stages/stages.hpp"

namespace livemv {

// The columns of an algebraic stage: the keys, each aggregate's result, and then these.
struct GroupLayout {
  struct Part {
    int result;
    int counted;  // how many rows count in it
    int holders;  // at least so many rows have the extreme; only if it does not negate
    int state;    // the same as `result` if it needs no decoding
  };

  explicit GroupLayout(const Algebraic& stage)
      : how(stage),
        rows(stage.key_count + static_cast<int>(stage.aggregates.size())),
        spelled(rows + 1),
        width(spelled + 1) {
    for (const Algebra& algebra : stage.aggregates) {
      Part part{stage.key_count + static_cast<int>(parts.size()), width++, -1, -1};
      if (algebra.negate == nullptr) part.holders = width++;
      part.state = algebra.decode != nullptr ? width++ : part.result;
      parts.push_back(part);
    }
  }

  TupleDesc columns(TupleDesc input) const {
    TupleDesc result = CreateTemplateTupleDesc(width);
    for (int i = 0; i < width; ++i) describe_column(result, i, "count", INT8OID);
    for (int attno = 1; attno <= how.key_count; ++attno) {
      TupleDescCopyEntry(result, attno, input, attno);
    }
    for (size_t i = 0; i < parts.size(); ++i) {
      const Algebra& algebra = how.aggregates[i];
      describe_column(result, parts[i].state, "state", algebra.state_type(), -1,
                      exprCollation(as_node(algebra.lift)));
      describe_column(result, parts[i].result, "result", algebra.empty->consttype, -1,
                      algebra.empty->constcollid);
    }
    return result;
  }

  const Algebraic& how;
  int rows;     // in the group
  int spelled;  // at least so many of them spell the key as it is stored
  int width;
  Vector<Part> parts;
};

}  // namespace livemv
