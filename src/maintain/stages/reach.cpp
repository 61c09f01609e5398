#include "maintain/stages/reach.hpp"

#include "analysis/form/expression.hpp"

namespace livemv {
namespace {

// The offset of lag or lead, negative for the rows before. None for any other call.
std::optional<const Node*> shift_of(const WindowFunc* call, int& sign) {
  const std::string_view name =
      call->winagg || call->winfnoid >= FirstGenbkiObjectId ? "" : get_func_name(call->winfnoid);
  if (name != "lag" && name != "lead") return std::nullopt;
  sign = name == "lag" ? -1 : 1;
  return list_length(call->args) > 1 ? nth<Node>(call->args, 1) : make_bigint(1);
}

// The server's other window functions read the whole partition, and a user's may.
bool reads_its_frame(const WindowFunc* call) {
  return call->winagg || call->winfnoid == F_FIRST_VALUE || call->winfnoid == F_LAST_VALUE ||
         call->winfnoid == F_NTH_VALUE;
}

bool is_usable_offset(const Node* offset) {
  const Const* constant = as<Const>(offset);
  return offset == nullptr || (constant != nullptr && !constant->constisnull);
}

// A month or a local day before a later time may be an earlier time. The server never moves a frame
// back, so a row's frame then depends on the rows that are up to this long before it.
std::optional<Interval> disorder_of(const Node* offset, Oid order_type) {
  if (offset == nullptr || exprType(offset) != INTERVALOID) return std::nullopt;
  const Interval* span = DatumGetIntervalP(cast<Const>(offset)->constvalue);
  if (span->month != 0) return Interval{.day = 5};
  if (span->day != 0 && order_type == TIMESTAMPTZOID) return Interval{.time = 25 * USECS_PER_HOUR};
  return std::nullopt;
}

}  // namespace

bool Reach::is_bounded(const Windows::Framed& framed) {
  int sign = 0;
  if (const auto shift = shift_of(framed.call, sign)) return integer_value(*shift).has_value();
  const WindowClause* frame = framed.frame;
  constexpr int unbounded =
      FRAMEOPTION_START_UNBOUNDED_PRECEDING | FRAMEOPTION_END_UNBOUNDED_FOLLOWING;
  return reads_its_frame(framed.call) && (frame->frameOptions & unbounded) == 0 &&
         is_usable_offset(frame->startOffset) && is_usable_offset(frame->endOffset);
}

Reach::Reach(const Windows& how, TupleDesc columns) {
  if (!how.ordering.order.empty()) column_ = how.ordering.order.front().column;
  for (const Windows::Framed& framed : how.framed)
    add(framed, getBaseType(TupleDescAttr(columns, column_)->atttypid));
}

void Reach::add_range(Side side, Oid function, const WindowClause* frame, Datum offset) {
  auto* info = create<FmgrInfo>();
  fmgr_info(function, info);
  ranges_[side].push_back({info, frame->inRangeColl, offset, frame->inRangeAsc});
}

void Reach::add(const Windows::Framed& framed, Oid order_type) {
  const auto extend = [](int64& limit, int64 distance) { limit = std::max(limit, distance); };
  int sign = 0;
  if (const auto shift = shift_of(framed.call, sign)) {
    const int64 offset = sign * *integer_value(*shift);
    return extend(limits_[offset < 0 ? before : after].rows, std::abs(offset));
  }

  const WindowClause* frame = framed.frame;
  const int options = frame->frameOptions;
  const bool by_rows = (options & FRAMEOPTION_ROWS) != 0;
  const Oid function =
      OidIsValid(frame->startInRangeFunc) ? frame->startInRangeFunc : frame->endInRangeFunc;
  std::optional<Interval> disorder = disorder_of(frame->startOffset, order_type);
  if (!disorder || disorder->day == 0) {
    if (const auto other = disorder_of(frame->endOffset, order_type)) disorder = other;
  }
  for (const Side side : {before, after}) {
    const int outward =
        side == before ? FRAMEOPTION_START_OFFSET_PRECEDING : FRAMEOPTION_END_OFFSET_FOLLOWING;
    const Const* offset = (options & outward) != 0
                              ? cast<Const>(side == before ? frame->startOffset : frame->endOffset)
                              : nullptr;
    if (!by_rows) extend(limits_[side].groups, 0);
    if (disorder) {
      const Datum margin = IntervalPGetDatum(create<Interval>(*disorder));
      add_range(side, function, frame,
                offset != nullptr ? DirectFunctionCall2(interval_pl, offset->constvalue, margin)
                                  : margin);
    } else if (offset != nullptr && (options & FRAMEOPTION_RANGE) != 0) {
      add_range(side, side == before ? frame->startInRangeFunc : frame->endInRangeFunc, frame,
                offset->constvalue);
    } else if (offset != nullptr) {
      extend(by_rows ? limits_[side].rows : limits_[side].groups,
             DatumGetInt64(offset->constvalue));
    }
  }
}

bool Reach::covers(Side side, Row row, Row other, Distance distance) const {
  if (distance.rows <= limits_[side].rows || distance.groups <= limits_[side].groups) return true;
  return std::ranges::any_of(ranges_[side], [&](const Range& range) {
    const bool subtracts = (side == before) == range.is_ascending;
    return !row.nulls[column_] && !other.nulls[column_] &&
           DatumGetBool(FunctionCall5Coll(range.in_range, range.collation, other.values[column_],
                                          row.values[column_], range.offset,
                                          BoolGetDatum(subtracts), BoolGetDatum(!subtracts)));
  });
}

}  // namespace livemv
