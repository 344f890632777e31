// This file and CountedMasks.cpp reach past XGrammar's public headers, as its pinned version
// allows.
#include "runtime/grammar/Regex.h"

#include "runtime/grammar/Rules.h"
#include "runtime/support/Error.h"

#include <json_schema_converter.h>

// NOLINTBEGIN(readability-identifier-naming): XGrammar calls these, instead of printing.
void xgrammar::LogFatalImpl(const std::string &, int, const std::string &message) {
  ingot::fail("the grammar cannot be used: ", message);
}

void xgrammar::LogMessageImpl(const std::string &, int, int, const std::string &) {}
// NOLINTEND(readability-identifier-naming)

namespace ingot::grammar {

std::string ebnfOfRegex(std::string_view expression) {
  // XGrammar skips an optional group by a jump from its first state to its last, though those may
  // lie within it: `(ab{1,2})?` matches "b". Empty groups at both ends give it states of its own.
  std::string padded;
  for (const char character : expression) {
    if (character == '(' || character == ')')
      padded += character == '(' ? "(()(" : ")())";
    else
      padded += character;
  }
  return "Regex(" + Symbol::text(padded).ebnf + ")";
}

std::string integersBetween(std::optional<int64_t> least, std::optional<int64_t> most) {
  return least || most ? xgrammar::GenerateRangeRegex(least, most) : R"(-?(0|[1-9]\d{0,18}))";
}

} // namespace ingot::grammar
