// Turns a schema into rules. Every text that they match fits the schema; not every text that fits
// is matched.
//
// XGrammar has a converter too, but it lets invalid values through without a word. It drops the
// keywords beside `$ref`, `anyOf` and `enum`, does not merge `allOf`, takes `oneOf` for `anyOf`,
// keeps one of a pattern, a format and a length, and forgets `required` once the order is free.
// What it gets right is a plain object or array whose parts are all resolved, and to hand it those
// would take as many lines as their rules do.
#pragma once

#include "runtime/grammar/NumberRules.h"
#include "runtime/grammar/StringRules.h"

namespace ingot::grammar {

/// With a notation, the schema is that of the arguments of a call.
Rule addSchema(const SchemaFile &file, const std::optional<Notation> &notation, Rules &rules,
               NumberRules &numbers, StringRules &strings);

} // namespace ingot::grammar
