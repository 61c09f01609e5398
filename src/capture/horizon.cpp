#include "capture/horizon.hpp"

#include "analysis/form/expression.hpp"
#include "analysis/time/zones.hpp"
#include "pg/query.hpp"
#include "pg/scoped.hpp"
#include "pg/seal.hpp"

namespace livemv {
namespace {

// The server's own AT TIME ZONE would take a name such as CET for an abbreviation.
int64 converted(PGFunction cast, int64 time, const char* zone) {
  pg_tz* rules = rules_of_setting(zone);
  if (rules == nullptr) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("time zone \"%s\" not recognized", zone));
  }
  with_value(session_timezone, rules,
             [&] { time = DatumGetTimestamp(DirectFunctionCall1(cast, TimestampGetDatum(time))); });
  return time;
}

// Months and days are counted on the wall clock, as in now() - interval.
TimestampTz ago(const Interval& age, const char* zone) {
  const Interval calendar{0, age.day, age.month};
  TimestampTz time = GetCurrentTimestamp();
  if (age.day != 0 || age.month != 0) {
    const Datum wall = TimestampGetDatum(converted(timestamptz_timestamp, time, zone));
    const Datum moved =
        DirectFunctionCall2(timestamp_mi_interval, wall, PointerGetDatum(&calendar));
    time = converted(timestamp_timestamptz, DatumGetTimestamp(moved), zone);
  }
  return time - age.time;
}

}  // namespace

Horizon::Horizon(Oid table, const Freezing& freezing)
    : table_(table), zone_(freezing.zone), attno_(get_attnum(table, freezing.column)) {
  type_ = attno_ > 0 ? getBaseType(get_atttype(table, attno_)) : InvalidOid;
  if (type_ != DATEOID && type_ != TIMESTAMPOID && type_ != TIMESTAMPTZOID) {
    ereport(ERROR, errcode(attno_ > 0 ? ERRCODE_DATATYPE_MISMATCH : ERRCODE_UNDEFINED_COLUMN),
            errmsg("table \"%s\" needs a column \"%s\" of type date, timestamp or timestamptz",
                   get_rel_name(table), freezing.column),
            errdetail("That column tells which rows are frozen."));
  }
  const TimestampTz time = ago(freezing.older_than, zone_);
  position_ =
      std::max(freezing.least,
               type_ == TIMESTAMPTZOID ? time : converted(timestamptz_timestamp, time, zone_));
}

std::optional<Horizon> Horizon::of(const LiveView& view) {
  if (!view.freezing) return std::nullopt;
  Horizon horizon(view.relid, *view.freezing);
  if (!view.populated) horizon.excuse_differences();
  const Journal journal(view, Access::peek);
  if (!journal.is_open()) return horizon;
  journal.scan(SnapshotSelf, EntryKind::horizon, [&](const Entry& entry) {
    horizon.position_ = std::max(horizon.position_, entry.at);
    horizon.late_changes_ = std::max(horizon.late_changes_, entry.late_changes);
    if (entry.late_rows != nullptr) horizon.late_rows_ |= *entry.late_rows;
    return true;
  });
  return horizon;
}

TimestampTz Horizon::instant() const {
  return type_ == TIMESTAMPTZOID ? position_ : converted(timestamp_timestamptz, position_, zone_);
}

// As a value of the column's type.
int64 Horizon::first_to_follow() const {
  if (type_ != DATEOID) return position_;
  return position_ / USECS_PER_DAY + (position_ % USECS_PER_DAY > 0 ? 1 : 0);
}

bool Horizon::is_frozen(Datum value, bool is_null) const {
  return !is_null &&
         (type_ == DATEOID ? DatumGetDateADT(value) : DatumGetTimestamp(value)) < first_to_follow();
}

Node* Horizon::is_passed_by(int rtindex) const {
  Oid declared = InvalidOid;
  int32 typmod = -1;
  Oid collation = InvalidOid;
  get_atttypetypmodcoll(table_, attno_, &declared, &typmod, &collation);
  Expr* column = as_expr(makeVar(rtindex, attno_, declared, typmod, collation, 0));
  if (declared != type_)
    column = as_expr(makeRelabelType(column, type_, -1, InvalidOid, COERCE_IMPLICIT_CAST));
  const Datum first = type_ == DATEOID ? DateADTGetDatum(static_cast<DateADT>(first_to_follow()))
                                       : TimestampGetDatum(first_to_follow());
  return make_comparison(column, BTGreaterEqualStrategyNumber,
                         makeConst(type_, -1, InvalidOid, get_typlen(type_), first, false, true));
}

Query* Horizon::frozen_rows_of(RangeTblEntry* entry) const {
  Query* frozen = select_all(entry);
  add_condition(frozen, make_notclause(as_expr(is_passed_by(1))));
  if (entry->rtekind == RTE_RELATION) seal(frozen);
  return frozen;
}

Query* Horizon::with_frozen_rows(Query* query) const {
  Query* following = select_all(subquery_entry(query));
  BooleanTest* follows = makeNode(BooleanTest);
  follows->arg = as_expr(is_passed_by(1));
  follows->booltesttype = IS_NOT_FALSE;
  follows->location = -1;
  add_condition(following, follows);
  return union_all(list_of(following, frozen_rows_of(relation_entry(table_, false))));
}

void Horizon::leave_out(uint32 row_hash, int64 weight) {
  has_left_out_ = true;
  if (weight <= 0) return;
  const size_t bit = murmurhash32(row_hash) % late_rows_.size();
  if (!counted_[bit]) late_changes_ += weight;
  late_rows_.set(bit);
}

void Horizon::start_recount() {
  counted_ = std::exchange(late_rows_, {});
  has_left_out_ |= counted_.any();
}

void Horizon::record(const LiveView& view) const {
  const Journal journal(view, Access::write);
  if (!journal.is_open()) return;
  journal.replace({.kind = EntryKind::horizon,
                   .at = position_,
                   .late_changes = late_changes_,
                   .late_rows = late_rows_.any() ? &late_rows_ : nullptr});
}

}  // namespace livemv
