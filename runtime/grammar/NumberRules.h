#pragma once

#include "runtime/grammar/Demands.h"
#include "runtime/grammar/Rules.h"

namespace ingot::grammar {

/// The rules for numbers, which all the schemas of one grammar share. XGrammar gives the ranges of
/// integers. Its ranges of decimals have six places and no exponent, so those are made here.
class NumberRules {
public:
  explicit NumberRules(Rules &rules) : rules(rules) {}

  Rule number(const Demands &demands, const SchemaFile &file);

private:
  /// The digits after a point. As an upper bound, nothing stands for .999...
  using Places = std::optional<std::string_view>;

  Rule integers(std::optional<int64_t> least, std::optional<int64_t> most);
  std::optional<Rule> multiples(int64_t step, std::optional<int64_t> least,
                                std::optional<int64_t> most);
  Rule positiveMultiples(int64_t step);

  Rule decimals(const Range &range);
  /// Without a sign. These bounds, and all below, are inclusive.
  Rule magnitudes(double least, double most);
  /// Between two numbers without signs or exponents, such as "0.25" and "12".
  Rule plainDecimals(std::string_view least, std::string_view most);
  /// `lead` and some digits, or nothing if that is not too little.
  Rule places(std::string_view lead, std::string_view least, Places most);
  Rule exponents(int least, int most);
  Rule regex(std::string_view expression);

  Rules &rules;
  std::map<std::pair<double, double>, Rule> knownMagnitudes;
};

} // namespace ingot::grammar
