// A view that lifts a condition computes its expressions for rows that the query never showed them.
// So it must keep the conditions that guard one:
//     sum(total / qty)            WHERE qty <> 0        needs the condition, which reads its column
//     sum((payload->>'ms')::int)  WHERE kind = 'timing' may need it: a label can decide a format
//     sum((payload->>'ms')::int)  WHERE tenant = 7      is taken not to, as for any id or time
#include "advise/guards.hpp"

#include "advise/estimate.hpp"
#include "analysis/definition/effects.hpp"
#include "analysis/form/safety.hpp"

namespace livemv::advise {
namespace {

// Built-ins that fail only for constants with which the query would fail too, or on overflow.
bool is_total(const FuncExpr* call) {
  constexpr std::array<std::string_view, 16> names{
      "abs",   "btrim",   "ceil",  "floor",      "initcap",   "left",  "length", "lower",
      "right", "to_char", "round", "split_part", "substring", "trunc", "upper",  "width_bucket"};
  const bool on_time = is_time(call->funcresulttype) ||
                       (call->args != NIL && is_time(exprType(as_node(llast(call->args)))));
  return !may_raise(call) || (on_time && call->funcid != F_TO_DATE) ||
         call->funcformat == COERCE_IMPLICIT_CAST ||
         std::ranges::count(names, std::string_view(get_func_name(call->funcid))) > 0;
}

bool may_fail(const Node* expr) {
  return !find_effects(as_node(expr)).functions.empty() || any_node(expr, [](Node* node, int) {
    if (const auto* operation = as<OpExpr>(node)) {
      const std::string_view name = get_opname(operation->opno);
      return (name == "/" || name == "%" || name == "^") && !IsA(llast(operation->args), Const);
    }
    const auto* call = as<FuncExpr>(node);
    return call != nullptr ? !is_total(call) : IsA(node, CoerceViaIO) || IsA(node, CoerceToDomain);
  });
}

}  // namespace

List* guards_of(const Node* expr, const List* conditions) {
  if (!may_fail(expr)) return NIL;
  const List* operands = columns_read(expr);
  const auto may_decide = [&](const Var* column) {
    const Oid type = column->vartype;
    return list_member(operands, column) || !(is_integer(type) || is_time(type) || type == UUIDOID);
  };
  List* guards = NIL;
  for (Node* condition : each<Node>(conditions)) {
    for (const Var* column : each<Var>(columns_read(condition))) {
      if (may_decide(column)) guards = list_append_unique(guards, condition);
    }
  }
  return guards;
}

}  // namespace livemv::advise
