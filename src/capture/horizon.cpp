#include "capture/horizon.hpp"

#include "analysis/form/expression.hpp"
#include "analysis/time/zones.hpp"
#include "capture/journal.hpp"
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
  const Journal journal(view, Access::peek);
  if (!journal.is_open()) return horizon;
  journal.scan(SnapshotSelf, EntryKind::horizon, [&](const Entry& entry) {
    horizon.position_ = std::max(horizon.position_, entry.at);
    horizon.late_changes_ = std::max(horizon.late_changes_, entry.late_changes);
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

Query* Horizon::with_frozen_rows(Query* query) const {
  Query* following = select_all(subquery_entry(query));
  BooleanTest* follows = makeNode(BooleanTest);
  follows->arg = as_expr(is_passed_by(1));
  follows->booltesttype = IS_NOT_FALSE;
  follows->location = -1;
  add_condition(following, follows);

  Query* frozen = select_all(relation_entry(table_, false));
  add_condition(frozen, make_notclause(as_expr(is_passed_by(1))));
  seal(frozen);
  return union_all(list_of(following, frozen));
}

void Horizon::hold(const LiveView& view) const {
  const Journal journal(view, Access::write);
  if (journal.is_open())
    journal.replace({.kind = EntryKind::horizon, .at = position_, .late_changes = late_changes_});
}

void Horizon::record(const LiveView& view, uint64 late_changes) const {
  const Journal journal(view, Access::write);
  journal.replace(
      {.kind = EntryKind::horizon, .at = position_, .late_changes = late_changes_ + late_changes});
}

}  // namespace livemv
