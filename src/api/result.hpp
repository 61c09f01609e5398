// The rows that a set-returning SQL function hands back.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

struct Field {
  Field(const char* text)  // NOLINT(*-explicit-*)
      : value(text != nullptr ? std::optional(CStringGetTextDatum(text)) : std::nullopt) {}
  // Any number, boolean, OID or time.
  template <std::integral T>
  Field(T number) : value(static_cast<Datum>(number)) {}  // NOLINT(*-explicit-*)
  template <std::integral T>
  Field(std::optional<T> number)  // NOLINT(*-explicit-*)
      : value(number ? std::optional(static_cast<Datum>(*number)) : std::nullopt) {}

  std::optional<Datum> value;
};

inline Datum text_array(const Vector<const char*>& texts) {
  Vector<Datum> elements;
  for (const char* text : texts) elements.push_back(CStringGetTextDatum(text));
  return PointerGetDatum(construct_array(elements.data(), static_cast<int>(elements.size()),
                                         TEXTOID, -1, false, TYPALIGN_INT));
}

class ResultRows {
 public:
  explicit ResultRows(FunctionCallInfo fcinfo)
      : set_(reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)) {
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
  }

  void add(std::initializer_list<Field> fields) {
    if (std::ssize(fields) != set_->setDesc->natts) {
      elog(ERROR, "the livemv library and extension disagree on a function's columns");
    }
    Vector<Datum> values;
    Vector<bool> nulls;
    for (const Field& field : fields) {
      values.push_back(field.value.value_or(0));
      nulls.push_back(!field.value);
    }
    tuplestore_putvalues(set_->setResult, set_->setDesc, values.data(), nulls.data());
  }

 private:
  ReturnSetInfo* set_;
};

}  // namespace livemv
