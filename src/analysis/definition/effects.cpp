// Visits each node of a tree, and notes the functions, types, collations and settings that it uses.
//
// Most of the work is in following types. Printing or parsing a value runs the functions of every
// type inside it: a domain's base and checks, an array's element, a range's bound, a composite's
// fields. Each such use of a type is followed once, which also ends the recursion. What is known of
// each built-in function is in built_ins.cpp, and function_body.cpp looks into users' functions.
#include "analysis/definition/effects.hpp"

#include "analysis/aggregate/calls.hpp"
#include "analysis/aggregate/sketches.hpp"
#include "analysis/definition/function_body.hpp"
#include "analysis/definition/other_extensions.hpp"
#include "pg/catalogs.hpp"
#include "pg/sql_json.hpp"

namespace livemv {
namespace {

Vector<Oid> fields_of(const FormData_pg_type* type) {
  Vector<Oid> fields;
  if (type->typtype != TYPTYPE_COMPOSITE) return fields;
  for (const auto* column : columns_of_relation(type->typrelid)) {
    if (!column->attisdropped) fields.push_back(column->atttypid);
  }
  return fields;
}

Oid bound_of(const FormData_pg_type* type) {
  if (type->typtype == TYPTYPE_MULTIRANGE) return get_multirange_range(type->oid);
  return type->typtype == TYPTYPE_RANGE ? get_range_subtype(type->oid) : InvalidOid;
}

class Finder {
 public:
  enum class Subject { definition, body };

  explicit Finder(Subject subject, Promise promise = Promise::none)
      : in_body_(subject == Subject::body), promise_(promise) {}

  Effects run(const Node* tree) {
    walk(tree);
    // The fields of an anonymous record come from somewhere in the tree.
    for (size_t i = 0; i < record_formats_.size(); ++i) {
      for (const Oid type : Set<Oid>(types_seen_)) prints_type(type, record_formats_[i]);
    }
    effects_.text_search.any |= (effects_.settings & setting::text_search) != 0;
    return std::move(effects_);
  }

  Effects run(const Set<Oid>& types, bool makes_text) {
    for (const Oid type : types) {
      uses_type(type);
      may_show(type);
      checks_domain(type);
    }
    const Set<Oid> parts = parts_of_types(types);
    types_seen_.insert(parts.begin(), parts.end());
    for (const Oid type : parts) {
      makes_text |= TypeCategory(type) == TYPCATEGORY_STRING || type == JSONOID || type == JSONBOID;
      for (const Oid target : is_built_in(type) ? Set<Oid>() : parts) {
        casts(type, target);
        casts(target, type);
      }
    }
    for (const Oid type : makes_text ? parts : Set<Oid>()) {
      effects_.settings |= output_settings(type, Format::text).value_or(0);
      effects_.settings |= input_settings(type).value_or(0);
    }
    for (const Oid type : parts) {
      if (!is_built_in(type)) effects_.types.insert(type);
      may_look_up_names(type, makes_text);
    }
    if (parts.contains(TIMESTAMPTZOID)) effects_.settings |= setting::time_zone;
    if (parts.contains(TIMETZOID) && (makes_text || parts.contains(TIMEOID))) {
      reads_clock("a conversion to time with time zone");
    }
    return run(nullptr);
  }

 private:
  // The text of a regclass or the like is a name in the catalogs. pg_typeof() is often only
  // compared.
  void may_look_up_names(Oid oid, bool makes_text) {
    const auto* type = form_of<FormData_pg_type>(required_row(TYPEOID, oid));
    if (oid == REGCONFIGOID || oid == REGDICTIONARYOID) {
      effects_.text_search.any = true;
    } else if (is_built_in(oid) && type->typtype == TYPTYPE_BASE && !IsTrueArrayType(type) &&
               !output_settings(oid, Format::text) && (makes_text || oid != REGTYPEOID)) {
      trusts_label(type->typoutput);
    }
  }

  void refuse(const char* cause, const char* hint) {
    if (!effects_.refusal) effects_.refusal = Refusal{cause, hint};
  }

  void unstable(const char* why, const char* remedy = nullptr) {
    if (effects_.unstable != nullptr) return;
    effects_.unstable = why;
    effects_.remedy = remedy;
  }

  void reads_clock(const char* what) {
    unstable(psprintf("%s reads the clock", what),
             "Only now(), CURRENT_DATE and their kin are followed, and only in a condition.");
  }

  void reads_connection(const char* what) {
    if (in_body_) return unstable(psprintf("%s depends on the role or the connection", what));
    refuse(psprintf("It uses %s, which depends on the role or the connection.", what),
           "Store the column that it is compared with, and apply it when reading the view.");
  }

  void uses_type(Oid type) {
    types_seen_.insert(type);
    effects_.calls_user_code |= !is_built_in(type);
    // These compare the strings in them under the database's collation.
    if (type == JSONBOID || !is_built_in(type)) collates(DEFAULT_COLLATION_OID);
  }

  void collates(Oid collation) {
    if (OidIsValid(collation)) effects_.collations.insert(collation);
  }

  // False if this use of the type has been seen, which also ends the recursion into domains.
  bool first_use(Oid type, int use) {
    check_stack_depth();
    if (!is_built_in(type)) effects_.types.insert(type);
    return uses_.emplace(type, use).second;
  }

  void casts(Oid source, Oid target) {
    HeapTuple row =
        SearchSysCacheCopy2(CASTSOURCETARGET, ObjectIdGetDatum(source), ObjectIdGetDatum(target));
    if (row != nullptr) calls(form_of<FormData_pg_cast>(row)->castfunc, NIL, target);
  }

  void prints_type(Oid oid, Format format) {
    if (!first_use(oid, static_cast<int>(format))) return;
    const auto* type = form_of<FormData_pg_type>(required_row(TYPEOID, oid));
    if (format == Format::json && !is_built_in(oid)) {
      casts(oid, JSONOID);
      casts(oid, JSONBOID);
    }
    if (const auto settings = output_settings(oid, format)) {
      effects_.settings |= *settings;
    } else if (oid == RECORDOID) {
      record_formats_.push_back(format == Format::json ? format : Format::text);
    } else if (type->typtype == TYPTYPE_DOMAIN) {
      prints_type(type->typbasetype, format);
    } else if (IsTrueArrayType(type)) {
      prints_type(type->typelem, format);
    } else if (OidIsValid(bound_of(type))) {
      prints_type(bound_of(type), Format::text);
    } else if (type->typtype == TYPTYPE_BASE) {
      trusts_label(type->typoutput);
    }
    for (const Oid field : fields_of(type)) {
      prints_type(field, format == Format::json ? format : Format::text);
    }
  }

  void prints(const Node* value, Format format) {
    check_stack_depth();
    const RowExpr* row = as<RowExpr>(value);
    if (row == nullptr || row->row_typeid != RECORDOID) {
      prints_type(exprType(value), format);
      return;
    }
    for (Node* field : each<Node>(row->args)) {
      prints(field, format == Format::json ? format : Format::text);
    }
  }

  void prints_all(const List* values, Format format) {
    for (Node* value : each<Node>(values)) prints(value, format);
  }

  void checks_domain(Oid domain) {
    if (get_typtype(domain) != TYPTYPE_DOMAIN || !first_use(domain, check_use)) return;
    for (HeapTuple row : rows_with(ConstraintRelationId, ConstraintTypidIndexId,
                                   Anum_pg_constraint_contypid, domain)) {
      char* check = text_column(CONSTROID, row, Anum_pg_constraint_conbin);
      if (check != nullptr) walk(as_node(stringToNode(check)));
    }
    checks_domain(form_of<FormData_pg_type>(required_row(TYPEOID, domain))->typbasetype);
  }

  void parses_type(Oid oid) {
    if (!first_use(oid, input_use)) return;
    const auto* type = form_of<FormData_pg_type>(required_row(TYPEOID, oid));
    if (const auto settings = input_settings(oid)) {
      effects_.settings |= *settings;
      effects_.parses_times |= type->typcategory == TYPCATEGORY_DATETIME;
    } else if (type->typtype == TYPTYPE_DOMAIN) {
      checks_domain(oid);
      parses_type(type->typbasetype);
    } else if (IsTrueArrayType(type)) {
      effects_.settings |= setting::array_nulls;
      parses_type(type->typelem);
    } else if (OidIsValid(bound_of(type))) {
      parses_type(bound_of(type));
    } else if (type->typtype == TYPTYPE_BASE) {
      trusts_label(type->typinput);
    }
    for (const Oid field : fields_of(type)) parses_type(field);
  }

  // A literal that spells 'now' is found here, and a column's text when it is parsed.
  void parses(const Node* text, Oid type) {
    parses_type(type);
    const char category = TypeCategory(get_element_type(type) ? get_element_type(type) : type);
    if ((category == TYPCATEGORY_DATETIME || category == TYPCATEGORY_RANGE) &&
        names_the_present(text)) {
      reads_clock("a literal such as 'now'");
    }
  }

  static const char* label_remedy(Oid function) {
    if (is_built_in(function)) return nullptr;
    if (strcmp(get_func_name(function), "similarity_op") == 0)
      return "In place of the operator %, compare similarity() with a constant.";
    return "Label the function IMMUTABLE if its result follows from its arguments.";
  }

  void trusts_label(Oid oid) {
    const auto* function = form_of<FormData_pg_proc>(required_row(PROCOID, oid));
    const char* name = NameStr(function->proname);
    if (!is_built_in(oid)) {
      effects_.calls_user_code = true;
      effects_.functions.insert(oid);
    }
    if (!is_built_in(oid) && (in_body_ || shows_its_body(function))) return;
    if (function->prorettype == VOIDOID && promise_ == Promise::immutable) return;
    if (function->provolatile == PROVOLATILE_VOLATILE) {
      const char* why = psprintf("%s() is VOLATILE", name);
      if (in_body_) return unstable(why);
      if (std::exchange(effects_.is_volatile, true)) return;
      effects_.unstable = why;
      effects_.remedy =
          oid == F_CLOCK_TIMESTAMP ? "In a condition, now() would be followed." : label_remedy(oid);
    } else if (is_unaccent(oid)) {
      return;
    } else if (function->provolatile == PROVOLATILE_STABLE) {
      if (oid == F_REGCONFIGIN) {
        return unstable("a cast from text to regconfig looks up a name",
                        "Cast each literal instead, or store the column as regconfig.");
      }
      unstable(psprintf("%s() is STABLE, and may read tables", name), label_remedy(oid));
    }
  }

  void calls_built_in(const char* name, BuiltIn built_in, const List* arguments, Oid result) {
    effects_.settings |= built_in.settings;
    effects_.names_settings |= built_in.names_settings;
    if (built_in.zone) effects_.zones.insert(*built_in.zone);
    switch (built_in.reads) {
      case Reads::settings:
        break;
      case Reads::text_cast:
        for (Node* value : each<Node>(arguments)) casts(exprType(value), TEXTOID);
        [[fallthrough]];
      case Reads::text_output:
      case Reads::labels:
        prints_all(arguments, Format::text);
        break;
      case Reads::json_output:
        prints_all(arguments, Format::json);
        break;
      case Reads::input:
        parses_type(result);
        if (arguments != NIL) parses_fields(nth<Node>(arguments, 0));
        break;
      case Reads::clock:
        reads_clock(psprintf("%s()", name));
        break;
      case Reads::connection: {
        const Const* asked =
            strcmp(name, "current_setting") == 0 ? as<Const>(linitial(arguments)) : nullptr;
        const bool is_named = asked != nullptr && !asked->constisnull;
        reads_connection(
            psprintf("%s(%s)", name,
                     is_named ? quote_literal_cstr(TextDatumGetCString(asked->constvalue)) : ""));
        break;
      }
    }
  }

  // The first argument of json_populate_record and its kin shows what is parsed.
  void parses_fields(const Node* model) {
    parses_type(exprType(model));
    for (const RowExpr* row : nodes_in<RowExpr>(model)) {
      for (Node* field : each<Node>(row->args)) parses_type(exprType(field));
    }
  }

  // The planner fills in the arguments that a call leaves out.
  void uses_defaults(HeapTuple row, const List* arguments) {
    const auto* function = form_of<FormData_pg_proc>(row);
    char* stored = text_column(PROCOID, row, Anum_pg_proc_proargdefaults);
    if (stored == nullptr || list_length(arguments) >= function->pronargs) return;
    Set<int> given;
    for (Node* argument : each<Node>(arguments)) {
      const NamedArgExpr* named = as<NamedArgExpr>(argument);
      given.insert(named != nullptr ? named->argnumber : static_cast<int>(given.size()));
    }
    int position = function->pronargs - function->pronargdefaults;
    for (Node* value : each<Node>(cast<List>(stringToNode(stored)))) {
      if (!given.contains(position++)) walk(value);
    }
  }

  void calls_support_functions(Oid oid, const List* arguments, Oid result) {
    const auto* aggregate = form_of<FormData_pg_aggregate>(required_row(AGGFNOID, oid));
    for (const Oid support :
         {aggregate->aggtransfn, aggregate->aggfinalfn, aggregate->aggcombinefn,
          aggregate->aggserialfn, aggregate->aggdeserialfn, aggregate->aggmtransfn,
          aggregate->aggminvtransfn, aggregate->aggmfinalfn}) {
      calls(support, arguments, result);
    }
  }

  void calls(Oid oid, const List* arguments, Oid result) {
    if (!OidIsValid(oid)) return;
    HeapTuple row = required_row(PROCOID, oid);
    const auto* function = form_of<FormData_pg_proc>(row);
    effects_.text_search.add_call(function, arguments);
    if (function->prorettype == RECORDOID) {
      Oid* types = nullptr;
      char** names = nullptr;
      char* modes = nullptr;
      const int count = get_func_arg_info(row, &types, &names, &modes);
      types_seen_.insert(types, types + count);
    }
    if (!is_built_in(oid)) {
      trusts_label(oid);
      // Its body may print what it is given, or parse what it returns.
      for (Node* argument : each<Node>(arguments)) {
        may_show(exprType(argument));
        effects_.passed_types.insert(exprType(argument));
      }
      may_show(result);
      if (function->prokind == PROKIND_AGGREGATE && !is_sketching_aggregate(oid))
        calls_support_functions(oid, arguments, result);
    } else if (function->provolatile == PROVOLATILE_VOLATILE) {
      trusts_label(oid);
    } else if (function->prorettype == CSTRINGOID && arguments != NIL) {
      prints_all(arguments, Format::text);
    } else if (function->pronargs > 0 && function->proargtypes.values[0] == CSTRINGOID &&
               get_typtype(function->prorettype) == TYPTYPE_BASE) {
      parses(as_node(arguments), result);
    } else if (const auto built_in = describe_built_in(function, arguments)) {
      calls_built_in(NameStr(function->proname), *built_in, arguments, result);
    } else {
      trusts_label(oid);
    }
  }

  void may_show(Oid oid) {
    if (is_built_in(oid) || !first_use(oid, shown_use)) return;
    const auto* type = form_of<FormData_pg_type>(required_row(TYPEOID, oid));
    for (const Oid part : {type->typbasetype, type->typelem, bound_of(type)}) may_show(part);
    for (const Oid field : fields_of(type)) may_show(field);
    collates(type->typcollation);
    if (type->typtype == TYPTYPE_RANGE) collates(get_range_collation(oid));
    if (type->typtype != TYPTYPE_COMPOSITE) return;
    for (const auto* column : columns_of_relation(type->typrelid)) collates(column->attcollation);
  }

  // Only days and months are counted on the session's clock.
  static bool moves_by_fixed_time(Oid op, const List* arguments) {
    const Const* step = list_length(arguments) == 2 ? as<Const>(lsecond(arguments)) : nullptr;
    if (step == nullptr || step->constisnull || step->consttype != INTERVALOID) return false;
    const Interval* length = DatumGetIntervalP(step->constvalue);
    return length->month == 0 && length->day == 0 &&
           (get_opcode(op) == F_TIMESTAMPTZ_PL_INTERVAL ||
            get_opcode(op) == F_TIMESTAMPTZ_MI_INTERVAL);
  }

  void applies(Oid op, const List* arguments, Oid result) {
    effects_.calls_user_code |= !is_built_in(op);
    if (moves_by_fixed_time(op, arguments)) return;
    if (OidIsValid(op)) calls(get_opcode(op), arguments, result);
  }

  void orders_by(const List* clauses) {
    for (SortGroupClause* clause : each<SortGroupClause>(clauses)) {
      applies(clause->eqop, NIL, BOOLOID);
      applies(clause->sortop, NIL, BOOLOID);
    }
  }

  void visit_query(const Query* query) {
    for (const RangeTblEntry* entry : each<RangeTblEntry>(in_body_ ? query->rtable : NIL)) {
      if (entry->rtekind != RTE_RELATION) continue;
      unstable(psprintf("\"%s\" is read", get_rel_name(entry->relid)));
    }
    if (query->rowMarks != NIL) {
      refuse("It locks rows with FOR UPDATE or FOR SHARE.", "Remove the locking clause.");
    }
    orders_by(query->groupClause);
    orders_by(query->distinctClause);
    orders_by(query->sortClause);
    for (WindowClause* window : each<WindowClause>(query->windowClause)) {
      orders_by(window->partitionClause);
      orders_by(window->orderClause);
      calls(window->startInRangeFunc, NIL, BOOLOID);
      calls(window->endInRangeFunc, NIL, BOOLOID);
    }
  }

  void visit_value_function(const SQLValueFunction* function) {
    if (function->type != NAMEOID) {
      reads_clock(deparse_expression(as_node(function), NIL, false, false));
    } else if (function->op == SVFOP_CURRENT_SCHEMA) {
      reads_connection("CURRENT_SCHEMA");
    } else if (function->op == SVFOP_CURRENT_CATALOG) {
      reads_connection("CURRENT_CATALOG");
    } else {
      reads_connection(function->op == SVFOP_SESSION_USER ? "SESSION_USER" : "CURRENT_USER");
    }
  }

  void visit_function_entry(const RangeTblFunction* entry) {
    const FuncExpr* call = as<FuncExpr>(entry->funcexpr);
    for (const Oid type : each<Oid>(entry->funccoltypes)) {
      uses_type(type);
      if (call != nullptr && is_built_in(call->funcid)) parses_type(type);
    }
  }

  void visit_call(Node* node) {
    if (const FuncExpr* call = as<FuncExpr>(node)) {
      calls(call->funcid, call->args, call->funcresulttype);
      if (!is_built_in(call->funcid))
        uses_defaults(required_row(PROCOID, call->funcid), call->args);
    } else if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr)) {
      const auto* op = reinterpret_cast<OpExpr*>(node);
      applies(op->opno, op->args, op->opresulttype);
    } else if (const ScalarArrayOpExpr* any = as<ScalarArrayOpExpr>(node)) {
      applies(any->opno, any->args, BOOLOID);
    } else if (const RowCompareExpr* comparison = as<RowCompareExpr>(node)) {
      for (const Oid op : each<Oid>(comparison->opnos)) applies(op, NIL, BOOLOID);
    } else if (const Aggref* aggregate = as<Aggref>(node)) {
      calls(aggregate->aggfnoid, arguments_of(aggregate), aggregate->aggtype);
      orders_by(aggregate->aggorder);
      orders_by(aggregate->aggdistinct);
    } else if (const WindowFunc* window = as<WindowFunc>(node)) {
      calls(window->winfnoid, window->args, window->wintype);
    }
  }

  void visit_conversion(Node* node) {
    if (const CoerceViaIO* conversion = as<CoerceViaIO>(node)) {
      prints(as_node(conversion->arg), Format::text);
      parses(as_node(conversion->arg), conversion->resulttype);
    } else if (const CoerceToDomain* coercion = as<CoerceToDomain>(node)) {
      checks_domain(coercion->resulttype);
    } else if (const ArrayCoerceExpr* array = as<ArrayCoerceExpr>(node)) {
      if (IsA(array->elemexpr, CoerceViaIO))
        parses(as_node(array->arg), exprType(as_node(array->elemexpr)));
    } else if (const XmlExpr* xml = as<XmlExpr>(node)) {
      prints_all(xml->named_args, Format::xml);
      prints_all(xml->args, Format::xml);
    } else if (IsA(node, TableFunc)) {
      for (const Oid type : each<Oid>(reinterpret_cast<TableFunc*>(node)->coltypes)) {
        parses_type(type);
      }
    } else if (const auto json = sql_json_use(node)) {
      prints_all(json->printed, Format::json);
      if (OidIsValid(json->parsed)) parses_type(json->parsed);
      if (json->path.reads_zone) effects_.settings |= setting::time_zone;
      if (json->path.reads_clock) reads_clock("a JSON path that gives a time its zone");
    }
  }

  void visit(Node* node) {
    CHECK_FOR_INTERRUPTS();
    if (const Query* query = as<Query>(node)) {
      visit_query(query);
    } else if (const SetOperationStmt* operation = as<SetOperationStmt>(node)) {
      orders_by(operation->groupClauses);
    } else if (const SQLValueFunction* function = as<SQLValueFunction>(node)) {
      visit_value_function(function);
    } else if (const RangeTblFunction* entry = as<RangeTblFunction>(node)) {
      visit_function_entry(entry);
    } else if (IsA(node, TableSampleClause)) {
      refuse("It uses TABLESAMPLE, whose rows depend on chance and on where they are stored.",
             "Filter on a hash of a key instead.");
    } else if (const Var* var = as<Var>(node)) {
      uses_type(var->vartype);
      collates(var->varcollid);
      // A composite's attributes decide how it compares, too.
      if (get_typtype(innermost_type(var->vartype)) == TYPTYPE_COMPOSITE) may_show(var->vartype);
      if (var->varattno < 0 && var->varattno != TableOidAttributeNumber) {
        unstable(psprintf("the system column %s changes without a write",
                          NameStr(SystemAttributeDefinition(var->varattno)->attname)));
      }
    } else if (const RowExpr* row = as<RowExpr>(node)) {
      may_show(row->row_typeid);
    }
    if (makes_value(node)) uses_type(exprType(node));
    if (makes_value(node) || IsA(node, CollateExpr) || IsA(node, Param)) {
      collates(exprCollation(node));
    }
    visit_call(node);
    visit_conversion(node);
  }

  // Other expressions have the type of one of their arguments, or a fixed one.
  static bool makes_value(const Node* node) {
    switch (nodeTag(node)) {
      case T_Const:
      case T_FuncExpr:
      case T_OpExpr:
      case T_Aggref:
      case T_WindowFunc:
      case T_CoerceViaIO:
      case T_CoerceToDomain:
      case T_RelabelType:
      case T_ArrayCoerceExpr:
      case T_FieldSelect:
      case T_RowExpr:
      case T_ArrayExpr:
      case T_SubscriptingRef:
        return true;
      default:
        return false;
    }
  }

  void walk(const Node* tree) {
    any_node(tree, [&](Node* node, int) { return visit(node), false; });
  }

  // Uses of a type, beside the values of Format.
  static constexpr int input_use = -1;
  static constexpr int check_use = -2;
  static constexpr int shown_use = -3;

  bool in_body_;
  Promise promise_;
  Effects effects_;
  Set<std::pair<Oid, int>> uses_;
  Set<Oid> types_seen_;
  Vector<Format> record_formats_;  // in which an anonymous record is printed
};

}  // namespace

void Effects::add(const Effects& other) {
  settings |= other.settings;
  names_settings |= other.names_settings;
  if (unstable == nullptr || (other.is_volatile && !is_volatile)) {
    unstable = other.unstable;
    remedy = other.remedy;
  }
  is_volatile |= other.is_volatile;
  calls_user_code |= other.calls_user_code;
  functions.insert(other.functions.begin(), other.functions.end());
  types.insert(other.types.begin(), other.types.end());
  text_search.add(other.text_search);
  text_search.any |= (other.settings & setting::text_search) != 0;
  parses_times |= other.parses_times;
  passed_types.insert(other.passed_types.begin(), other.passed_types.end());
  collations.insert(other.collations.begin(), other.collations.end());
  zones.insert(other.zones.begin(), other.zones.end());
}

Effects find_effects(const Node* tree, NameScope scope) {
  Effects effects = Finder(Finder::Subject::definition).run(tree);
  effects.stated_functions = effects.functions;
  add_bodies(effects, scope);
  return effects;
}

Effects find_effects_in_body(const Node* tree, Promise promise) {
  return Finder(Finder::Subject::body, promise).run(tree);
}

Effects find_effects_of_types(const Set<Oid>& types, bool makes_text) {
  return Finder(Finder::Subject::body).run(types, makes_text);
}

Set<Oid> parts_of_types(const Set<Oid>& types) {
  Set<Oid> parts;
  Vector<Oid> pending(types.begin(), types.end());
  while (!pending.empty()) {
    const Oid oid = pending.back();
    pending.pop_back();
    if (!OidIsValid(oid) || !parts.insert(oid).second) continue;
    const auto* type = form_of<FormData_pg_type>(required_row(TYPEOID, oid));
    pending.insert(pending.end(), {type->typbasetype, get_element_type(oid), bound_of(type)});
    for (const Oid field : fields_of(type)) pending.push_back(field);
  }
  return parts;
}

}  // namespace livemv
