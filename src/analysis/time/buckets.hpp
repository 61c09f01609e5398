// Time buckets: when a stored date_trunc, date_bin or ::date can stand for the time itself.
//
// A bucket expression cuts time by a grid on some zone's wall clock. If another expression is the
// same for all times in one bucket, then any time in the bucket will do as its argument:
//     date_trunc('month', t)  =  date_trunc('month', date_trunc('day', t))
//     t >= '2024-04-01'       =  date_trunc('month', t) >= '2024-04-01'
// Weeks do not tile months, and hours tile days only in a zone whose clock jumps on the hour.
#pragma once

#include "analysis/form/expression.hpp"
#include "pg/memory.hpp"

namespace livemv {

// date_trunc(unit, time), as the parser would make it. A date becomes a timestamp.
Node* truncated(const Node* time, const char* unit);

// A stored expression that is the start of a bucket.
struct Bucket {
  const Node* definition;
  const Node* stored;
  const char* session_zone;  // the TimeZone that it is evaluated under, or null if unknown
  const List* known = NIL;   // conditions that its rows meet
};

// The buckets that stored fields of one time make together, the finest first: a year with its month
// or its quarter, and the year alone. Their `stored` is a date inside the bucket.
Vector<Bucket> buckets_of_fields(const Vector<Bucket>& calls);

// Whether it has one value throughout the statement, however often it is evaluated.
bool is_fixed(const Node* expr);

using SameValue = FunctionRef<bool(const Node*, const Node*)>;

// `expr`, a function of a time or a bound on one, as an expression on the stored bucket; or null.
Node* over_bucket(const Node* expr, const Bucket& bucket, SameValue same);

// For a bound on a time, the tighter bounds that admit the whole buckets within it, as a list; or
// null. Each is true or false for a time that meets the first.
Node* whole_buckets_of(const Node* bound, const Bucket& bucket, SameValue same);

}  // namespace livemv
