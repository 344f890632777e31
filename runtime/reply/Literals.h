// Values as models write them: JSON, Python's literals, Gemma's, and mixtures of them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::reply {

struct Literal {
  /// A word is whatever has no quotes: a number, True, null, or a string that lacks them.
  enum Kind { Word, String, List, Dict };

  Kind kind;
  /// Of a word as it was written, and of a string without its escapes.
  std::string text;
  std::vector<Literal> items;
  /// Of a dict, in the order of `items`.
  std::vector<std::string> keys;
};

/// Stands on either side of a string that has no escapes, as Gemma's <|"|> does. No UTF-8 has it.
constexpr char RawQuote = '\xff';

/// Each method fails on text that is not what it reads.
class LiteralParser {
public:
  /// In Python, `\/` is two characters, and only three quotes allow a line break in a string.
  LiteralParser(std::string_view text, bool isPython) : rest(text), isPython(isPython) {}

  Literal value(int depth = 0);
  /// Keys and values up to `closer`. `valueOf` reads each value, if it is given. A key that is
  /// among `knownKeys` may hold any character.
  Literal members(std::string_view closer, int depth, const std::function<Literal()> &valueOf = {},
                  const std::vector<std::string> &knownKeys = {});
  /// A string that may hold its own quotes without escapes. It ends at the first quote after which
  /// the rest `isEnd`. Nothing if no string comes next.
  std::optional<Literal> looseString(const std::function<bool(LiteralParser after)> &isEnd);

  /// White space before these does not count.
  bool takes(std::string_view text);
  std::string_view wordBefore(std::string_view ends);
  bool isAtEnd() { return takes("") && rest.empty(); }
  bool isAt(char character) { return takes("") && rest.starts_with(character); }

private:
  char next();
  void items(std::string_view closer, const std::function<void()> &item);
  std::string key(const std::vector<std::string> &known);
  std::optional<std::string> string();
  std::string escape();
  std::optional<char32_t> number(int base, size_t least, size_t most);

  std::string_view rest;
  bool isPython;
};

/// Nothing unless the whole text is one value.
std::optional<Literal> parseLiteral(std::string_view text);

} // namespace ingot::reply
