// Regular expressions in XGrammar's dialect, which match a whole text.
#pragma once

#include "runtime/grammar/Schema.h"

namespace ingot::grammar {

/// In a string, it matches nothing that JSON would have to escape.
std::string ebnfOfRegex(std::string_view expression, bool isInString = false);

/// Nothing if there are none. Decimals have up to six places.
std::optional<std::string> integersBetween(std::optional<int64_t> least,
                                           std::optional<int64_t> most);
std::optional<std::string> decimalsBetween(const std::optional<Bound> &lower,
                                           const std::optional<Bound> &upper);

/// A schema's pattern may match anywhere in a string, unless it is anchored. These three fail, in a
/// few words, on what XGrammar does not read exactly.
std::string wholeMatchOf(std::string_view pattern);
bool matchesEmpty(std::string_view pattern);
/// Of the automaton for the inside of a JSON string.
size_t statesOf(const std::string &expression);

} // namespace ingot::grammar
