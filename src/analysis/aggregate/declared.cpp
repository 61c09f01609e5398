#include "analysis/aggregate/declared.hpp"

#include "analysis/aggregate/calls.hpp"
#include "analysis/definition/tree_hash.hpp"
#include "pg/catalogs.hpp"

namespace livemv {
namespace {

enum Column {
  aggregate_column,
  lift_column,
  merge_column,
  negate_column,
  decode_column,
  decompose_column,
  parts_column,  // one to a line
  selects_column,
  has_empty_column,
  empty_column,
  checksum_column,
};

const char* signature_of(Oid function) {
  return OidIsValid(function) ? format_procedure_qualified(function) : "";
}

const char* checksum_of(const Declaration& declaration) {
  TreeHash hash(TreeHash::Identity::name);
  for (const Oid function : declaration.functions()) hash.add_function(function);
  return psprintf(UINT64_FORMAT, hash.value());
}

std::optional<DeclarationRow> read_row(const char* aggregate) {
  const Oid relid = own_table(declarations_table);
  Relation table = OidIsValid(relid) ? try_table_open(relid, AccessShareLock) : nullptr;
  if (table == nullptr) return std::nullopt;
  std::optional<DeclarationRow> found;
  SysScanDesc scan = systable_beginscan(table, InvalidOid, false, nullptr, 0, nullptr);
  while (HeapTuple tuple = found ? nullptr : systable_getnext(scan)) {
    const auto column = [&](int position) -> const char* {
      bool is_null = false;
      const Datum value = heap_getattr(tuple, position + 1, RelationGetDescr(table), &is_null);
      return is_null ? "" : TextDatumGetCString(value);
    };
    if (strcmp(column(aggregate_column), aggregate) != 0) continue;
    found.emplace();
    for (int position = 0; position <= checksum_column; ++position) {
      (*found)[position] = column(position);
    }
  }
  systable_endscan(scan);
  table_close(table, AccessShareLock);
  return found;
}

Const* constant_from(const char* spelling, Oid type, Oid collation) {
  Const* constant = makeNullConst(type, -1, collation);
  if (spelling == nullptr) return constant;
  Oid input = InvalidOid;
  Oid parameter = InvalidOid;
  getTypeInputInfo(type, &input, &parameter);
  constant->constvalue = OidInputFunctionCall(input, pstrdup(spelling), parameter, -1);
  constant->constisnull = false;
  return constant;
}

// A domain's checks must run as the view's owner, and not as whoever is being planned for.
Expr* initial_state(const char* spelling, Oid type) {
  if (spelling == nullptr || has_plain_input(type)) {
    return as_expr(constant_from(spelling, type, get_typcollation(type)));
  }
  CoerceViaIO* conversion = makeNode(CoerceViaIO);
  conversion->arg = as_expr(constant_from(spelling, TEXTOID, DEFAULT_COLLATION_OID));
  conversion->resulttype = type;
  conversion->resultcollid = get_typcollation(type);
  conversion->coerceformat = COERCE_EXPLICIT_CAST;
  conversion->location = -1;
  return as_expr(conversion);
}

Expr* lift_of(const Declaration& declaration, const Aggref* call) {
  List* arguments = arguments_of(call);
  if (OidIsValid(declaration.lift)) {
    return as_expr(call_function(declaration.lift, arguments, call->inputcollid));
  }
  HeapTuple row = required_row(AGGFNOID, declaration.aggregate);
  const auto* aggregate = form_of<FormData_pg_aggregate>(row);
  const char* initial = text_column(AGGFNOID, row, Anum_pg_aggregate_agginitval);
  if (initial == nullptr && func_strict(aggregate->aggtransfn)) {
    return copy(nth<Expr>(arguments, 0));
  }
  return as_expr(call_function(aggregate->aggtransfn,
                               lcons(initial_state(initial, aggregate->aggtranstype), arguments),
                               call->inputcollid, aggregate->aggtranstype));
}

// Picking one of two values is the same whether or not duplicates were removed first.
std::optional<Declaration> merging_declaration(const Aggref* call) {
  auto declaration = find_declaration(call->aggfnoid);
  if (!declaration || !OidIsValid(declaration->merge)) return std::nullopt;
  if (call->aggdistinct != NIL && !declaration->selects) return std::nullopt;
  return declaration;
}

// SQL can pass any OID, so check that the function is one that could be called here.
FmgrInfo* prepare_merge(FunctionCallInfo fcinfo) {
  const Oid merge = PG_GETARG_OID(2);
  auto* prepared = static_cast<FmgrInfo*>(fcinfo->flinfo->fn_extra);
  if (prepared != nullptr && prepared->fn_oid == merge) return prepared;

  const Oid state = get_fn_expr_argtype(fcinfo->flinfo, 0);
  HeapTuple row = cached_row(PROCOID, merge);
  const auto* function = row != nullptr ? form_of<FormData_pg_proc>(row) : nullptr;
  if (function == nullptr || function->prokind != PROKIND_FUNCTION || function->proretset ||
      function->provolatile != PROVOLATILE_IMMUTABLE || function->pronargs != 2 ||
      function->prorettype != state || get_typtype(state) == TYPTYPE_PSEUDO ||
      std::ranges::count(std::span(function->proargtypes.values, 2), state) != 2 ||
      !anybody_may_execute(merge)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("function %u cannot merge values of type %s", merge, format_type_be(state)));
  }
  const InContext in_call_site(fcinfo->flinfo->fn_mcxt);
  prepared = create<FmgrInfo>();
  fmgr_info(merge, prepared);
  fmgr_info_set_expr(as_node(call_with_placeholders(merge, 2, state, PG_GET_COLLATION())),
                     prepared);
  fcinfo->flinfo->fn_extra = prepared;
  return prepared;
}

}  // namespace

Vector<Oid> Declaration::functions() const {
  Vector<Oid> all = parts;
  for (const Oid function : {aggregate, lift, merge, negate, decode, decompose}) {
    if (OidIsValid(function)) all.push_back(function);
  }
  return all;
}

DeclarationRow row_of_declaration(const Declaration& declaration) {
  StringInfo parts = makeStringInfo();
  for (const Oid part : declaration.parts) appendStringInfo(parts, "%s\n", signature_of(part));
  return {signature_of(declaration.aggregate),
          signature_of(declaration.lift),
          signature_of(declaration.merge),
          signature_of(declaration.negate),
          signature_of(declaration.decode),
          signature_of(declaration.decompose),
          parts->data,
          declaration.selects ? "t" : "f",
          declaration.empty != nullptr ? "t" : "f",
          declaration.empty != nullptr ? declaration.empty : "",
          checksum_of(declaration)};
}

Oid function_with_signature(const char* signature) {
  char* qualified = pstrdup(signature);
  bool quoted = false;
  char* end = qualified;
  for (; *end != '\0' && (quoted || *end != '('); ++end) quoted ^= *end == '"';
  *end = '\0';
  List* names = NIL;
  if (!SplitIdentifierString(qualified, '.', &names) || names == NIL) return InvalidOid;

  Vector<Oid> namesakes;
  CatCList* found = SearchSysCacheList1(PROCNAMEARGSNSP, PointerGetDatum(llast(names)));
  for (int i = 0; i < found->n_members; ++i) {
    namesakes.push_back(form_of<FormData_pg_proc>(&found->members[i]->tuple)->oid);
  }
  ReleaseSysCacheList(found);
  for (const Oid function : namesakes) {
    if (strcmp(signature_of(function), signature) == 0) return function;
  }
  return InvalidOid;
}

bool anybody_may_execute(Oid function) {
  NameData everybody;
  namestrcpy(&everybody, "public");
  return DatumGetBool(DirectFunctionCall3(has_function_privilege_name_id, NameGetDatum(&everybody),
                                          ObjectIdGetDatum(function),
                                          CStringGetTextDatum("execute")));
}

bool has_plain_input(Oid type) {
  const Oid element = get_element_type(type);
  return get_typtype(OidIsValid(element) ? element : type) == TYPTYPE_BASE;
}

std::optional<Declaration> find_declaration(Oid aggregate) {
  const auto row = is_built_in(aggregate) ? std::nullopt : read_row(signature_of(aggregate));
  if (!row) return std::nullopt;
  bool intact = true;
  const auto resolve = [&](const char* signature) {
    if (*signature == '\0') return InvalidOid;
    const Oid function = function_with_signature(signature);
    intact = intact && OidIsValid(function) && anybody_may_execute(function);
    return function;
  };
  Declaration declaration{aggregate,
                          resolve((*row)[lift_column]),
                          resolve((*row)[merge_column]),
                          resolve((*row)[negate_column]),
                          resolve((*row)[decode_column]),
                          resolve((*row)[decompose_column]),
                          {},
                          *(*row)[selects_column] == 't',
                          *(*row)[has_empty_column] == 't' ? (*row)[empty_column] : nullptr};
  for (const char* part = (*row)[parts_column]; const char* end = strchr(part, '\n');
       part = end + 1) {
    declaration.parts.push_back(resolve(pnstrdup(part, end - part)));
  }
  if (!intact || strcmp(checksum_of(declaration), (*row)[checksum_column]) != 0)
    return std::nullopt;
  return declaration;
}

std::optional<Algebra> declared_algebra(const Aggref* call) {
  const auto declaration = merging_declaration(call);
  if (!declaration) return std::nullopt;
  const Oid state = get_func_rettype(declaration->merge);
  const auto over_states = [&](Oid function, int count) {
    return OidIsValid(function) ? call_with_placeholders(function, count, state, call->inputcollid)
                                : nullptr;
  };
  Node* lift = as_node(lift_of(*declaration, call));
  if (exprType(lift) != state) {
    lift = as_node(
        makeRelabelType(as_expr(lift), state, -1, exprCollation(lift), COERCE_IMPLICIT_CAST));
  }
  return Algebra{only_when(call->aggfilter, as_expr(lift)),
                 over_states(declaration->merge, 2),
                 over_states(declaration->negate, 1),
                 over_states(declaration->decode, 1),
                 constant_from(declaration->empty, call->aggtype, call->aggcollid),
                 declaration->selects};
}

Expr* declared_decomposition(const Aggref* call) {
  const auto declaration = find_declaration(call->aggfnoid);
  if (!declaration || !OidIsValid(declaration->decompose)) return nullptr;
  List* parts = NIL;
  for (const Oid aggregate : declaration->parts) {
    Aggref* part = call_sibling(call, aggregate);
    // A part's own declaration may have lapsed.
    Aggref plain = *part;
    plain.aggdistinct = NIL;
    if (!algebra_of(&plain)) return nullptr;
    parts = lappend(parts, part);
  }
  return as_expr(call_function(declaration->decompose, parts, call->inputcollid));
}

Expr* declared_roll_up(const Aggref* call, Expr* partial) {
  const auto declaration = merging_declaration(call);
  if (!declaration || OidIsValid(declaration->decode)) return nullptr;
  // A group in which no row counted holds `empty`. Only an initial state is sure to be neutral.
  if (declaration->empty != nullptr && OidIsValid(declaration->lift)) return nullptr;
  return or_else(as_expr(merge_all(partial, declaration->merge, call->inputcollid)),
                 constant_from(declaration->empty, call->aggtype, call->aggcollid));
}

// The transition function of merge_all(value, merge).
LIVEMV_FUNCTION(livemv_merge_step) {
  if (PG_ARGISNULL(1) || PG_ARGISNULL(2)) {
    if (PG_ARGISNULL(0)) PG_RETURN_NULL();
    return PG_GETARG_DATUM(0);
  }
  if (PG_ARGISNULL(0)) return PG_GETARG_DATUM(1);
  return FunctionCall2Coll(prepare_merge(fcinfo), PG_GET_COLLATION(), PG_GETARG_DATUM(0),
                           PG_GETARG_DATUM(1));
}

}  // namespace livemv
