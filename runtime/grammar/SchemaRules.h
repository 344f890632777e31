// Turns a schema into rules. Every text that they match fits the schema; not every text that fits
// is matched. XGrammar has a converter too, but it drops what it cannot express without a word.
#pragma once

#include "runtime/grammar/ScalarRules.h"

namespace ingot::grammar {

Rule addSchema(const SchemaFile &file, Rules &rules, ScalarRules &scalars);

} // namespace ingot::grammar
