#include "catalog/operand_types.hpp"

#include "pg/clauses.hpp"

namespace livemv {
namespace {

// What an operation makes of its operands. Each tells apart more types than the one before.
enum class Use { identity, order, exact_arithmetic, other };

Use use_of(std::string_view name) {
  const auto is_among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, name) > 0;
  };
  if (is_among({"=", "<>"})) return Use::identity;
  if (is_among({"<", "<=", ">", ">=", "min", "max", "date_trunc", "date_part", "extract"}))
    return Use::order;
  if (is_among({"+", "-", "*", "%", "abs", "mod", "sum", "avg", "variance", "var_samp", "var_pop",
                "stddev", "stddev_samp", "stddev_pop"})) {
    return Use::exact_arithmetic;
  }
  return Use::other;
}

Oid representative(Oid type, Use use) {
  // A dump keeps no other type's OID.
  if (type >= FirstGenbkiObjectId) return InvalidOid;
  // A cast to date is how a day is taken from a time, so no other type stands in for a date.
  if (type == DATEOID) return DATEOID;
  if (use == Use::identity) return ANYOID;
  switch (type) {
    case INT2OID:
    case INT4OID:
    case INT8OID:
      return use == Use::other ? INT8OID : NUMERICOID;
    case FLOAT4OID:
    case FLOAT8OID:
      return use == Use::order ? NUMERICOID : FLOAT8OID;
    case TIMESTAMPTZOID:
      return TIMESTAMPOID;
    default:
      return type;
  }
}

struct Operand {
  Oid representative;
  Oid type;
  Use use;
  const char* operation;

  bool may_replace(Oid before) const {
    return before == representative || (type == DATEOID && use <= Use::order &&
                                        before == livemv::representative(TIMESTAMPOID, use));
  }
};

class Operands {
 public:
  explicit Operands(const Query* query) {
    any_node(query, [&](Node* node, int /*depth*/) { return visit(node), false; });
  }

  Vector<Operand> found;

 private:
  void add(Oid type, Use use, const char* operation) {
    found.push_back({representative(type, use), type, use, operation});
  }

  void add_call(Oid function, const char* name, const char* kind) {
    Oid* types = nullptr;
    int count = 0;
    get_func_signature(function, &types, &count);
    for (int i = 0; i < count; ++i) add(types[i], use_of(name), psprintf("%s %s", kind, name));
  }

  void add_function(Oid function) { add_call(function, get_func_name(function), "function"); }
  void add_operator(Oid op) { add_call(get_opcode(op), get_opname(op), "operator"); }

  void add_clauses(const List* clauses, Use use) {
    for (const SortGroupClause* clause : each<SortGroupClause>(clauses)) {
      Oid type = InvalidOid;
      op_input_types(clause->eqop, &type, &type);
      add(type, use, use == Use::order ? "a sort" : "a grouping");
    }
  }

  void visit_level(const Query* query) {
    add_clauses(query->groupClause, Use::identity);
    add_clauses(query->distinctClause, Use::identity);
    if (has_limit(query) || query->hasDistinctOn) add_clauses(query->sortClause, Use::order);
    for (const WindowClause* window : each<WindowClause>(query->windowClause)) {
      add_clauses(window->partitionClause, Use::identity);
      add_clauses(window->orderClause, Use::order);
    }
  }

  // Casts are passed over, since they come and go with the types.
  void visit(Node* node) {
    if (const auto* call = as<FuncExpr>(node)) {
      if (call->funcformat != COERCE_EXPLICIT_CAST && call->funcformat != COERCE_IMPLICIT_CAST)
        add_function(call->funcid);
    } else if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr)) {
      add_operator(reinterpret_cast<OpExpr*>(node)->opno);
    } else if (const auto* test = as<ScalarArrayOpExpr>(node)) {
      add_operator(test->opno);
    } else if (const auto* rows = as<RowCompareExpr>(node)) {
      for (const Oid op : each<Oid>(rows->opnos)) add_operator(op);
    } else if (const auto* extreme = as<MinMaxExpr>(node)) {
      add(getBaseType(extreme->minmaxtype), Use::order, "GREATEST or LEAST");
    } else if (const auto* aggregate = as<Aggref>(node)) {
      add_function(aggregate->aggfnoid);
      add_clauses(aggregate->aggdistinct, Use::identity);
      add_clauses(aggregate->aggorder, Use::order);
    } else if (const auto* window = as<WindowFunc>(node)) {
      add_function(window->winfnoid);
    } else if (const auto* operation = as<SetOperationStmt>(node)) {
      add_clauses(operation->groupClauses, Use::identity);
    } else if (const auto* level = as<Query>(node)) {
      visit_level(level);
    }
  }
};

}  // namespace

Vector<Oid> operand_types(const Query* query) {
  Vector<Oid> types;
  for (const Operand& operand : Operands(query).found) types.push_back(operand.representative);
  return types;
}

void require_operand_types(const Query* query, const Vector<Oid>& before) {
  const Vector<Operand> operands = Operands(query).found;
  // Another major version may build another tree from the text, in which places say nothing.
  const bool same_shape = operands.size() == before.size();
  for (size_t i = 0; i < operands.size(); ++i) {
    const Operand& operand = operands[i];
    const auto fits = [&](Oid type) { return operand.may_replace(type); };
    if (same_shape ? fits(before[i]) : std::ranges::any_of(before, fits)) continue;
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("%s would work on type %s, which may change the view's answer",
                   operand.operation, format_type_be(operand.type)),
            errdetail("PostgreSQL does not store a cast to the type that a value has already, so "
                      "the definition may have had one there."),
            errhint("Use livemv.redefine() to cast the operand to the type that is meant."));
  }
}

}  // namespace livemv
