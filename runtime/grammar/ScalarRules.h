#pragma once

#include "runtime/grammar/Demands.h"

namespace ingot::grammar {

/// The rules for numbers and strings, which all the schemas of one grammar share.
class ScalarRules {
public:
  explicit ScalarRules(Rules &rules) : rules(rules) {}

  Rule number(const Demands &demands, const SchemaFile &file);
  Rule string(const Demands &demands, const SchemaFile &file);

private:
  std::optional<Rule> multiples(int64_t step, std::optional<int64_t> least,
                                std::optional<int64_t> most);
  Rule positiveMultiples(int64_t step);
  Rule stringOfLength(Count length);
  /// Fails with the reason, in a few words.
  Rule stringMatching(const std::string &pattern);
  Rule regex(std::string_view expression, bool isInString = false);

  Rules &rules;
  std::map<std::string, Rule> patterns;
  size_t patternStates = 0;
};

} // namespace ingot::grammar
