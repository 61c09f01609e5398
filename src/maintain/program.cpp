#include "maintain/program.hpp"

#include "pg/query.hpp"

namespace livemv {
namespace {

const char* name_of_stage(InputId id) { return psprintf("stage %d", id); }

}  // namespace

InputId Program::add(Stage stage) {
  const InputId id = input_count();
  const auto note = [&](RangeTblEntry*, InputId input) { stage.inputs.insert(input); };
  for (const Query* query : stage.queries) for_each_leaf(query, note);
  for_each_leaf(stage.padding, note);
  Assert(stage.inputs.empty() || *stage.inputs.rbegin() < id);
  stage.name = name_of_stage(id);
  placeholders[stage.name] = id;
  stages.push_back(std::move(stage));
  return id;
}

RangeTblEntry* Program::leaf_for(InputId stage) const {
  return tuplestore_entry(this->stage(stage).name, this->stage(stage).columns, 0);
}

RangeTblEntry* Program::leaf_for_next(TupleDesc columns) const {
  return tuplestore_entry(name_of_stage(input_count()), columns, 0);
}

bool Program::is_optional(const RangeTblEntry* entry) const {
  const std::optional<InputId> input = input_of(entry);
  return input && !is_source(*input) && stage(*input).padding != nullptr;
}

std::optional<InputId> Program::input_of(const RangeTblEntry* entry) const {
  if (entry->rtekind == RTE_NAMEDTUPLESTORE) return placeholders.at(entry->enrname);
  if (entry->rtekind != RTE_RELATION) return std::nullopt;
  for (InputId input = 0; input < source_count(); ++input) {
    if (source(input).relid == entry->relid && source(input).inherit == entry->inh) return input;
  }
  elog(ERROR, "relation %u is not among the view's sources", entry->relid);
}

void Program::for_each_leaf(const void* tree,
                            FunctionRef<void(RangeTblEntry*, InputId)> visit) const {
  // The entries are collected first, so that `visit` may replace them.
  Vector<RangeTblEntry*> entries;
  any_node(tree, [&](Node* node, int /*depth*/) {
    if (auto* entry = as<RangeTblEntry>(node)) entries.push_back(entry);
    return false;
  });
  for (RangeTblEntry* entry : entries) {
    if (const std::optional<InputId> input = input_of(entry)) visit(entry, *input);
  }
}

bool Program::has_leaf(const void* tree) const {
  return any_node(tree, [&](Node* node, int /*depth*/) {
    return IsA(node, RangeTblEntry) && input_of(cast<RangeTblEntry>(node));
  });
}

int Program::column_at(InputId input, AttrNumber attno) const {
  if (!is_source(input)) return attno - 1;
  const Vector<AttrNumber>& read = source(input).columns;
  const auto found = std::find(read.begin(), read.end(), attno);
  if (found == read.end()) elog(ERROR, "column %d of a source is not captured", attno);
  return static_cast<int>(found - read.begin());
}

AttrNumber Program::attno_of(InputId input, int column) const {
  return is_source(input) ? source(input).columns[column] : static_cast<AttrNumber>(column + 1);
}

}  // namespace livemv
