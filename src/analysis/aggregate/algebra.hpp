// What is declared of aggregates. The engine and the matcher name none: they ask here.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// What the lifted values of a sum are, if a SmallSum can add them up.
enum class Addend : uint8 { other, numeric, numeric_state };

// One call of an aggregate, as decode(merge(lift(row), lift(row), ...)). The functions are strict
// and only decode returns NULL; their FuncExprs have placeholder arguments of the right types.
struct Algebra {
  Expr* lift;       // over the call's own Vars; NULL for a row that does not count, FILTER included
  FuncExpr* merge;  // (state, state) -> state; commutative and associative
  FuncExpr* negate;        // state -> state, the exact inverse; null if it only tightens
  FuncExpr* decode;        // state -> result; null if the state is the result
  Const* empty;            // the result when no row counts
  bool selects;            // merge returns one of its arguments, like min
  Oid order = InvalidOid;  // if it selects: an operator that sorts the selected one first, if any
  bool rounds = false;     // the server's own result differs in its last digits, by the rows' order
  const struct Sketch* sketch = nullptr;  // only from sketch_algebra()
  Addend addend = Addend::other;

  Oid state_type() const { return merge != nullptr ? merge->funcresulttype : empty->consttype; }
};

// None for a call whose ORDER BY or DISTINCT matters, and for inexact ones such as sum(real).
std::optional<Algebra> algebra_of(const Aggref* call);

// The call as an expression, of the same type, value and spelling, over calls that have an algebra:
// avg(x) is sum(x) / count(x). FILTER and DISTINCT carry over. Null if it does not decompose.
Expr* decompose(const Aggref* call);

// An aggregate expression that gives the call's result over a union of disjoint groups, from
// `partial`, its result over each one. Right over no groups too. Null if it does not roll up.
Expr* roll_up(const Aggref* call, Expr* partial);

// The same for a mean or a variance of floats, which needs the results of other calls too.
// `partial_of` gives a call's result over each group, or null.
Expr* roll_up_moments(const Aggref* call, FunctionRef<Node*(const Aggref*)> partial_of);

// A copy of a tree in which the server computes each aggregate that `rounds` as its algebra does.
Node* with_exact_floats(const void* tree);

// Whether the server's result may depend on the order in which rows arrive, like array_agg's.
bool depends_on_order(const Aggref* call);

// count(*), filtered if `filter` is not null.
Aggref* count_rows(Expr* filter = nullptr);

// What an aggregate gives for no rows, or null if that is not known.
const Const* result_for_no_rows(const Aggref* call);

}  // namespace livemv
