#pragma once

#include "advise/sketch.hpp"

namespace livemv::advise {

// The sketch as a query tree that ruleutils can print.
Query* query_of(const Sketch& sketch);

// Its text, which means the same under any search_path and DateStyle.
const char* definition_of(const Sketch& sketch);

// A name like orders_by_status, qualified and quoted, that no relation has and that is not `taken`.
const char* name_for(const Sketch& sketch, const Vector<const char*>& taken);

}  // namespace livemv::advise
