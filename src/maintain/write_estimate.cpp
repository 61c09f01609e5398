// Follows one changed row of a source through the stages, as a fold would, and adds up the rows
// that they read. Each stage's Explanation says what it does with a change:
//
//   linear      joins it, and finds the stored rows that leave
//   algebraic   reads a row for each group; at worst an extreme leaves, and is looked for
//   ordered     reads a few neighbours, or a partition whose rows it alters; at worst it refills
//   recursive   joins it for one round of the recursion, or at worst for three
//   keyed       finds the keys by its probes, and reads their slices, both stored and anew
//   floor       reads all its inputs and all its stored rows
//
// That is done for a typical key and for the worst. query_reads.cpp estimates each query.
#include "maintain/write_estimate.hpp"

#include "analysis/form/join_tree.hpp"
#include "maintain/query_reads.hpp"
#include "maintain/stages/stages.hpp"
#include "maintain/storage/row_key.hpp"
#include "maintain/storage/row_order.hpp"

namespace livemv {
namespace {

// An index is worth naming if it spares this share of the rows that a write reads, and so many.
constexpr double least_share_spared = 0.1;
constexpr double least_rows_spared = 100;

// A selective probe that joins its leaves by no condition is for a NULL in NOT IN, which is rare.
bool is_for_null(const Probe& probe) {
  for (const Node* condition : each<Node>(conditions_of(probe.query->jointree))) {
    if (bms_num_members(tables_of(condition)) > 1) return false;
  }
  return list_length(probe.query->rtable) > 1;
}

class WriteWalk {
 public:
  WriteWalk(const Program& program, QueryReads& queries) : program_(program), queries_(queries) {}

  RowsRead run(InputId source, KeyCase key_case) {
    queries_.key_case = key_case;
    Map<InputId, RowSet> changes{{source, {1}}};
    RowsRead reads;
    for (InputId id = program_.source_count(); id < program_.input_count(); ++id) {
      const QueryWork turn = turn_of(id, changes);
      reads.add(turn.reads);
      if (turn.result.count > 0) changes[id] = turn.result;
    }
    return reads;
  }

 private:
  static void add(QueryWork& total, const QueryWork& more) {
    total.reads.add(more.reads);
    total.result.constant = total.result.count == 0 ? more.result.constant : Set<AttrNumber>();
    total.result.count += more.result.count;
  }

  QueryWork turn_of(InputId id, const Map<InputId, RowSet>& changes) {
    const Stage& stage = program_.stage(id);
    QueryWork total;
    for (const InputId input : stage.inputs) {
      const auto change = changes.find(input);
      if (change == changes.end()) continue;
      const Explanation step = stage.kind->explain(program_, stage, input);
      switch (step.effort) {
        case Explanation::linear:
          add(total, linear(id, input, change->second));
          break;
        case Explanation::algebraic:
          add(total, grouped(id, step, change->second));
          break;
        case Explanation::ordered:
          add(total, ordered(id, step, change->second));
          break;
        case Explanation::recursive:
          add(total, derived(id, input, change->second));
          break;
        case Explanation::keyed:
          add(total, probed(id, step, input, change->second));
          break;
        case Explanation::floor:
          return recomputed(id);
      }
    }
    return total;
  }

  QueryWork joined(const Vector<Query*>& queries, InputId input, const RowSet& change) {
    QueryWork total;
    for (const Query* query : queries) {
      for (int leaf = 1; leaf <= list_length(query->rtable); ++leaf) {
        if (program_.input_of(rte_at(query, leaf)) == input)
          add(total, queries_.from_rows(query, leaf, change));
      }
    }
    return total;
  }

  QueryWork linear(InputId id, InputId input, const RowSet& change) {
    QueryWork total = joined(program_.stage(id).queries, input, change);
    if (program_.is_stored(id)) total.reads.rows += total.result.count;
    return total;
  }

  // Statistics do not say how deep a recursion goes.
  QueryWork derived(InputId id, InputId input, const RowSet& change) {
    const Vector<Query*>& queries = program_.stage(id).kind->traits.joins;
    QueryWork total = joined(queries, input, change);
    RowSet rows = total.result;
    for (int round = 0; round < (queries_.key_case == KeyCase::worst ? 3 : 1); ++round) {
      const QueryWork next = joined(queries, id, {std::min(rows.count, queries_.rows_of(id))});
      add(total, next);
      rows = next.result;
    }
    total.reads.rows += total.result.count;
    return total;
  }

  QueryWork ordered(InputId id, const Explanation& step, const RowSet& change) {
    const Stage& stage = program_.stage(id);
    const bool is_worst = queries_.key_case == KeyCase::worst;
    const double near = std::min(change.count * step.neighbours, queries_.rows_of(id));
    QueryWork outcome{{near},
                      {step.refills.empty() ? std::max(change.count, near / 3) : change.count}};
    if (is_worst && !step.refills.empty())
      outcome.reads.add(queries_.first_rows(step.refills.front(), stage.key));
    if (step.reaches_partition) {
      const Columns partition = columns_of(stage.kind->traits.ordered_by->partition);
      outcome.result.count =
          std::max(change.count, queries_.slices(stage.queries.front(), partition, 1).result.count);
      outcome.reads.rows += 2 * outcome.result.count;
    }
    return outcome;
  }

  QueryWork grouped(InputId id, const Explanation& step, const RowSet& change) {
    const Stage& stage = program_.stage(id);
    const double groups = queries_.count_keys(stage.queries.front(), stage.key, change);
    QueryWork outcome{{groups}, {groups}};
    for (const int column : stage.key) {
      const auto attno = static_cast<AttrNumber>(column + 1);
      if (change.constant.contains(attno)) outcome.result.constant.insert(attno);
    }
    if (!stage.kind->traits.runs_slices || queries_.key_case != KeyCase::worst) return outcome;
    RowsRead lost;
    for (const Query* refill : step.refills) {
      const RowsRead one = queries_.first_rows(refill, stage.key);
      if (one.rows > lost.rows) lost = one;
    }
    outcome.reads.add(groups > 1 || step.refills.empty() ? sliced(id, groups).reads : lost);
    return outcome;
  }

  QueryWork probed(InputId id, const Explanation& step, InputId input, const RowSet& change) {
    const Columns key = first_columns(static_cast<int>(program_.stage(id).key.size()));
    RowsRead reads;
    double keys = 0;
    for (const Probe& probe : *step.probes) {
      if (program_.input_of(rte_at(probe.query, probe.leaf)) != input) continue;
      if (is_for_null(probe)) continue;
      const QueryWork found = queries_.from_rows(probe.query, probe.leaf, change);
      reads.add(found.reads);
      keys += queries_.count_keys(probe.query, key, found.result);
    }
    QueryWork outcome = sliced(id, std::max(keys, 1.0));
    outcome.reads.add(reads);
    outcome.reads.rows += outcome.result.count;
    return outcome;
  }

  // A fold recomputes the stage where its slices would cost twice as much.
  QueryWork sliced(InputId id, double count) {
    const Stage& stage = program_.stage(id);
    QueryWork outcome = queries_.slices(stage.queries.front(), stage.key, count);
    if (count > 1) {
      const QueryWork all = recomputed(id);
      if (outcome.reads.rows > 2 * all.reads.rows) outcome.reads.rows = all.reads.rows;
    }
    if (stage.key_is_unique) outcome.result.count = count;
    return outcome;
  }

  QueryWork recomputed(InputId id) {
    const double stored = queries_.rows_of(id);
    QueryWork outcome{{stored}, {stored}};
    for (const Query* query : program_.stage(id).queries)
      outcome.reads.add(queries_.whole(query).reads);
    return outcome;
  }

  const Program& program_;
  QueryReads& queries_;
};

// Those that spare the typical write the most come first.
Vector<const char*> helpful_indexes(QueryReads& queries, RowsRead typical, RowsRead worst) {
  Vector<const char*> statements;
  for (RowsRead* reads : {&typical, &worst}) {
    std::ranges::sort(reads->spared, std::greater(), &RowsRead::Spared::rows);
    for (const auto& [source, keys, rows] : reads->spared) {
      if (rows < std::max(least_rows_spared, least_share_spared * reads->rows)) break;
      for (const char* statement : queries.source(source).missing_indexes(keys)) {
        if (std::ranges::count(statements, std::string_view(statement)) == 0)
          statements.push_back(statement);
      }
    }
  }
  return statements;
}

}  // namespace

Vector<WriteEstimate> estimate_writes(const Program& program) {
  QueryReads queries(program);
  WriteWalk walk(program, queries);
  Vector<WriteEstimate> estimates;
  bool is_hidden = false;
  for (InputId source = 0; source < program.source_count(); ++source) {
    const RowsRead typical = walk.run(source, KeyCase::typical);
    const RowsRead worst = walk.run(source, KeyCase::worst);
    estimates.push_back({std::round(typical.rows), std::round(std::max(typical.rows, worst.rows)),
                         helpful_indexes(queries, typical, worst)});
  }
  for (InputId source = 0; source < program.source_count(); ++source)
    is_hidden |= queries.source(source).has_hidden_statistics();
  for (WriteEstimate& estimate : estimates) estimate.lacks_rights = is_hidden;
  return estimates;
}

}  // namespace livemv
