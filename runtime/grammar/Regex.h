// Ingot's own regular expressions, for XGrammar to compile. They match a whole text. Those of
// schemas are read by Pattern.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ingot::grammar {

/// It must have no count above 128, and no parentheses but those of plain groups.
std::string ebnfOfRegex(std::string_view expression);

/// There must be some.
std::string integersBetween(std::optional<int64_t> least, std::optional<int64_t> most);

} // namespace ingot::grammar
