#include "runtime/grammar/Pattern.h"

#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"
#include "runtime/text/encode/Unicode.h"

#include <cctype>
#include <charconv>

namespace ingot::grammar {
namespace {

/// Dialects disagree on a few characters. With these, `\s` and `\S` match only what all allow.
Characters whiteSpace(bool withDisputed) {
  const Characters agreed = Characters::between('\t', '\r') | Characters::between(0x2000, 0x200A) |
                            Characters::of(U" \u00A0\u1680\u2028\u2029\u202F\u205F\u3000");
  return withDisputed ? agreed | Characters::of(U"\x1C\x1D\x1E\x1F\x85\uFEFF") : agreed;
}

Expression oneOf(Characters characters) { return {Expression::OneOf, std::move(characters)}; }

class PatternParser {
public:
  explicit PatternParser(std::string_view pattern) : rest(pattern) {}

  std::vector<Condition> conditions() {
    const auto atStart = [](Expression expression) {
      return Expression{.kind = Expression::InOrder,
                        .parts = {{Expression::Start}, std::move(expression)}};
    };
    std::vector<Condition> found;
    if (rest.starts_with("^(?=") || rest.starts_with("^(?!")) {
      takes("^");
      for (bool isNegated = false; (isNegated = takes("(?!")) || takes("(?=");)
        found.push_back({atStart(restOfGroup(1)), isNegated});
    }
    Expression main = alternatives(0);
    if (!rest.empty())
      fail("its brackets do not match");
    if (!found.empty() && main.parts.size() > 1)
      fail("it has a lookahead in one of several alternatives");
    found.push_back({found.empty() ? std::move(main) : atStart(std::move(main))});
    return found;
  }

private:
  bool takes(std::string_view text) {
    const bool isThere = rest.starts_with(text);
    rest.remove_prefix(isThere ? text.size() : 0);
    return isThere;
  }

  char32_t next() {
    if (rest.empty())
      fail("it ends in a class or an escape");
    const unicode::Character character = unicode::firstCharacter(rest);
    rest.remove_prefix(character.size);
    return character.code;
  }

  /// Of at most so many digits.
  std::optional<uint32_t> number(int base, size_t digits) {
    const std::string_view text = rest.substr(0, digits);
    uint32_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    rest.remove_prefix(end - text.data());
    return error == std::errc() ? std::optional(value) : std::nullopt;
  }

  Expression alternatives(int depth) {
    if (depth > limits::MaxPatternDepth)
      fail("it nests more than ", limits::MaxPatternDepth, " deep");
    Expression choice{Expression::AnyOf};
    do {
      Expression sequence{Expression::InOrder};
      while (!rest.empty() && rest[0] != '|' && rest[0] != ')')
        sequence.parts.push_back(withCount(atom(depth)));
      choice.parts.push_back(std::move(sequence));
    } while (takes("|"));
    return choice;
  }

  Expression restOfGroup(int depth) {
    Expression inner = alternatives(depth);
    if (!takes(")"))
      fail("its brackets do not match");
    return inner;
  }

  Expression withCount(Expression part) {
    Count count;
    if (takes("+")) {
      count.least = 1;
    } else if (takes("?")) {
      count.most = 1;
    } else if (takes("{")) {
      const std::optional<uint32_t> least = number(10, 9);
      count = {least.value_or(0), takes(",") ? number(10, 9) : least};
      if (!least || !takes("}") || count.isEmpty())
        fail("a count must be {n}, {n,} or {n,m}");
    } else if (!takes("*")) {
      return part;
    }
    // A lazy count matches the same texts.
    takes("?");
    return {.kind = Expression::Repeated, .parts = {std::move(part)}, .count = count};
  }

  Expression atom(int depth) {
    if (takes("(")) {
      if (rest.starts_with("?=") || rest.starts_with("?!") || rest.starts_with("?<=") ||
          rest.starts_with("?<!"))
        fail("it has a lookbehind, or a lookahead that is not right after its first ^");
      if (takes("?<") || takes("?P<"))
        rest.remove_prefix(rest.find('>') + 1);
      else if (!takes("?:") && rest.starts_with('?'))
        fail("it has flags, or an unknown kind of group");
      return restOfGroup(depth + 1);
    }
    if (takes("^"))
      return {Expression::Start};
    if (takes("$"))
      return {Expression::End};
    if (takes("."))
      return oneOf(~Characters::of(U"\n\r\u2028\u2029"));
    if (takes("["))
      return oneOf(restOfClass());
    if (std::string_view("*+?{").find(rest[0]) != std::string_view::npos)
      fail("it has a count after nothing that could be repeated");
    if (std::optional<Characters> named = namedClass(false))
      return oneOf(std::move(*named));
    const char32_t code = character();
    return oneOf(Characters::of({&code, 1}));
  }

  Characters restOfClass() {
    const bool isNegated = takes("^");
    // Dialects differ on whether this bracket ends the class.
    if (rest.starts_with(']'))
      fail("it has an empty class");
    Characters members;
    while (!takes("]")) {
      if (const std::optional<Characters> named = namedClass(isNegated)) {
        members = members | *named;
        continue;
      }
      const char32_t first = character();
      const char32_t last = !rest.starts_with("-]") && takes("-") ? character() : first;
      if (last < first)
        fail("it has a range that runs backwards");
      members = members | Characters::between(first, last);
    }
    return isNegated ? ~members : members;
  }

  std::optional<Characters> namedClass(bool isInNegation) {
    if (rest.size() < 2 || rest[0] != '\\' ||
        std::string_view("dDwWsS").find(rest[1]) == std::string_view::npos)
      return std::nullopt;
    const Characters digits = Characters::between('0', '9');
    const Characters word = digits | Characters({{'A', 'Z'}, {'_', '_'}, {'a', 'z'}});
    const char letter = rest[1];
    rest.remove_prefix(2);
    if (letter == 's' || letter == 'S')
      return letter == 's' ? whiteSpace(isInNegation) : ~whiteSpace(!isInNegation);
    const Characters &named = letter == 'd' || letter == 'D' ? digits : word;
    return letter == 'd' || letter == 'w' ? named : ~named;
  }

  char32_t character() {
    if (!takes("\\"))
      return next();
    if (takes("x"))
      return hexadecimal(2);
    if (takes("u{")) {
      const std::optional<uint32_t> code = number(16, 6);
      if (!code || !takes("}"))
        fail("an escape lacks its digits");
      return *code;
    }
    if (takes("u")) {
      const char32_t code = hexadecimal(4);
      if (code < 0xD800 || code > 0xDBFF || !takes("\\u"))
        return code;
      return 0x10000 + ((code - 0xD800) << 10) + (hexadecimal(4) & 0x3FF);
    }
    const char32_t letter = next();
    if (const size_t at = std::u32string_view(U"tnvfr").find(letter); at < 5)
      return '\t' + at;
    if (letter == '0' && !number(10, 1))
      return 0;
    if (letter < 0x80 && std::isalnum(static_cast<int>(letter)) != 0)
      fail("it has the escape \\", static_cast<char>(letter));
    return letter;
  }

  char32_t hexadecimal(size_t digits) {
    const size_t before = rest.size();
    const std::optional<uint32_t> code = number(16, digits);
    if (!code || before - rest.size() != digits)
      fail("an escape lacks its digits");
    return *code;
  }

  std::string_view rest;
};

} // namespace

std::vector<Condition> parsePattern(std::string_view pattern) {
  if (pattern.size() > limits::MaxPatternBytes)
    fail("it has more than ", limits::MaxPatternBytes, " bytes");
  return PatternParser(pattern).conditions();
}

Condition lacking(std::string_view text) {
  Expression letters{Expression::InOrder};
  for (; !text.empty(); text.remove_prefix(unicode::firstCharacter(text).size)) {
    const char32_t code = unicode::firstCharacter(text).code;
    letters.parts.push_back(oneOf(Characters::of({&code, 1})));
  }
  return {std::move(letters), true};
}

} // namespace ingot::grammar
