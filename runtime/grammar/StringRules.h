#pragma once

#include "runtime/grammar/Automaton.h"
#include "runtime/grammar/Demands.h"
#include "runtime/grammar/Rules.h"

namespace ingot::grammar {

/// The escapes of JSON that mean the same in Python, as a pattern. Half of a surrogate pair is no
/// character, and many parsers refuse it.
constexpr std::string_view EscapePattern =
    R"(\\(["\\bfnrt]|u([0-9a-cA-CefEF][0-9a-fA-F]|[dD][0-7])[0-9a-fA-F]{2})"
    R"(|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}))";

/// One way to write a string.
struct Quoting {
  static Quoting json() { return {.delimiter = Symbol::text("\""), .quote = '"'}; }

  /// It stands on either side.
  Symbol delimiter = Symbol::text("");
  /// This character, backslashes and control characters are escaped. If it is 0, nothing is.
  char quote = 0;
  /// Texts that the string must not hold, since they would be taken for its end.
  std::vector<std::string> barred;
  /// A pattern that it must not match, if any.
  std::string unlike;
  /// JSON's quotes are allowed beside it, so it may be left out where it cannot be enforced.
  bool isOptional = false;
};

/// The rules for strings, which all the schemas of one grammar share.
class StringRules {
public:
  explicit StringRules(Rules &rules) : rules(rules) {}

  Rule string(const Demands &demands, const Quoting &quoting, const SchemaFile &file);
  /// Just this string. Nothing if it cannot be written so.
  static std::optional<Sequence> literal(const std::string &value, const Quoting &quoting);

  /// Whether a rule needs the matcher to count escapes for it: see Escapes.h.
  bool countsCharacters() const { return hasCounted; }

private:
  using Patterns = std::set<std::string>;

  Rule withoutPattern(Count length, const Quoting &quoting);
  /// These fail with the reason, in a few words.
  Rule matching(const Patterns &patterns, Count length, const Quoting &quoting, bool mayShorten);
  Rule rulesOf(const Automaton &automaton, Count length, const Quoting &quoting);
  Rule spellings(const Characters &characters, char quote);

  Rules &rules;
  std::map<std::string, Rule> known;
  /// By delimiter. With one allowance for all, JSON's quotes would leave a model's own too little.
  std::map<std::string, size_t> statesUsed;
  size_t steps = 0;
  bool hasCounted = false;
};

} // namespace ingot::grammar
