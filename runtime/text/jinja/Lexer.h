#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::jinja {

struct Token {
  enum Kind : uint8_t { Text, OpenPrint, OpenBlock, Close, Name, String, Number, Symbol, End };
  Kind kind;
  std::string text; ///< A string's value, less its quotes and escapes.
  int line;
};

/// Trims white space as Jinja does with trim_blocks and lstrip_blocks. The last token is End.
std::vector<Token> lex(std::string_view source);

} // namespace ingot::jinja
