// Describes a program for explain_maintenance.
#include "analysis/proof/keys.hpp"
#include "maintain/compile/lookups.hpp"
#include "maintain/maintain.hpp"
#include "maintain/source_statistics.hpp"
#include "maintain/write_estimate.hpp"
#include "pg/nodes.hpp"

namespace livemv {
namespace {

Explanation costliest_step(const Program& program, InputId source) {
  std::optional<Explanation> costliest;
  Set<InputId> reached{source};
  for (InputId id = program.source_count(); id < program.input_count(); ++id) {
    for (const InputId input : program.stage(id).inputs) {
      if (!reached.contains(input)) continue;
      reached.insert(id);
      const Explanation step = program.stage(id).kind->explain(program, program.stage(id), input);
      if (!costliest || step.effort > costliest->effort) costliest = step;
    }
  }
  return costliest.value_or(Explanation{Explanation::linear, "no change to it reaches the view"});
}

// Null if there is one already.
const char* missing_index(Oid table, const Vector<AttrNumber>& attnos) {
  List* keys = NIL;
  for (const AttrNumber attno : attnos) {
    if (has_index_on(table, attno)) return nullptr;
    keys = lappend(keys, makeVar(1, attno, get_atttype(table, attno), -1, InvalidOid, 0));
  }
  return index_statement(table, keys);
}

void add_missing_indexes(const Program& program, const IndexLookup& lookup, Strategy& strategy) {
  const auto add = [&](Oid table, const Vector<AttrNumber>& attnos) {
    if (const char* index = missing_index(table, attnos)) strategy.missing_indexes.push_back(index);
  };
  const Source& source = program.source(lookup.input);
  Vector<AttrNumber> attnos;
  for (const int column : lookup.columns) attnos.push_back(program.attno_of(lookup.input, column));
  if (!source.is_pool()) add(source.relid, attnos);
  for (const Member& member : source.members) {
    Vector<AttrNumber> in_member;
    for (const AttrNumber attno : attnos) {
      const Var* var = as<Var>(nth<TargetEntry>(member.rows->targetList, attno - 1)->expr);
      if (var != nullptr) in_member.push_back(var->varattno);
    }
    if (member.is_pooled) add(member.relid, in_member);
  }
}

Vector<Strategy> strategies_of(const Program& program) {
  Vector<Strategy> strategies;
  for (InputId source = 0; source < program.source_count(); ++source) {
    const Explanation step = costliest_step(program, source);
    strategies.push_back(
        {program.source(source).relid, strategy_names[step.effort].data(), step.reason, {}});
  }
  for (const IndexLookup& lookup : lookups_of(program)) {
    if (program.is_source(lookup.input))
      add_missing_indexes(program, lookup, strategies[lookup.input]);
  }
  return strategies;
}

}  // namespace

Vector<Strategy> explain_strategies(const Definition& definition) {
  return strategies_of(compile(definition));
}

Vector<Strategy> estimate_strategies(const Definition& definition) {
  const Program program = compile(definition);
  Vector<Strategy> strategies = strategies_of(program);
  const Vector<WriteEstimate> estimates = estimate_writes(program);
  for (size_t i = 0; i < strategies.size(); ++i) strategies[i].rows = estimates[i];
  return strategies;
}

}  // namespace livemv
