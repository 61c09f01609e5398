// A definition, compiled into stages. Each stage turns the deltas of its inputs into its own.
//
//   SELECT shop, avg(total) FROM orders JOIN shops USING (id) GROUP BY shop HAVING count(*) > 9
//
//   input 0  orders, input 1  shops
//   input 2  linear     SELECT shop, lift(total), 1 FROM <0> JOIN <1> USING (id)
//   input 3  algebraic  the sum and the counts of <2>, by shop; stored in a side relation
//   input 4  linear     SELECT shop, sum / count FROM <3> WHERE n > 9; stored in the view
//
// A stage that is not stored is read by putting its query in its reader's place.
#pragma once

#include "analysis/definition/definition.hpp"
#include "maintain/stages/stage.hpp"
#include "pg/function_ref.hpp"

namespace livemv {

struct Program {
  const Definition* definition;
  Vector<Stage> stages;  // the last has the view's columns
  // A range table entry has no field for a stage's number. So a placeholder is a tuplestore entry,
  // and is looked up by its name, as the server looks up any other.
  Map<std::string_view, InputId> placeholders;

  int source_count() const { return static_cast<int>(definition->inputs().size()); }
  int input_count() const { return source_count() + static_cast<int>(stages.size()); }
  InputId view() const { return input_count() - 1; }
  bool is_source(InputId input) const { return input < source_count(); }
  const Source& source(InputId input) const { return definition->inputs()[input]; }
  const Stage& stage(InputId input) const { return stages[input - source_count()]; }
  // Whether the input's rows are kept, in the view or in a side relation.
  bool is_stored(InputId input) const {
    return !is_source(input) && (input == view() || stage(input).kind->traits.needs_storage);
  }

  // Numbers the stage, and notes the inputs that its queries read.
  InputId add(Stage stage);

  // A leaf is a range table entry that stands for an input: a source's own, or this placeholder.
  RangeTblEntry* leaf_for(InputId stage) const;
  RangeTblEntry* leaf_for_next(TupleDesc columns) const;  // for a stage that reads itself
  std::optional<InputId> input_of(const RangeTblEntry* entry) const;
  bool is_optional(const RangeTblEntry* entry) const;  // whether it is a stage that has `padding`
  // These two look at every depth of the tree.
  void for_each_leaf(const void* tree, FunctionRef<void(RangeTblEntry*, InputId)> visit) const;
  bool has_leaf(const void* tree) const;
  // The column that a Var of a leaf means.
  int column_at(InputId input, AttrNumber attno) const;
  AttrNumber attno_of(InputId input, int column) const;
};

// The same definition and constraints always give the same program: it decides what is stored.
Program compile(const Definition& definition);

}  // namespace livemv
