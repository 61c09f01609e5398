#include "shards/reports.hpp"

#include "catalog/side_relation.hpp"
#include "maintain/maintain.hpp"
#include "maintain/private_errors.hpp"
#include "pg/scoped.hpp"
#include "shards/citus.hpp"
#include "shards/coordinator.hpp"
#include "shards/node.hpp"

namespace livemv {
namespace {

// A FROM item, `v`, that holds on any search_path.
const char* shard_views_of(const LiveView& view) {
  return psprintf(
      "(SELECT v FROM livemv.live_views() AS v WHERE pg_catalog.starts_with(v::pg_catalog.text, "
      "%s) OFFSET 0) AS v",
      literal(shard_view_prefix(view.id)));
}

Vector<NodeAnswer> ask_every_node(const char* sql) {
  Vector<NodeAnswer> answers = call_other_nodes(without_long_waits(sql));
  const char* own = ask(sql)[0][0];
  answers.push_back({{}, true, own != nullptr ? own : ""});
  return answers;
}

std::optional<int64> number(const char* text) {
  return text != nullptr ? std::optional(pg_strtoint64(text)) : std::nullopt;
}

}  // namespace

ShardStatus status_of_shards(const LiveView& view) {
  const char* failure = nullptr;
  Vector<const char*> lists;
  for (const NodeAnswer& answer :
       ask_every_node(psprintf("SELECT pg_catalog.json_agg(s) FROM %s, livemv.status_of(v) AS s",
                               shard_views_of(view)))) {
    if (!answer.succeeded) failure = answer.failure();
    if (answer.succeeded && *answer.text != '\0') lists.push_back(answer.text);
  }
  Vector<const char*> strategies;
  for (const std::string_view name : strategy_names) strategies.push_back(name.data());
  const TextRow row = ask(R"(
      SELECT count(*), count(*) FILTER (WHERE fresh IS NOT TRUE), min(stale_reason),
             ($2::text[])[max(array_position($2::text[], strategy))], min(last_error),
             (extract(epoch FROM max(lag)) * 1e6)::int8, sum(pending), sum(rewrites),
             (extract(epoch FROM max(failed_at) - '2000-01-01 UTC') * 1e6)::int8,
             (extract(epoch FROM max(refreshed_at) - '2000-01-01 UTC') * 1e6)::int8,
             sum(folds), (extract(epoch FROM sum(fold_time)) * 1e6)::int8, sum(rows_written),
             sum(recomputations), sum(collisions), sum(storage_bytes)
      FROM unnest($1::json[]) AS list, json_populate_recordset(NULL::livemv.status, list))",
                          {array_text(lists), array_text(strategies)})[0];
  ShardStatus status{failure,         row[3],          row[4],          number(row[5]),
                     number(row[6]),  number(row[7]),  number(row[8]),  number(row[9]),
                     number(row[10]), number(row[11]), number(row[12]), number(row[13]),
                     number(row[14]), number(row[15])};
  if (failure != nullptr) {
    status.lag.reset();
  } else if (!are_nodes_in_step(view)) {
    status.stale_reason = "some shards have yet to get their views";
  } else if (number(row[0]) == 0) {
    status.stale_reason = "it cannot be kept on the shards";
  } else if (number(row[1]) != 0) {
    status.stale_reason = psprintf("on %s of %s placements: %s", row[1], row[0], row[2]);
  }
  return status;
}

int64 verify_shards(const LiveView& view) {
  int64 differences = 0;
  with_private_errors(GetUserId(), view, [&] {
    as_role(view.owner, [&] {
      for (const NodeAnswer& answer :
           ask_every_node(psprintf("SELECT coalesce(pg_catalog.sum(livemv.verify(v)), 0) FROM %s",
                                   shard_views_of(view)))) {
        if (!answer.succeeded) {
          ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
                  errmsg("could not verify %s on %s", view.name, answer.failure()));
        }
        differences += pg_strtoint64(answer.text);
      }
    });
  });
  return differences;
}

void explain_on_shards(const char* statement, Vector<ViewVerdict>& verdicts) {
  const auto is_sharded = [](const ViewVerdict& verdict) {
    const LiveView* view = find_live_view(verdict.view);
    return view != nullptr && view->can.is_sharded;
  };
  Vector<Fragment> fragments;
  // A statement with parameters has no fragments yet.
  if (std::ranges::none_of(verdicts, is_sharded) ||
      attempt([&] { fragments = fragments_of(statement); }) != nullptr)
    return;
  verdicts.erase(std::remove_if(verdicts.begin(), verdicts.end(),
                                [](const ViewVerdict& one) { return is_shard_view(one.view); }),
                 verdicts.end());
  Vector<NodeCall> calls;
  for (const Fragment& fragment : fragments) {
    if (fragment.node)
      calls.push_back(
          {*fragment.node, without_long_waits(psprintf(
                               "SELECT pg_catalog.json_agg(e) FROM livemv.explain_rewrite(%s) AS e",
                               literal(fragment.sql)))});
  }
  Vector<const char*> lists;
  for (const NodeAnswer& answer : call_nodes(calls)) {
    if (answer.succeeded && *answer.text != '\0') lists.push_back(answer.text);
  }
  for (ViewVerdict& verdict : verdicts) {
    if (!is_sharded(verdict) || fragments.empty()) continue;
    const TextRow row =
        ask(R"(
        SELECT count(*) FILTER (WHERE used), coalesce(min(reason) FILTER (WHERE used), min(reason), 'no shard has the view')
        FROM unnest($1::json[]) AS list, json_to_recordset(list) AS (view text, used boolean, reason text)
        WHERE starts_with(view, $2))",
            {array_text(lists), shard_view_prefix(find_live_view(verdict.view)->id)})[0];
    verdict.used = number(row[0]) > 0;
    verdict.reason = psprintf("used on %s of %zu shards: %s", row[0], fragments.size(), row[1]);
  }
}

}  // namespace livemv
