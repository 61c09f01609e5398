// A frame that starts with the partition is a running value, read at the frame's last row:
//
//   sum(x) OVER (ORDER BY at)      last_value(running sum) OVER (ORDER BY at RANGE CURRENT ROW)
#include "maintain/compile/window_calls.hpp"

#include "analysis/aggregate/calls.hpp"
#include "analysis/form/expression.hpp"
#include "maintain/compile/compiler.hpp"
#include "maintain/stages/reach.hpp"

namespace livemv {
namespace {

Node* stage_column(size_t column, const void* like) {
  return as_node(makeVar(1, static_cast<AttrNumber>(column + 1), exprType(as_node(like)), -1,
                         exprCollation(as_node(like)), 0));
}

// The server adds up a window's floats in the window's order, and so must the stage.
std::optional<Algebra> algebra_in_order(const Aggref* call) {
  if (call->aggfnoid == F_SUM_FLOAT8 || call->aggfnoid == F_SUM_FLOAT4) {
    const Oid add = call->aggfnoid == F_SUM_FLOAT8 ? F_FLOAT8PL : F_FLOAT4PL;
    return Algebra{only_when(call->aggfilter, nth<Expr>(arguments_of(call), 0)),
                   call_with_placeholders(add, 2, call->aggtype, InvalidOid), nullptr, nullptr,
                   cast<Const>(make_null_like(call))};
  }
  const std::optional<Algebra> algebra = algebra_of(call);
  return algebra && !algebra->rounds ? algebra : std::nullopt;
}

// Whether a frame's last row can be found from the current one. It may lie any number of rows
// before it under RANGE ... PRECEDING, and under an offset such as '1 month -29 days' FOLLOWING.
bool ends_nearby(const WindowClause* window) {
  if ((window->frameOptions & FRAMEOPTION_RANGE) == 0 || window->endOffset == nullptr) return true;
  const Const* offset = as<Const>(fold_expression(window->endOffset));
  if ((window->frameOptions & FRAMEOPTION_END_OFFSET_PRECEDING) != 0 || offset == nullptr)
    return false;
  if (offset->consttype != INTERVALOID || offset->constisnull) return true;
  const Interval* span = DatumGetIntervalP(offset->constvalue);
  return span->month >= 0 && span->day >= 0 && span->time >= 0;
}

}  // namespace

Node* WindowCalls::input(const void* expr) {
  Node* value = fold_expression(as_node(expr));
  return IsA(value, Const) ? value : read_as_output(rows_, expr, 0);
}

Node* WindowCalls::running(Windows::Running::Kind kind, const void* value, FuncExpr* merge) {
  const int column = value != nullptr ? find_or_add_output(rows_, value) : 0;
  auto found = std::ranges::find_if(how.running, [&](const Windows::Running& other) {
    return other.kind == kind && other.column == column && equal(other.merge, merge);
  });
  if (found == how.running.end()) found = how.running.insert(found, {kind, column, merge});
  return stage_column(list_length(rows_->targetList) + 1 + how.running.index_of(found),
                      value != nullptr ? value : int8_constant(0));
}

Node* WindowCalls::add_framed(WindowFunc* call, const WindowClause* window) {
  WindowClause* frame = copy(window);
  frame->startOffset = fold_expression(frame->startOffset);
  frame->endOffset = fold_expression(frame->endOffset);
  how.framed.push_back({call, frame});
  return stage_column(list_length(rows_->targetList) + running_count_ + how.framed.size(), call);
}

Node* WindowCalls::framed(const WindowFunc* call, const WindowClause* window) {
  WindowFunc* own = copy(call);
  own->args = NIL;
  for (Expr* argument : each<Expr>(call->args)) {
    const bool is_bare = IsA(argument, Var) || IsA(argument, Const);
    own->args = lappend(own->args, input(only_when(is_bare ? nullptr : call->aggfilter, argument)));
  }
  if (call->aggfilter != nullptr) own->aggfilter = as_expr(input(call->aggfilter));
  return add_framed(own, window);
}

Node* WindowCalls::at_end_of_frame(Node* value, const WindowClause* window) {
  WindowClause* last = copy(window);
  int& options = last->frameOptions;
  if ((options & FRAMEOPTION_ROWS) != 0 && (options & FRAMEOPTION_END_CURRENT_ROW) != 0)
    return value;
  options = (options & ~FRAMEOPTION_START_UNBOUNDED_PRECEDING) | FRAMEOPTION_NONDEFAULT |
            FRAMEOPTION_BETWEEN;
  if ((options & FRAMEOPTION_END_OFFSET_PRECEDING) != 0) {
    options |= FRAMEOPTION_START_OFFSET_PRECEDING;
    last->startOffset = last->endOffset;
  } else {
    options |= FRAMEOPTION_START_CURRENT_ROW;
  }
  WindowFunc* call = makeNode(WindowFunc);
  call->winfnoid = F_LAST_VALUE;
  call->wintype = exprType(value);
  call->wincollid = call->inputcollid = exprCollation(value);
  call->args = list_of(value);
  return add_framed(call, last);
}

Node* WindowCalls::running_aggregate(const Aggref* call, const WindowClause* window) {
  check_stack_depth();
  if (const std::optional<Algebra> algebra = algebra_in_order(call)) {
    Node* state = at_end_of_frame(
        running(Windows::Running::aggregate, algebra->lift, algebra->merge), window);
    FuncExpr* decode = copy(algebra->decode);
    if (decode == nullptr) return as_node(or_else(as_expr(state), algebra->empty));
    decode->args = list_of(state);
    return make_case(make_null_test(state, IS_NOT_NULL), decode, algebra->empty);
  }
  const Expr* parts = decompose(call);
  bool is_whole = parts != nullptr;
  Node* result = replace_nodes(parts, [&](Node* node, int depth) -> Node* {
    if (depth > 0 || !IsA(node, Aggref)) return nullptr;
    Node* part = running_aggregate(cast<Aggref>(node), window);
    is_whole &= part != nullptr;
    return part != nullptr ? part : node;
  });
  return is_whole ? result : nullptr;
}

Node* WindowCalls::result_of(const WindowFunc* call, const WindowClause* window) {
  Node* among_peers = stage_column(list_length(rows_->targetList), int8_constant(0));
  const auto row_number = [&] {
    return how.ordering.order.empty() ? among_peers : running(Windows::Running::row_number);
  };
  if (call->winfnoid == F_ROW_NUMBER) return row_number();
  if (call->winfnoid == F_DENSE_RANK_) return running(Windows::Running::dense_rank);
  if (call->winfnoid == F_RANK_) {
    const FuncExpr* earlier = call_function(F_INT8MI, list_of(row_number(), among_peers));
    return as_node(call_function(F_INT8PL, list_of(earlier, int8_constant(1))));
  }

  const int options = window->frameOptions;
  const bool runs = (options & FRAMEOPTION_START_UNBOUNDED_PRECEDING) != 0 &&
                    !covers_partition(window) && (options & FRAMEOPTION_EXCLUSION) == 0 &&
                    ends_nearby(window);
  Node* result = nullptr;
  if (runs && call->winagg) {
    result = running_aggregate(as_aggregate(call), window);
  } else if (runs && call->winfnoid == F_LAST_VALUE) {
    result = at_end_of_frame(read_as_output(rows_, linitial(call->args), 0), window);
  } else if (runs && call->winfnoid == F_FIRST_VALUE) {
    result = running(Windows::Running::first_value, linitial(call->args));
    if ((options & FRAMEOPTION_END_OFFSET_PRECEDING) != 0) result = at_end_of_frame(result, window);
  } else {
    result = framed(call, window);
  }
  return std::ranges::all_of(how.framed, Reach::is_bounded) ? result : nullptr;
}

}  // namespace livemv
