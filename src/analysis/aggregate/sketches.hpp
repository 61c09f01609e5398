// The aggregates of the extensions hll and tdigest. Their states cannot be stored, but their
// results can, and another aggregate combines those:
//
//   hll_add_agg(a and b)  =  hll_union_agg(hll_add_agg(a), hll_add_agg(b))
//
// Unpacking a sketch costs as much as adding a hundred values, so values are added in batches.
#pragma once

#include "analysis/aggregate/algebra.hpp"
#include "pg/function_ref.hpp"
#include "pg/memory.hpp"

namespace livemv {

struct Sketch {
  Oid gather;         // the aggregate that is called
  List* options;      // the Consts that are its arguments after the first
  Oid combine;        // the aggregate of its results
  bool counts_nulls;  // so a value is lifted to an array of one
  bool is_exact;      // the result does not depend on the order of the values, or on their batches
};

// Whether the function is one of those extensions' aggregates. They depend on their arguments
// alone, though hll leaves its functions for them VOLATILE.
bool is_sketching_aggregate(Oid function);

// The algebra has `sketch` in place of `merge`. None unless the call's options are constants.
std::optional<Algebra> sketch_algebra(const Aggref* call);

// A statistic of a digest of values, such as tdigest_percentile(x, 100, 0.5), from the digests of
// groups. `partial_of` gives a call's result over each group, or null.
Expr* roll_up_statistic(const Aggref* call, FunctionRef<Node*(const Aggref*)> partial_of);

// A sketch of `values`, which are as the algebra lifts them, and of whatever `earlier` is one of.
Datum add_to_sketch(const Sketch& sketch, std::optional<Datum> earlier,
                    std::span<const Datum> values);

}  // namespace livemv
