// Escapes in strings that have a `minLength` or a `maxLength`.
//
// XGrammar counts quickly only the repeats of one class of characters, which cannot hold `\n` or
// `\u00e9`. So such a string's rule has no escapes. Where the grammar refuses a backslash, it is
// offered a stand-in that this class takes, and the rest of the escape is checked here:
//
//   the model writes   "a\"b\u00e9"
//   XGrammar reads     "a*b*"          four characters, as a validator counts them
#pragma once

#include <xgrammar/xgrammar.h>

#include <optional>
#include <string_view>

namespace ingot::grammar {

class Escapes {
public:
  explicit Escapes(xgrammar::GrammarMatcher &matcher) : matcher(matcher) {}

  /// Whether a token could matter here: it has a backslash, or else could go on with an escape.
  static bool begins(std::string_view piece) { return piece.find('\\') != std::string_view::npos; }
  static bool continues(std::string_view piece);

  /// Whether the text so far ends within an escape. Then the matcher's own masks do not hold.
  bool isOpen() const { return open.has_value(); }
  bool allows(std::string_view piece) { return advance(piece, false); }
  bool accept(std::string_view piece) { return advance(piece, true); }

private:
  bool advance(std::string_view piece, bool keeps);

  xgrammar::GrammarMatcher &matcher;
  /// The state of the automaton of escapes.
  std::optional<size_t> open;
};

} // namespace ingot::grammar
