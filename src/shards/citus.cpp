#include "shards/citus.hpp"

#include "analysis/definition/other_extensions.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

// A node that does not answer holds up the others for this long.
constexpr SettingValue patience{"citus.node_connection_timeout", "2s"};

Vector<TextRow> run(const char* sql, const Vector<const char*>& arguments) {
  Vector<Oid> types(arguments.size(), TEXTOID);
  Vector<Datum> values;
  for (const char* argument : arguments) values.push_back(CStringGetTextDatum(argument));
  Vector<TextRow> rows;
  MemoryContext caller = CurrentMemoryContext;
  SPI_connect();
  SPI_execute_with_args(sql, static_cast<int>(arguments.size()), types.data(), values.data(),
                        nullptr, false, 0);
  MemoryContextSwitchTo(caller);
  for (uint64 i = 0; SPI_tuptable != nullptr && i < SPI_tuptable->numvals; ++i) {
    TextRow& row = rows.emplace_back();
    for (int column = 1; column <= SPI_tuptable->tupdesc->natts; ++column)
      row.push_back(SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, column));
  }
  SPI_finish();
  return rows;
}

}  // namespace

Vector<TextRow> ask(const char* sql, const Vector<const char*>& arguments) {
  Vector<TextRow> rows;
  with_settings(
      {{"search_path", "pg_catalog, pg_temp"}, {"citus.enable_ddl_propagation", "off"}, patience},
      [&] { rows = run(sql, arguments); });
  return rows;
}

const char* array_text(const Vector<const char*>& items) {
  Vector<Datum> elements;
  for (const char* item : items) elements.push_back(CStringGetTextDatum(item));
  return OidOutputFunctionCall(F_ARRAY_OUT, PointerGetDatum(construct_array(
                                                elements.data(), static_cast<int>(elements.size()),
                                                TEXTOID, -1, false, TYPALIGN_INT)));
}

bool is_coordinator() {
  return is_citus_preloaded() && OidIsValid(get_extension_oid("citus", true)) &&
         !ask("SELECT 1 FROM pg_dist_local_group WHERE groupid = 0").empty();
}

Vector<NodeAddress> other_nodes() {
  Vector<NodeAddress> nodes;
  for (const TextRow& row :
       ask("SELECT nodename, nodeport FROM pg_dist_node WHERE isactive AND noderole = 'primary' "
           "AND groupid NOT IN (SELECT groupid FROM pg_dist_local_group) ORDER BY nodeid"))
    nodes.push_back({row[0], row[1]});
  return nodes;
}

const char* layout_of_cluster() {
  return ask(
      "SELECT concat((SELECT sum(hashtext((shardid, groupid)::text)) FROM pg_dist_placement), ' ', "
      "(SELECT sum(hashtext(n::text)) FROM pg_dist_node n))")[0][0];
}

const char* without_long_waits(const char* query) {
  return psprintf("SELECT (%s) WHERE pg_catalog.set_config('lock_timeout', '5s', true) IS NOT NULL",
                  query);
}

Vector<NodeAnswer> call_nodes(const Vector<NodeCall>& calls) {
  Vector<NodeAnswer> answers;
  if (calls.empty()) return answers;
  Vector<const char*> hosts;
  Vector<const char*> ports;
  Vector<const char*> statements;
  for (const NodeCall& call : calls) {
    hosts.push_back(call.node.host);
    ports.push_back(call.node.port);
    statements.push_back(call.sql);
  }
  for (const TextRow& row :
       ask("SELECT * FROM master_run_on_worker($1::text[], $2::int[], $3::text[], true)",
           {array_text(hosts), array_text(ports), array_text(statements)}))
    answers.push_back({{row[0], row[1]}, *row[2] == 't', row[3]});
  return answers;
}

Vector<NodeAnswer> call_other_nodes(const char* sql) {
  Vector<NodeCall> calls;
  for (const NodeAddress& node : other_nodes()) calls.push_back({node, sql});
  return call_nodes(calls);
}

Vector<Fragment> fragments_of(const char* statement) {
  const char* plan = nullptr;
  with_settings({{"citus.explain_all_tasks", "on"},
                 {"citus.explain_distributed_queries", "on"},
                 {"client_min_messages", "error"},
                 patience},
                [&] {
                  plan = run(psprintf("EXPLAIN (VERBOSE, COSTS OFF, FORMAT JSON) %s", statement),
                             {})[0][0];
                });
  Vector<Fragment> fragments;
  for (const TextRow& row :
       ask("SELECT task ->> 'Query', node[1], node[2] "
           "FROM jsonb_path_query($1::jsonb, 'strict $.** ? (exists (@.Tasks)).Tasks[*]') AS task, "
           "regexp_match(task ->> 'Node', '^host=(.*) port=([0-9]+) dbname=') AS node WHERE task ? "
           "'Query'",
           {plan}))
    fragments.push_back(
        {row[0], row[1] != nullptr ? std::optional(NodeAddress{row[1], row[2]}) : std::nullopt});
  return fragments;
}

}  // namespace livemv
