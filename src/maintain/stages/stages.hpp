// The three kinds of stage, and the slices that two of them share. None writes anything. Each
// stage's file opens with its algorithm.
#pragma once

#include "maintain/evaluation.hpp"

namespace livemv {

// How a linear query's result changes. With `probed`, it gives instead every row that the change to
// that leaf joins in the old state or the new, with weights that mean nothing.
void linear_change(Evaluation& evaluation, const Query* query, RowSink sink,
                   std::optional<int> probed = {});

void algebraic_change(Evaluation& evaluation, InputId stage, StoredRows& stored, Delta& delta);
// Every group, from nothing.
void algebraic_rows(Evaluation& evaluation, InputId stage, Delta& delta);

void keyed_change(Evaluation& evaluation, InputId id, StoredRows& stored, Delta& delta);

}  // namespace livemv
