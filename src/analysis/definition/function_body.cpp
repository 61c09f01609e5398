// A parsed body is classified as a definition is. A body that is text gives only names. A call
// there stands for every function of its name, on the search_path that the body will run under,
// that takes as many arguments.
//
// Nothing in the text has a type, so the judge keeps one set of the types that any value may have.
// In `f(d date)` with the body `SELECT date_trunc('month', d)`, that set starts with date. No
// overload of date_trunc takes a date, which can become a timestamptz, so that type joins the set.
// Once the set has stopped growing, it says which overloads count, and which settings the body's
// conversions may read.
#include "analysis/definition/function_body.hpp"

#include "analysis/aggregate/sketches.hpp"
#include "analysis/definition/body_text.hpp"
#include "analysis/definition/other_extensions.hpp"
#include "pg/catalogs.hpp"

namespace livemv {
namespace {

// Calls `visit` for each row of a catalog cache's list under a name.
template <class Form>
void each_named(int cache, const char* name, FunctionRef<void(const Form*)> visit) {
  CatCList* found = SearchSysCacheList1(cache, CStringGetDatum(name));
  for (int i = 0; i < found->n_members; ++i) visit(form_of<Form>(&found->members[i]->tuple));
  ReleaseSysCacheList(found);
}

bool is_plpgsql(const FormData_pg_proc* function) {
  return function->prolang > SQLlanguageId &&
         strcmp(get_language_name(function->prolang, false), "plpgsql") == 0;
}

// Those that the function's own SET clauses fix.
Settings settings_fixed_by(HeapTuple row) {
  bool is_null = false;
  const Datum clauses = SysCacheGetAttr(PROCOID, row, Anum_pg_proc_proconfig, &is_null);
  Settings fixed = 0;
  for (const DefElem* clause : each<DefElem>(is_null ? NIL : untransformRelOptions(clauses))) {
    for (size_t bit = 0; bit < setting::names.size(); ++bit) {
      if (pg_strcasecmp(clause->defname, setting::names[bit]) == 0) fixed |= 1 << bit;
    }
  }
  return fixed;
}

using Overloads = Vector<const FormData_pg_proc*>;

const FormData_pg_proc* function_row(Oid function) {
  HeapTuple row = cached_row(PROCOID, function);
  return row != nullptr ? form_of<FormData_pg_proc>(row) : nullptr;
}

// The commas in a call of an aggregate may belong to its ORDER BY.
bool takes(const FormData_pg_proc* function, int given) {
  return function->prokind != PROKIND_FUNCTION ||
         (given >= function->pronargs - function->pronargdefaults &&
          (given <= function->pronargs || OidIsValid(function->provariadic)));
}

std::span<const Oid> parameters_of(const FormData_pg_proc* function) {
  return {function->proargtypes.values, static_cast<size_t>(function->pronargs)};
}

// This class judges a body that is text.
class TextJudge {
 public:
  TextJudge(HeapTuple row, BodyText body, NameScope scope, const Set<Oid>& passed_types,
            Promise promise)
      : body_(std::move(body)),
        promise_(promise),
        scope_(scope),
        path_(schemas_for(nullptr, scope)) {
    Oid* types = nullptr;
    char** names = nullptr;
    char* modes = nullptr;
    const int count = get_func_arg_info(row, &types, &names, &modes);
    types_.insert(types, types + count);
    for (int i = 0; names != nullptr && i < count; ++i) {
      if (types[i] == TIMESTAMPOID || types[i] == TIMESTAMPTZOID) timestamps_.insert(names[i]);
    }
    types_.insert(form_of<FormData_pg_proc>(row)->prorettype);
    if (std::ranges::any_of(types_, [](Oid type) { return IsPolymorphicType(type); })) {
      types_.insert(passed_types.begin(), passed_types.end());
    }
  }

  Effects run() {
    for (const QualifiedName& type : body_.types) find_types(type);
    follow_names();
    may_guess_ = true;
    follow_names();
    effects_.add(find_effects_of_types(types_, makes_text_));
    effects_.parses_times = true;
    effects_.collations.insert(DEFAULT_COLLATION_OID);
    if (body_.relation != nullptr) {
      effects_.unstable = psprintf("\"%s\" is read", body_.relation);
    } else if (body_.command != nullptr) {
      effects_.unstable = psprintf("%s may read tables", body_.command);
    } else if (body_.utility != nullptr && promise_ == Promise::none) {
      effects_.unstable = psprintf("%s is run", body_.utility);
    } else if (body_.clock != nullptr) {
      effects_.unstable = psprintf("%s reads the clock", body_.clock);
    } else if (body_.connection != nullptr) {
      effects_.unstable = reads_connection(body_.connection);
    } else if (body_.may_name_present && std::ranges::any_of(parts_, is_time)) {
      // A cached plan would hold its value, where the watch as it runs sees nothing.
      effects_.unstable = "a literal such as 'now' may read the clock";
    }
    return std::move(effects_);
  }

 private:
  static const char* reads_connection(const char* what) {
    return psprintf("%s depends on the role or the connection", what);
  }

  static bool is_time(Oid type) { return TypeCategory(type) == TYPCATEGORY_DATETIME; }

  void follow_names() {
    for (size_t known = 0; known != types_.size();) {
      known = types_.size();
      parts_ = parts_of_types(types_);
      for (const NamedCall& call : body_.calls) judge_call(call);
      Set<std::string_view> on_path;
      for (const QualifiedName& op : body_.operators) {
        if (op.schema != nullptr || on_path.insert(op.name).second) judge_operator(op);
      }
    }
  }

  Set<Oid> schemas_of(const QualifiedName& name) const {
    return name.schema != nullptr ? schemas_for(name.schema, scope_) : path_;
  }

  void find_types(const QualifiedName& type) {
    std::string_view name = type.name;
    if (name == "float" || name == "real" || name == "double") name = "float8";
    if (name == "character" || name == "char") name = "text";
    for (const Oid schema : schemas_of(type)) {
      const Oid found = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name.data()),
                                        ObjectIdGetDatum(schema));
      if (OidIsValid(found)) types_.insert(found);
    }
  }

  bool is_field(const char* name) const {
    return std::ranges::any_of(parts_, [&](Oid type) {
      const Oid relid = get_typ_typrelid(type);
      return OidIsValid(relid) && get_attnum(relid, name) != InvalidAttrNumber;
    });
  }

  // Whether the body may have a value for one parameter. A value is converted only if no overload
  // takes it as it is. Any body has the types of literals.
  bool can_supply(Oid wanted, size_t position, const Overloads& overloads) const {
    const auto fits = [&](Oid type) {
      const auto takes_as_is = [&](const FormData_pg_proc* other) {
        return position < parameters_of(other).size() && parameters_of(other)[position] == type;
      };
      return type == innermost_type(wanted) ||
             (std::ranges::none_of(overloads, takes_as_is) &&
              can_coerce_type(1, &type, &wanted, COERCION_IMPLICIT));
    };
    constexpr std::array<Oid, 5> literals{INT4OID, INT8OID, NUMERICOID, TEXTOID, BOOLOID};
    return get_typtype(wanted) == TYPTYPE_PSEUDO || std::ranges::any_of(literals, fits) ||
           std::ranges::any_of(parts_, fits);
  }

  Overloads reachable(const Overloads& overloads, const List* arguments) const {
    Overloads found;
    for (const FormData_pg_proc* function : overloads) {
      CHECK_FOR_INTERRUPTS();
      bool fits = true;
      for (int i = 0; fits && i < std::min<int>(function->pronargs, list_length(arguments)); ++i) {
        fits = IsA(list_nth(arguments, i), Const) ||
               can_supply(parameters_of(function)[i], i, overloads);
      }
      if (fits) found.push_back(function);
    }
    return found;
  }

  // An argument that becomes a time may read the clock or the time zone on its way.
  void add_types_of(const FormData_pg_proc* function) {
    types_.insert(function->prorettype);
    for (const Oid type : parameters_of(function)) {
      if (type == TIMESTAMPTZOID || (!is_built_in(function->oid) && is_time(innermost_type(type))))
        types_.insert(type);
    }
  }

  // An extension's overloads of = and the like are written in C, and would tell nothing.
  void judge_operator(const QualifiedName& name) {
    makes_text_ |= strcmp(name.name, "||") == 0;
    const Set<Oid> schemas = schemas_of(name);
    Overloads binary;
    Overloads prefix;
    each_named<FormData_pg_operator>(OPERNAMENSP, name.name, [&](const FormData_pg_operator* op) {
      if (!schemas.contains(op->oprnamespace) || (is_built_in(op->oid) && op->oprresult == BOOLOID))
        return;
      const FormData_pg_proc* function = function_row(op->oprcode);
      if (function == nullptr) return;
      if (!is_built_in(function->oid) && shows_its_body(function)) {
        effects_.functions.insert(function->oid);
        add_types_of(function);
      } else if (get_typtype(op->oprresult) != TYPTYPE_PSEUDO && !may_be_text(op->oprresult)) {
        (OidIsValid(op->oprleft) ? binary : prefix).push_back(function);
      }
    });
    const List* operands = list_make2(makeNode(Param), makeNode(Param));
    for (const Overloads* overloads : {&binary, &prefix}) {
      for (const FormData_pg_proc* function : reachable(*overloads, operands))
        types_.insert(function->prorettype);
    }
  }

  // An operator gives text only where the body has some already, or uses ||.
  static bool may_be_text(Oid type) { return TypeCategory(type) == TYPCATEGORY_STRING; }

  // This returns why a call of the overload is unstable, or null.
  const char* judge_built_in(const FormData_pg_proc* function, const List* arguments) {
    const char* name = NameStr(function->proname);
    if (function->prorettype == VOIDOID && promise_ == Promise::immutable) return nullptr;
    if (function->provolatile == PROVOLATILE_VOLATILE) return psprintf("%s() is VOLATILE", name);
    const auto built_in = describe_built_in(function, arguments);
    if (!built_in) {
      const bool is_stable = function->provolatile == PROVOLATILE_STABLE;
      return is_stable ? psprintf("%s() is STABLE, and may read tables", name) : nullptr;
    }
    effects_.settings |= built_in->settings;
    effects_.names_settings |= built_in->names_settings;
    if (built_in->zone) effects_.zones.insert(*built_in->zone);
    if (built_in->reads == Reads::clock) return psprintf("%s() reads the clock", name);
    if (built_in->reads == Reads::connection) return reads_connection(psprintf("%s()", name));
    makes_text_ |= built_in->reads != Reads::settings;
    return nullptr;
  }

  void judge_call(const NamedCall& call) {
    if (call.may_be_field && is_field(call.name)) return;
    const std::string_view name = call.name;
    effects_.text_search.any |= name.ends_with("to_tsvector") || name.ends_with("to_tsquery") ||
                                name == "ts_headline" || name == "ts_lexize" ||
                                (name == "unaccent" && list_length(call.arguments) == 2);
    if (!call.may_be_field && list_length(call.arguments) == 1)
      find_types(call);  // it may be a cast
    const Set<Oid> schemas = schemas_of(call);
    const bool has_date = call.operand != nullptr && timestamps_.contains(call.operand);
    Overloads built_ins;
    each_named<FormData_pg_proc>(PROCNAMEARGSNSP, call.name, [&](const FormData_pg_proc* function) {
      if (!schemas.contains(function->pronamespace) ||
          !takes(function, list_length(call.arguments)))
        return;
      if (has_date && function->prorettype == TIMETZOID) return;
      if (is_built_in(function->oid)) return built_ins.push_back(function_row(function->oid));
      effects_.functions.insert(function->oid);
      add_types_of(function);
    });

    // If the types that are known fit no overload, the call is unstable only if all of them are.
    const Overloads fitting = reachable(built_ins, call.arguments);
    const bool is_guess = fitting.empty() && !call.may_be_field;
    if (is_guess && !may_guess_) return;
    const char* unstable = nullptr;
    bool may_be_pure = false;
    for (const FormData_pg_proc* function : is_guess ? built_ins : fitting) {
      const char* why = judge_built_in(function, call.arguments);
      may_be_pure |= why == nullptr;
      if (why != nullptr) unstable = why;
      add_types_of(function);
    }
    if (unstable != nullptr && !(is_guess && may_be_pure)) effects_.unstable = unstable;
  }

  BodyText body_;
  Promise promise_;
  NameScope scope_;
  Set<Oid> path_;
  Set<std::string_view> timestamps_{"timestamp",
                                    "timestamptz"};  // and the parameters of those types
  Set<Oid> types_;                                   // those that its values can have
  Set<Oid> parts_;          // the same with all their parts, as of the start of this round
  bool may_guess_ = false;  // set once no more types can be found without guessing
  bool makes_text_ = false;
  Effects effects_;
};

Effects effects_of_text(HeapTuple row, NameScope scope, const Set<Oid>& passed_types, Idle idle,
                        Promise promise) {
  auto body = scan_body(text_column(PROCOID, row, Anum_pg_proc_prosrc), idle);
  if (body) return TextJudge(row, std::move(*body), scope, passed_types, promise).run();
  return {.unstable = "a quote or a comment is not closed"};
}

// What a function in the language `internal` amounts to: a call of a built-in one, or null.
Node* call_behind(HeapTuple row) {
  const auto* function = form_of<FormData_pg_proc>(row);
  if (function->prolang != INTERNALlanguageId || function->prokind != PROKIND_FUNCTION)
    return nullptr;
  const Oid built_in = fmgr_internal_function(text_column(PROCOID, row, Anum_pg_proc_prosrc));
  if (function_row(built_in) == nullptr || get_func_nargs(built_in) != function->pronargs)
    return nullptr;
  List* arguments = NIL;
  for (const Oid type : std::span(function->proargtypes.values, function->pronargs)) {
    Param* argument = makeNode(Param);
    argument->paramtype = type;
    argument->paramtypmod = -1;
    arguments = lappend(arguments, argument);
  }
  return as_node(makeFuncExpr(built_in, function->prorettype, arguments, InvalidOid, InvalidOid,
                              COERCE_EXPLICIT_CALL));
}

Promise promise_of(const FormData_pg_proc* function) {
  // An aggregate's label is always IMMUTABLE.
  if (function->provolatile == PROVOLATILE_VOLATILE || function->prokind == PROKIND_AGGREGATE)
    return Promise::none;
  return function->provolatile == PROVOLATILE_STABLE ? Promise::stable : Promise::immutable;
}

Effects effects_of_body(HeapTuple row, NameScope scope, const Set<Oid>& passed_types,
                        Promise promise) {
  const auto* function = form_of<FormData_pg_proc>(row);
  Effects effects;
  if (char* parsed = text_column(PROCOID, row, Anum_pg_proc_prosqlbody)) {
    effects = find_effects_in_body(as_node(stringToNode(parsed)), promise);
  } else if (shows_its_body(function)) {
    const Idle idle = promise == Promise::immutable ? Idle::raise_and_perform : Idle::raise;
    effects = effects_of_text(row, scope, passed_types, is_plpgsql(function) ? idle : Idle::nothing,
                              promise);
  } else if (const Node* call = call_behind(row)) {
    effects = find_effects_in_body(call, promise);
  } else if (HeapTuple aggregate = cached_row(AGGFNOID, function->oid)) {
    const auto* form = form_of<FormData_pg_aggregate>(aggregate);
    for (const Oid support : {form->aggtransfn, form->aggfinalfn}) {
      if (!is_built_in(support) && !is_sketching_aggregate(function->oid))
        effects.functions.insert(support);
    }
  } else if (is_unaccent(function->oid)) {
    effects.text_search.add_default_of_unaccent(function);
  } else if (function->provolatile == PROVOLATILE_VOLATILE &&
             (function->prorettype != VOIDOID || promise != Promise::immutable)) {
    effects.unstable = "its label is VOLATILE";
  } else if (function->provolatile == PROVOLATILE_STABLE && promise != Promise::immutable) {
    effects.unstable = "its label is STABLE, and it may read tables";
  }
  effects.settings &= ~settings_fixed_by(row);
  return effects;
}

}  // namespace

bool shows_its_body(const FormData_pg_proc* function) {
  return function->prolang == SQLlanguageId || is_plpgsql(function);
}

void add_bodies(Effects& effects, NameScope scope) {
  using Call = std::tuple<Oid, NameScope, Promise>;
  Set<Call> seen;
  for (const Oid function : effects.functions) seen.emplace(function, scope, Promise::none);
  Vector<Call> pending(seen.begin(), seen.end());
  while (!pending.empty()) {
    CHECK_FOR_INTERRUPTS();
    const auto [oid, outer, promised] = pending.back();
    pending.pop_back();
    HeapTuple row = cached_row(PROCOID, oid);
    if (row == nullptr) continue;
    const NameScope inner = name_scope_in(row, outer);
    const auto* function = form_of<FormData_pg_proc>(row);
    const Promise promise = std::min(promised, promise_of(function));
    Effects body = effects_of_body(row, inner, effects.passed_types, promise);
    // A name may stand for a function whose arguments the call leaves out.
    char* defaults = text_column(PROCOID, row, Anum_pg_proc_proargdefaults);
    if (defaults != nullptr && !effects.stated_functions.contains(oid)) {
      body.add(find_effects_in_body(as_node(stringToNode(defaults))));
    }
    if (body.unstable != nullptr) {
      body.unstable = psprintf("in %s(), %s", NameStr(function->proname), body.unstable);
      if (shows_its_body(function) && heap_attisnull(row, Anum_pg_proc_prosqlbody, nullptr))
        body.remedy =
            "To have a function's tables and clock followed, write it in SQL as RETURN (SELECT "
            "...), "
            "or write its body in the view.";
      body.is_volatile = function->provolatile == PROVOLATILE_VOLATILE && promise == Promise::none;
    }
    for (const Oid called : body.functions) {
      if (seen.emplace(called, inner, promise).second) pending.emplace_back(called, inner, promise);
    }
    effects.add(body);
  }
}

Effects find_names_in_text(HeapTuple row, NameScope scope) {
  const bool has_text = shows_its_body(form_of<FormData_pg_proc>(row)) &&
                        heap_attisnull(row, Anum_pg_proc_prosqlbody, nullptr);
  return has_text ? effects_of_text(row, scope, {}, Idle::nothing, Promise::none) : Effects();
}

bool may_borrow_type(Oid function) {
  HeapTuple row = cached_row(PROCOID, function);
  return row != nullptr && is_plpgsql(form_of<FormData_pg_proc>(row)) &&
         strchr(text_column(PROCOID, row, Anum_pg_proc_prosrc), '%') != nullptr;
}

}  // namespace livemv
