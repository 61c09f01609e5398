#pragma once

#include "advise/writers.hpp"

namespace livemv {

// A row of livemv.advise.
struct Advice {
  const char* kind;  // "create", "answered", "no help" or "unused"
  const char* view = nullptr;
  const char* sql = nullptr;
  Vector<const char*> queries;
  std::optional<int64> rows;
  std::optional<int64> bytes;
  std::optional<double> saving;  // a share of the queries' cost
  std::optional<advise::WriteCost> write_cost;
  const char* reason = nullptr;
};

// For these queries, or for those in pg_stat_statements. The most valuable view comes first.
Vector<Advice> advise_on(const std::optional<Vector<const char*>>& queries);

}  // namespace livemv
