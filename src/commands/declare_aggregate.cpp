// declare_aggregate and undeclare_aggregate. What is checked is the shape of a declaration. That
// its functions obey the laws is its owner's word, as IMMUTABLE is.
#include "commands/declare_aggregate.hpp"
#include "analysis/aggregate/calls.hpp"
#include "analysis/aggregate/declared.hpp"
#include "catalog/config_table.hpp"
#include "ddl/ddl_events.hpp"
#include "ddl/follow.hpp"
#include "pg/catalogs.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

constexpr ConfigTable declarations(declarations_table);

const FormData_pg_proc* function_row(Oid function) {
  HeapTuple row = cached_row(PROCOID, function);
  if (row == nullptr) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
            errmsg("function with OID %u does not exist", function));
  }
  return form_of<FormData_pg_proc>(row);
}

Vector<Oid> argument_types(Oid function) {
  const auto* row = function_row(function);
  const std::span types(row->proargtypes.values, row->pronargs);
  return {types.begin(), types.end()};
}

class Checker {
 public:
  explicit Checker(Declaration& declaration)
      : declaration_(declaration),
        aggregate_(form_of<FormData_pg_aggregate>(required_row(AGGFNOID, declaration.aggregate))),
        arguments_(argument_types(declaration.aggregate)),
        result_(get_func_rettype(declaration.aggregate)) {}

  // Checks the declaration, and fills in what the aggregate's own definition already says.
  void run() {
    check_aggregate();
    if (OidIsValid(declaration_.decompose) || !declaration_.parts.empty()) {
      check_decomposition();
    } else {
      check_algebra();
    }
  }

 private:
  [[noreturn]] void reject(const char* detail, const char* hint = nullptr,
                           int code = ERRCODE_INVALID_FUNCTION_DEFINITION) const {
    ereport(ERROR, errcode(code),
            errmsg("cannot declare the algebra of %s", format_procedure(declaration_.aggregate)),
            errdetail("%s", detail), hint != nullptr ? errhint("%s", hint) : 0);
  }

  void check_aggregate() const {
    const auto unsupported = [&](const char* detail, const char* hint) {
      reject(detail, hint, ERRCODE_FEATURE_NOT_SUPPORTED);
    };
    if (is_built_in(declaration_.aggregate)) {
      unsupported("It is built in.", "Create an aggregate of your own, and declare that.");
    }
    if (aggregate_->aggkind != AGGKIND_NORMAL) {
      unsupported("It is an ordered-set aggregate.", nullptr);
    }
    const auto is_pseudo = [](Oid type) { return get_typtype(type) == TYPTYPE_PSEUDO; };
    if (is_pseudo(result_) || std::ranges::any_of(arguments_, is_pseudo)) {
      unsupported("It takes or returns a pseudo-type.", "Create one aggregate for each type.");
    }
  }

  void check_callable(const char* role, Oid oid) const {
    const char* name = format_procedure(oid);
    if (function_row(oid)->provolatile != PROVOLATILE_IMMUTABLE) {
      reject(psprintf("The %s function %s is not IMMUTABLE.", role, name));
    }
    if (!anybody_may_execute(oid)) {
      reject(psprintf("The %s function %s is not executable by PUBLIC.", role, name),
             "Grant it: the owners and the readers of views call it.");
    }
  }

  void check_function(const char* role, Oid oid, const Vector<Oid>& arguments, Oid result,
                      bool strict) const {
    const auto* function = function_row(oid);
    if (function->prokind != PROKIND_FUNCTION || function->proretset ||
        argument_types(oid) != arguments || function->prorettype != result) {
      StringInfo types = makeStringInfo();
      for (const Oid type : arguments) {
        appendStringInfo(types, "%s%s", types->len > 0 ? ", " : "", format_type_be(type));
      }
      reject(psprintf("The %s function %s must take (%s) and return %s.", role,
                      format_procedure(oid), types->data, format_type_be(result)),
             nullptr, ERRCODE_DATATYPE_MISMATCH);
    }
    if (strict && !function->proisstrict) {
      reject(psprintf("The %s function %s is not STRICT.", role, format_procedure(oid)));
    }
    check_callable(role, oid);
  }

  void check_algebra() {
    Declaration& it = declaration_;
    const bool own_state = !OidIsValid(it.lift);
    const Oid state = own_state ? aggregate_->aggtranstype : function_row(it.lift)->prorettype;
    if (get_typtype(state) == TYPTYPE_PSEUDO) {
      reject(psprintf("A state of type %s cannot be stored.", format_type_be(state)),
             "Name a lift function that returns a state of another type.",
             ERRCODE_FEATURE_NOT_SUPPORTED);
    }
    if (own_state) {
      check_callable("transition", aggregate_->aggtransfn);
      if (!OidIsValid(it.merge)) it.merge = aggregate_->aggcombinefn;
      if (!OidIsValid(it.decode)) it.decode = aggregate_->aggfinalfn;
    } else {
      check_function("lift", it.lift, arguments_, state, false);
    }
    if (!OidIsValid(it.merge)) {
      reject("It has no merge function.", "Name one, or give decompose and parts.",
             ERRCODE_INVALID_PARAMETER_VALUE);
    }
    check_function("merge", it.merge, {state, state}, state, true);
    if (OidIsValid(it.negate)) check_function("negate", it.negate, {state}, state, true);
    if (OidIsValid(it.decode)) {
      check_function("decode", it.decode, {state}, result_, true);
    } else if (state != result_) {
      reject(psprintf("Its state is of type %s and its result of type %s.", format_type_be(state),
                      format_type_be(result_)),
             "Name a decode function.", ERRCODE_DATATYPE_MISMATCH);
    }
    if (it.selects && OidIsValid(it.negate)) {
      reject("A merge that selects one of its arguments has no inverse.", nullptr,
             ERRCODE_INVALID_PARAMETER_VALUE);
    }
    it.empty = result_over_no_rows();
  }

  const char* result_over_no_rows() const {
    StringInfo call = makeStringInfo();
    const auto* aggregate = function_row(declaration_.aggregate);
    for (size_t i = 0; i < arguments_.size(); ++i) {
      const bool variadic = i + 1 == arguments_.size() && OidIsValid(aggregate->provariadic);
      appendStringInfo(call, "%s%sNULL::%s", i > 0 ? ", " : "", variadic ? "VARIADIC " : "",
                       format_type_be_qualified(arguments_[i]));
    }
    const char* query =
        psprintf("SELECT %s(%s) WHERE false",
                 quote_qualified_identifier(get_namespace_name(aggregate->pronamespace),
                                            NameStr(aggregate->proname)),
                 arguments_.empty() ? "*" : call->data);

    // The value is printed in a spelling that reads back the same under any settings.
    const std::initializer_list<SettingValue> spelling{
        {"DateStyle", "ISO"}, {"IntervalStyle", "iso_8601"}, {"extra_float_digits", "3"}};
    const char* value = nullptr;
    with_settings(spelling, [&] {
      MemoryContext caller = CurrentMemoryContext;
      SPI_connect();
      if (SPI_execute(query, true, 1) != SPI_OK_SELECT) elog(ERROR, "could not run %s", query);
      value = SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1);
      if (value != nullptr) value = MemoryContextStrdup(caller, value);
      SPI_finish();
    });

    if (value != nullptr && !has_plain_input(result_)) {
      reject(psprintf("Over no rows it gives a value of type %s, which is not a base type.",
                      format_type_be(result_)),
             "Make it give NULL over no rows.", ERRCODE_FEATURE_NOT_SUPPORTED);
    }
    return value;
  }

  Oid checked_part(Oid part) const {
    const Vector<Oid> declared = argument_types(part);
    const bool fits = function_row(part)->prokind == PROKIND_AGGREGATE &&
                      declared.size() == arguments_.size() &&
                      std::ranges::equal(arguments_, declared, [](Oid given, Oid wanted) {
                        return given == wanted || wanted == ANYOID ||
                               (IsPolymorphicType(wanted) && IsBinaryCoercible(given, wanted));
                      });
    if (!fits) {
      reject(psprintf("The part %s is not an aggregate of the same arguments.",
                      format_procedure(part)),
             nullptr, ERRCODE_DATATYPE_MISMATCH);
    }
    List* placeholders = NIL;
    for (const Oid type : arguments_) {
      placeholders = lappend(placeholders, makeNullConst(type, -1, get_typcollation(type)));
    }
    const Aggref* call = call_sibling(call_aggregate(declaration_.aggregate, placeholders), part);
    if (part == declaration_.aggregate || !algebra_of(call)) {
      reject(psprintf("The part %s has no algebra.", format_procedure(part)), "Declare it first.");
    }
    check_callable("part", part);
    return call->aggtype;
  }

  void check_decomposition() const {
    const Declaration& it = declaration_;
    if (!OidIsValid(it.decompose) || it.parts.empty() || OidIsValid(it.lift) ||
        OidIsValid(it.merge) || OidIsValid(it.negate) || OidIsValid(it.decode) || it.selects) {
      reject("The options decompose and parts go together, and with no other.", nullptr,
             ERRCODE_INVALID_PARAMETER_VALUE);
    }
    Vector<Oid> results;
    for (const Oid part : it.parts) results.push_back(checked_part(part));
    check_function("decompose", it.decompose, results, result_, false);
  }

  Declaration& declaration_;
  const FormData_pg_aggregate* aggregate_;
  Vector<Oid> arguments_;
  Oid result_;
};

template <size_t... Columns>
void insert_row(const DeclarationRow& row, std::index_sequence<Columns...> /*columns*/) {
  declarations.insert({row[Columns]...});
}

void forget_dropped_aggregates() {
  for (const auto& row : declarations.read().value_or(Vector<ConfigTable::Row>())) {
    if (!OidIsValid(function_with_signature(row[0]))) declarations.remove({row[0]});
  }
}

// A view that uses the aggregate, even as a part of another, must keep a different state from now
// on.
void rebuild_views() {
  invalidate_algebra();
  CommandCounterIncrement();
  for (const auto& row : declarations.read().value_or(Vector<ConfigTable::Row>())) {
    const Oid aggregate = function_with_signature(row[0]);
    if (OidIsValid(aggregate)) ddl_events().objects.emplace(ProcedureRelationId, aggregate);
  }
  follow_ddl();
}

}  // namespace

void invalidate_algebra() {
  CacheInvalidateCatalog(ProcedureRelationId);
  // Unless the command is marked as used, CommandCounterIncrement does not deliver the
  // invalidation.
  GetCurrentCommandId(true);
}

void declare_aggregate(Declaration& declaration) {
  Checker(declaration).run();

  const DeclarationRow row = row_of_declaration(declaration);
  declarations.lock();
  forget_dropped_aggregates();
  declarations.remove({row[0]});
  insert_row(row, std::make_index_sequence<row.size()>());
  rebuild_views();
}

bool undeclare_aggregate(Oid aggregate) {
  declarations.lock();
  if (!declarations.remove({format_procedure_qualified(aggregate)})) return false;
  ddl_events().objects.emplace(ProcedureRelationId, aggregate);
  rebuild_views();
  return true;
}

void require_own_aggregate(Oid function) {
  const auto* aggregate = function_row(function);
  if (aggregate->prokind != PROKIND_AGGREGATE) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("%s is not an aggregate", format_procedure(aggregate->oid)));
  }
  if (!has_privs_of_role(GetUserId(), aggregate->proowner)) {
    aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_AGGREGATE, NameStr(aggregate->proname));
  }
}

}  // namespace livemv
