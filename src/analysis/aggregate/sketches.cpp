#include "analysis/aggregate/sketches.hpp"

#include "analysis/aggregate/calls.hpp"
#include "analysis/form/expression.hpp"
#include "pg/catalogs.hpp"

namespace livemv {
namespace {

struct Family {
  const char* extension;
  const char* gather;
  const char* combine;
  bool counts_nulls;
  bool is_exact;
};

constexpr std::array families{
    Family{"hll", "hll_add_agg", "hll_union_agg", true, true},
    Family{"hll", "hll_union_agg", "hll_union_agg", false, true},
    Family{"tdigest", "tdigest", "tdigest", false, false},
};

bool belongs_to(Oid function, const char* extension) {
  const Oid owner = get_extension_oid(extension, true);
  return OidIsValid(owner) && getExtensionOfObject(ProcedureRelationId, function) == owner;
}

// The aggregate of this name and these types in the same extension as `known`, or invalid.
Oid sibling_of(Oid known, const char* name, const Vector<Oid>& types) {
  const Oid found =
      GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
                      PointerGetDatum(buildoidvector(types.data(), static_cast<int>(types.size()))),
                      ObjectIdGetDatum(get_func_namespace(known)));
  const bool is_sibling = OidIsValid(found) && get_func_prokind(found) == PROKIND_AGGREGATE &&
                          getExtensionOfObject(ProcedureRelationId, found) ==
                              getExtensionOfObject(ProcedureRelationId, known);
  return is_sibling ? found : InvalidOid;
}

bool is_plain_call(const Aggref* call) {
  return !is_built_in(call->aggfnoid) && call->aggdistinct == NIL && call->aggorder == NIL;
}

// Null unless every argument from this one on is a constant that is not NULL.
std::optional<List*> constants_from(const Aggref* call, int first) {
  List* constants = NIL;
  for (const Node* argument : each<Node>(list_copy_tail(arguments_of(call), first))) {
    const Const* constant = as<Const>(fold_expression(argument));
    if (constant == nullptr || constant->constisnull) return std::nullopt;
    constants = lappend(constants, copy(constant));
  }
  return constants;
}

// Runs an aggregate with an internal state, in the current context, as the executor would.
class Run {
 public:
  Run(Oid aggregate, const List* options)
      : row_(form_of<FormData_pg_aggregate>(required_row(AGGFNOID, aggregate))),
        call_(static_cast<FunctionCallInfo>(
            palloc0(SizeForFunctionCallInfo(2 + list_length(options))))) {
    AggState* node = makeNode(AggState);
    node->curaggcontext = makeNode(ExprContext);
    node->curaggcontext->ecxt_per_tuple_memory = CurrentMemoryContext;
    fmgr_info(row_->aggtransfn, &function_);
    InitFunctionCallInfoData(*call_, &function_, 2, InvalidOid, as_node(node), nullptr);
    call_->args[0].isnull = true;
    for (const Const* option : each<Const>(options))
      call_->args[call_->nargs++] = {option->constvalue, false};
  }

  void add(NullableDatum value) {
    CHECK_FOR_INTERRUPTS();
    call_->args[1] = value;
    call_->args[0].value = invoke();
    call_->args[0].isnull = call_->isnull;
  }

  Datum result() {
    fmgr_info(row_->aggfinalfn, &function_);
    call_->nargs = 1;
    const Datum sketch = invoke();
    if (call_->isnull) {
      ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
              errmsg("%s() gave NULL for values that are not", get_func_name(row_->aggfnoid)));
    }
    return sketch;
  }

 private:
  Datum invoke() {
    call_->isnull = false;
    return FunctionCallInvoke(call_);
  }

  const FormData_pg_aggregate* row_;
  FunctionCallInfo call_;
  FmgrInfo function_{};
};

// The one element of an array of hashes, each of which is eight bytes.
NullableDatum only_element(Datum array) {
  int first = 1;
  NullableDatum element{};
  element.value = array_get_element(array, 1, &first, -1, sizeof(int64), true, TYPALIGN_DOUBLE,
                                    &element.isnull);
  return element;
}

}  // namespace

bool is_sketching_aggregate(Oid function) {
  return std::ranges::any_of(families, [&](const Family& family) {
    return strcmp(get_func_name(function), family.gather) == 0 &&
           belongs_to(function, family.extension);
  });
}

std::optional<Algebra> sketch_algebra(const Aggref* call) {
  if (!is_plain_call(call) || !is_sketching_aggregate(call->aggfnoid)) return std::nullopt;
  const std::string_view name = get_func_name(call->aggfnoid);
  const Family& family = *std::ranges::find(families, name, &Family::gather);
  const Oid combine = sibling_of(call->aggfnoid, family.combine, {call->aggtype});
  const std::optional<List*> options = constants_from(call, 1);
  if (!OidIsValid(combine) || !options) return std::nullopt;

  Expr* lift = copy(nth<TargetEntry>(call->args, 0)->expr);
  if (family.counts_nulls) {
    ArrayExpr* array = makeNode(ArrayExpr);
    array->element_typeid = exprType(as_node(lift));
    array->array_typeid = get_array_type(array->element_typeid);
    array->elements = list_of(lift);
    array->location = -1;
    lift = as_expr(array);
  }
  return Algebra{.lift = only_when(call->aggfilter, lift),
                 .empty = makeNullConst(call->aggtype, -1, InvalidOid),
                 .sketch = create<Sketch>(call->aggfnoid, *options, combine, family.counts_nulls,
                                          family.is_exact)};
}

Expr* roll_up_statistic(const Aggref* call, FunctionRef<Node*(const Aggref*)> partial_of) {
  if (!is_plain_call(call) || !belongs_to(call->aggfnoid, "tdigest")) return nullptr;
  // A digest of values takes a compression after them, and a digest of digests takes none.
  const List* arguments = arguments_of(call);
  const bool has_values = exprType(nth<Node>(arguments, 0)) == FLOAT8OID;
  const int leading = has_values ? 2 : 1;
  const std::optional<List*> options = constants_from(call, leading);
  if (!options || *options == NIL) return nullptr;

  Vector<Oid> types;
  for (const Node* argument : each<Node>(arguments)) types.push_back(exprType(argument));
  const Oid digest =
      sibling_of(call->aggfnoid, "tdigest", {types.begin(), types.begin() + leading});
  if (!OidIsValid(digest)) return nullptr;
  Node* partial = partial_of(
      call_aggregate(digest, list_truncate(list_copy(arguments), leading), call->aggfilter));
  types.erase(types.begin() + 1, types.begin() + leading);
  types.front() = get_func_rettype(digest);
  const Oid statistic = sibling_of(call->aggfnoid, get_func_name(call->aggfnoid), types);
  if (partial == nullptr || !OidIsValid(statistic)) return nullptr;
  return as_expr(call_aggregate(statistic, lcons(partial, *options)));
}

Datum add_to_sketch(const Sketch& sketch, std::optional<Datum> earlier,
                    std::span<const Datum> values) {
  MemoryContext caller = CurrentMemoryContext;
  Datum result = 0;
  Scratch().run([&] {
    Run batch(sketch.gather, sketch.options);
    for (const Datum value : values)
      batch.add(sketch.counts_nulls ? only_element(value) : NullableDatum{value, false});
    result = batch.result();
    if (earlier) {
      Run both(sketch.combine, NIL);
      both.add({*earlier, false});
      both.add({result, false});
      result = both.result();
    }
    const InContext scope(caller);
    result = datumCopy(result, false, -1);
  });
  return result;
}

}  // namespace livemv
