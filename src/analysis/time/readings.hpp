// Describes an expression on a time by its source, its zone, and the grid of buckets on each of
// which it is constant:
//
//   date_trunc('week', at + '1 day')            at, by weeks that begin on Sunday
//   floor(extract(epoch FROM at) / 600)         at, by ten minutes of UTC
//   (at AT TIME ZONE 'Asia/Tokyo')::date        at, by days in Tokyo
#pragma once

#include "analysis/form/expression.hpp"
#include "analysis/time/zones.hpp"
#include "pg/memory.hpp"

namespace livemv {

// Buckets of so many months, or else of so many microseconds from an origin.
struct Grid {
  int months = 0;
  int64 width = USECS_PER_DAY;
  int64 origin = 0;

  bool has_whole_days() const {
    return months > 0 || (width % USECS_PER_DAY == 0 && origin % USECS_PER_DAY == 0);
  }
};

struct Span {
  int64 from = PG_INT64_MIN;
  int64 to = PG_INT64_MAX;

  bool contains(const Span& other) const { return from <= other.from && other.to <= to; }
};

// An expression that depends only on the bucket in which `source` falls.
struct Reading {
  Node* source;
  Grid grid;
  Zone zone;        // for a source of type timestamptz
  bool floor;       // the expression is the bucket's start, or the epoch of that
  Span valid = {};  // the times for which this is so
};
using Readings = Vector<Reading>;

inline Oid type_of(const Node* expr) { return getBaseType(exprType(expr)); }

// An expression has several where its source is itself made from a time.
Readings readings_of(const Node* expr, const Zone& session);
// The same reading, of the time from which its source is made by a cast, a zone or an interval.
std::optional<Reading> look_through(Reading reading, const Zone& session);

// Whether each bucket of the one lies within a bucket of the other.
bool tiles(const Grid& fine, const Grid& coarse);
// The same for two readings of one source, whose values all lie in `span`.
bool determines(const Reading& stored, const Reading& wanted, const Span& span = {});

// Where some conditions confine a time. It may be days too wide.
Span span_of(const Node* time, const List* conditions);

}  // namespace livemv
