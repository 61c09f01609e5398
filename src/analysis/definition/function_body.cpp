// A parsed body is classified as a definition is. A body that is text gives only names, which mean
// what the caller's search_path makes of them. So a name stands for every user's function, operator
// or type that has it, in any schema. A built-in function counts only where all its overloads
// agree, and the types that the function names say which settings its conversions may read.
#include "analysis/definition/function_body.hpp"

#include "analysis/definition/body_text.hpp"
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

bool shows_its_body(const FormData_pg_proc* function) {
  return function->prolang == SQLlanguageId || is_plpgsql(function);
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

// Judges a body that is text.
class TextJudge {
 public:
  TextJudge(HeapTuple row, const Set<Oid>& passed_types) {
    const auto* function = form_of<FormData_pg_proc>(row);
    body_ = scan_body(text_column(PROCOID, row, Anum_pg_proc_prosrc), is_plpgsql(function));
    Oid* types = nullptr;
    char** names = nullptr;
    char* modes = nullptr;
    const int count = get_func_arg_info(row, &types, &names, &modes);
    types_.insert(types, types + count);
    types_.insert(function->prorettype);
    if (std::ranges::any_of(types_, [](Oid type) { return IsPolymorphicType(type); })) {
      types_.insert(passed_types.begin(), passed_types.end());
    }
  }

  Effects run() {
    for (const std::string_view name : body_.types) find_types(name);
    for (const NamedCall& call : body_.calls) judge_call(call);
    for (const std::string_view name : body_.operators) find_operators(name.data());
    effects_.add(find_effects_of_types(types_, makes_text_ || body_.operators.contains("||")));
    effects_.parses_times = true;
    effects_.collations.insert(DEFAULT_COLLATION_OID);
    if (body_.relation != nullptr) {
      effects_.unstable = psprintf("\"%s\" is read", body_.relation);
    } else if (body_.command != nullptr) {
      effects_.unstable = psprintf("%s may read tables", body_.command);
    } else if (body_.clock != nullptr) {
      effects_.unstable = psprintf("%s reads the clock", body_.clock);
    } else if (body_.connection != nullptr) {
      effects_.unstable = reads_connection(body_.connection);
    }
    return std::move(effects_);
  }

 private:
  static const char* reads_connection(const char* what) {
    return psprintf("%s depends on the role or the connection", what);
  }

  void find_types(std::string_view name) {
    if (name == "float" || name == "real" || name == "double") name = "float8";
    if (name == "character") name = "text";
    for (const Oid type : types_named(name.data())) types_.insert(type);
  }

  // An extension's overloads of = and the like are written in C, and would tell nothing.
  void find_operators(const char* name) {
    each_named<FormData_pg_operator>(OPERNAMENSP, name, [&](const FormData_pg_operator* op) {
      HeapTuple row = is_built_in(op->oprcode) ? nullptr : cached_row(PROCOID, op->oprcode);
      if (row != nullptr && shows_its_body(form_of<FormData_pg_proc>(row)) &&
          !isAnyTempNamespace(op->oprnamespace)) {
        effects_.functions.insert(op->oprcode);
      }
    });
  }

  // Why a call of this overload is unstable, or null.
  const char* judge_built_in(const FormData_pg_proc* function, const List* arguments,
                             Settings& settings) {
    const char* name = NameStr(function->proname);
    if (function->prorettype == VOIDOID) return nullptr;
    if (function->provolatile == PROVOLATILE_VOLATILE) return psprintf("%s() is VOLATILE", name);
    const auto built_in = describe_built_in(function, arguments);
    if (!built_in) {
      const bool is_stable = function->provolatile == PROVOLATILE_STABLE;
      return is_stable ? psprintf("%s() is STABLE, and may read tables", name) : nullptr;
    }
    settings = built_in->settings;
    if (built_in->zone) effects_.zones.insert(*built_in->zone);
    if (built_in->reads == Reads::clock) return psprintf("%s() reads the clock", name);
    if (built_in->reads == Reads::connection) return reads_connection(psprintf("%s()", name));
    makes_text_ |= built_in->reads != Reads::settings;
    return nullptr;
  }

  void judge_call(const NamedCall& call) {
    const Oid schema = call.schema != nullptr ? get_namespace_oid(call.schema, true) : InvalidOid;
    const int given = list_length(call.arguments);
    constexpr Settings by_type = setting::time_zone | setting::zone_abbreviations;
    Settings common = by_type;
    Set<Oid> results;
    const char* unstable = nullptr;
    bool may_be_pure = false;
    each_named<FormData_pg_proc>(PROCNAMEARGSNSP, call.name, [&](const FormData_pg_proc* function) {
      if (OidIsValid(schema) && function->pronamespace != schema) return;
      if (isAnyTempNamespace(function->pronamespace)) return;
      if (!is_built_in(function->oid)) {
        effects_.functions.insert(function->oid);
        types_.insert(function->prorettype);
      } else if (given >= function->pronargs - function->pronargdefaults &&
                 (given <= function->pronargs || OidIsValid(function->provariadic))) {
        Settings settings = 0;
        const char* why = judge_built_in(function, call.arguments, settings);
        may_be_pure |= why == nullptr;
        if (why != nullptr) unstable = why;
        effects_.settings |= settings & ~by_type;
        common &= settings;
        results.insert(function->prorettype);
      }
    });
    if (!results.empty()) effects_.settings |= common;
    if (results.size() == 1) types_.insert(*results.begin());
    if (!may_be_pure && unstable != nullptr) effects_.unstable = unstable;
  }

  BodyText body_;
  Set<Oid> types_;  // those that its values can have
  bool makes_text_ = false;
  Effects effects_;
};

Effects effects_of_body(HeapTuple row, const Set<Oid>& passed_types) {
  const auto* function = form_of<FormData_pg_proc>(row);
  Effects effects;
  if (char* parsed = text_column(PROCOID, row, Anum_pg_proc_prosqlbody)) {
    effects = find_effects_in_body(as_node(stringToNode(parsed)));
  } else if (shows_its_body(function)) {
    effects = TextJudge(row, passed_types).run();
  } else if (HeapTuple aggregate = cached_row(AGGFNOID, function->oid)) {
    const auto* form = form_of<FormData_pg_aggregate>(aggregate);
    for (const Oid support : {form->aggtransfn, form->aggfinalfn}) {
      if (!is_built_in(support)) effects.functions.insert(support);
    }
  } else if (function->provolatile == PROVOLATILE_VOLATILE && function->prorettype != VOIDOID) {
    effects.unstable = "its label is VOLATILE";
  }
  effects.settings &= ~settings_fixed_by(row);
  return effects;
}

}  // namespace

void add_bodies(Effects& effects) {
  Set<Oid> seen = effects.functions;
  Vector<Oid> pending(seen.begin(), seen.end());
  const Set<Oid> stated = effects.functions;
  while (!pending.empty()) {
    CHECK_FOR_INTERRUPTS();
    HeapTuple row = cached_row(PROCOID, pending.back());
    pending.pop_back();
    if (row == nullptr) continue;
    Effects body = effects_of_body(row, effects.passed_types);
    // A name may stand for a function whose arguments the call leaves out.
    char* defaults = text_column(PROCOID, row, Anum_pg_proc_proargdefaults);
    const auto* function = form_of<FormData_pg_proc>(row);
    if (defaults != nullptr && !stated.contains(function->oid)) {
      body.add(find_effects_in_body(as_node(stringToNode(defaults))));
    }
    if (body.unstable != nullptr) {
      body.unstable = psprintf("in %s(), %s", NameStr(function->proname), body.unstable);
    }
    for (const Oid called : body.functions) {
      if (seen.insert(called).second) pending.push_back(called);
    }
    effects.add(body);
  }
}

}  // namespace livemv
