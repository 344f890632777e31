#include "runtime/grammar/NumberRules.h"

#include "runtime/grammar/Regex.h"
#include "runtime/support/Error.h"

#include <charconv>
#include <cmath>
#include <numeric>

namespace ingot::grammar {
namespace {

// Numbers have only so many digits: parsers overflow on more, and a model may never stop.
constexpr const char *AnyDecimal =
    R"(-?((0|[1-9]\d{0,18})(\.\d{1,20})?([eE](-\d{1,3}|\+?\d{1,2}))?)"
    R"(|[1-9](\.\d{1,20})?[eE]\+?([12]\d\d|30[0-7])))";
/// Beyond these, a number with bounds needs an exponent.
constexpr double SmallestPlain = 1e-30;
constexpr double LargestPlain = 9e18;
constexpr size_t LongestPlain = 50;
/// About the range of a double.
constexpr double Smallest = 1e-307;
constexpr double Largest = 1e308;

/// So many multiples are listed; more take a rule for each remainder.
constexpr int64_t MostMultiples = 1000;
constexpr int64_t MostRemainders = 100;

/// The integer nearest to the bound on its allowed side. `sign` is 1 for a lower bound, else -1.
std::optional<long double> innerInteger(const std::optional<Bound> &bound, int sign) {
  if (!bound)
    return std::nullopt;
  const long double value = bound->value * sign;
  return sign * (bound->isExclusive ? std::floor(value) + 1 : std::ceil(value));
}

/// Likewise a double. Whatever text lies on its allowed side is rounded to a double that does too.
double innerDouble(const std::optional<Bound> &bound, int sign) {
  if (!bound)
    return -sign * Largest;
  const auto rounded = static_cast<double>(bound->value);
  const bool isOutside =
      rounded * sign < bound->value * sign || (rounded == bound->value && bound->isExclusive);
  return isOutside ? std::nextafter(rounded, sign * HUGE_VAL) : rounded;
}

std::optional<int64_t> clamped(std::optional<long double> value) {
  if (!value)
    return std::nullopt;
  return static_cast<int64_t>(std::clamp<long double>(*value, INT64_MIN, INT64_MAX));
}

/// The shortest text that is read back as this double.
std::string spelled(double value, std::chars_format format) {
  char text[400];
  return {text, std::to_chars(std::begin(text), std::end(text), value, format).ptr};
}

/// What stands before the separator, and what after it, if it is there.
std::pair<std::string, std::string> split(std::string_view text, char separator) {
  const size_t at = std::min(text.find(separator), text.size());
  return {std::string(text.substr(0, at)), std::string(text.substr(std::min(at + 1, text.size())))};
}

} // namespace

Rule NumberRules::regex(std::string_view expression) {
  return rules.shared(ebnfOfRegex(expression));
}

Rule NumberRules::number(const Demands &demands, const SchemaFile &file) {
  const Range &range = demands.range;
  const auto lower = innerInteger(range.lower, 1);
  const auto upper = innerInteger(range.upper, -1);
  const bool hasIntegers = lower.value_or(0) <= INT64_MAX && upper.value_or(0) >= INT64_MIN;

  std::optional<Rule> ofMultiples;
  int64_t step = 1;
  for (const Schema *schema : demands.schemas) {
    if (!schema->multipleOf)
      continue;
    step = std::lcm(step, *schema->multipleOf);
    ofMultiples = step <= INT32_MAX && hasIntegers ? multiples(step, clamped(lower), clamped(upper))
                                                   : std::nullopt;
    if (!ofMultiples) {
      file.cannotEnforce(*schema, "multipleOf",
                         concat("give bounds that leave at most ", MostMultiples, " multiples"));
      break;
    }
  }
  if (ofMultiples)
    return *ofMultiples;

  if ((demands.writtenTypes & Fraction) == 0) {
    if (hasIntegers)
      return integers(clamped(lower), clamped(upper));
    file.cannotEnforce(*demands.schemas.back(), lower > INT64_MAX ? "minimum" : "maximum",
                       "no integer of 64 bits is within it");
    return integers({}, {});
  }
  if (!range.lower && !range.upper)
    return regex(AnyDecimal);
  const Rule rule = decimals(range);
  // An integer may lie between such a bound and the double next to it.
  if (hasIntegers && std::max(std::abs(lower.value_or(0)), std::abs(upper.value_or(0))) >= 0x1p53)
    rules.allow(rule, {integers(clamped(lower), clamped(upper))});
  return rule;
}

Rule NumberRules::integers(std::optional<int64_t> least, std::optional<int64_t> most) {
  return least && most && *least > *most ? rules.add() : regex(integersBetween(least, most));
}

std::optional<Rule> NumberRules::multiples(int64_t step, std::optional<int64_t> least,
                                           std::optional<int64_t> most) {
  if (step == 1)
    return integers(least, most);
  const Rule rule = rules.add();
  if (least && most && *most / step - *least / step <= MostMultiples) {
    for (int64_t factor = *least / step; factor <= *most / step; ++factor)
      if (factor * step >= *least && factor * step <= *most)
        rules.allow(rule, {Symbol::text(std::to_string(factor * step))});
    return rule;
  }
  if (most || least.value_or(0) > step || step > MostRemainders)
    return std::nullopt;
  if (least.value_or(0) <= 0)
    rules.allow(rule, {*multiples(step, std::max(least.value_or(0), -MostMultiples * step), 0)});
  rules.allow(rule, {Symbol::raw(R"("-")", {0, least ? 0 : 1}), positiveMultiples(step)});
  return rule;
}

Rule NumberRules::positiveMultiples(int64_t step) {
  // tails[r] is what may follow digits that leave the remainder r.
  std::vector<Rule> tails(step);
  std::ranges::generate(tails, [&] { return rules.add(); });
  const Rule number = rules.add();
  rules.allow(tails[0], {});
  for (int64_t digit = 0; digit < 10; ++digit) {
    const Symbol written = Symbol::text(std::to_string(digit));
    if (digit != 0)
      rules.allow(number, {written, tails[digit % step]});
    for (int64_t remainder = 0; remainder < step; ++remainder)
      rules.allow(tails[remainder], {written, tails[(remainder * 10 + digit) % step]});
  }
  return number;
}

Rule NumberRules::decimals(const Range &range) {
  const double least = innerDouble(range.lower, 1);
  const double most = innerDouble(range.upper, -1);
  const auto orZero = [](double value) { return value > 0 ? value : 0.0; };
  const Rule rule = rules.add();
  if (least <= most && most >= 0)
    rules.allow(rule, {magnitudes(orZero(least), orZero(most))});
  if (least <= most && least < 0)
    rules.allow(rule, {Symbol::text("-"), magnitudes(orZero(-most), -least)});
  return rule;
}

Rule NumberRules::magnitudes(double least, double most) {
  const auto [known, isNew] = knownMagnitudes.try_emplace({least, most});
  if (!isNew)
    return known->second;
  const Rule rule = known->second = rules.add();

  const double leastPlain = least == 0 ? 0 : std::max(least, SmallestPlain);
  if (const double mostPlain = std::min(most, LargestPlain); leastPlain <= mostPlain)
    rules.allow(rule, {plainDecimals(
                          spelled(leastPlain, std::chars_format::fixed),
                          spelled(mostPlain, std::chars_format::fixed).substr(0, LongestPlain))});

  least = std::max(least, Smallest);
  if (least > most)
    return rule;
  const auto [low, lowPower] = split(spelled(least, std::chars_format::scientific), 'e');
  const auto [high, highPower] = split(spelled(most, std::chars_format::scientific), 'e');
  const int first = std::stoi(lowPower);
  const int last = std::stoi(highPower);
  if (first == last) {
    rules.allow(rule, {plainDecimals(low, high), exponents(first, last)});
    return rule;
  }
  // Only the first and the last power of ten limit the digits before them.
  const auto [lowDigit, lowPlaces] = split(low, '.');
  const Rule anyPlaces = places(".", "", {});
  rules.allow(rule, {Symbol::text(lowDigit), places(".", lowPlaces, {}), exponents(first, first)});
  rules.allow(rule, {integers(std::stoi(lowDigit) + 1, 9), anyPlaces, exponents(first, first)});
  rules.allow(rule, {integers(1, 9), anyPlaces, exponents(first + 1, last - 1)});
  rules.allow(rule, {plainDecimals("1", high), exponents(last, last)});
  return rule;
}

Rule NumberRules::plainDecimals(std::string_view least, std::string_view most) {
  const auto [low, lowPlaces] = split(least, '.');
  const auto [high, highPlaces] = split(most, '.');
  if (low == high)
    return rules.add({Symbol::text(low), places(".", lowPlaces, highPlaces)});
  const Rule rule = rules.add({Symbol::text(low), places(".", lowPlaces, {})});
  rules.allow(rule, {integers(std::stoll(low) + 1, std::stoll(high) - 1), places(".", "", {})});
  rules.allow(rule, {Symbol::text(high), places(".", "", highPlaces)});
  return rule;
}

/// From .25 to .7, say, the places are 2 and then at least 5; or 3 to 6 and then any; or 7 and then
/// only zeros.
Rule NumberRules::places(std::string_view lead, std::string_view least, Places most) {
  if (least.empty() && most.value_or("").empty())
    return regex(concat("(", lead.empty() ? "" : "\\.", most ? "0" : "\\d", "{1,20})?"));
  const auto first = [](std::string_view digits) { return digits.empty() ? '0' : digits[0]; };
  const auto rest = [](std::string_view digits) { return digits.substr(digits.empty() ? 0 : 1); };
  const char low = first(least);
  const char high = most ? first(*most) : '9';
  const Places restOfMost = most ? Places(rest(*most)) : std::nullopt;

  const Rule rule = rules.add();
  const auto allow = [&](int from, int to, Rule after) {
    if (from <= to)
      rules.allow(rule,
                  {Symbol::text(lead),
                   Symbol::raw({'[', static_cast<char>(from), '-', static_cast<char>(to), ']'}),
                   after});
  };
  if (least.empty())
    rules.allow(rule, {});
  allow(low, low, places("", rest(least), low == high ? restOfMost : std::nullopt));
  if (low != high) {
    allow(low + 1, high - 1, places("", "", {}));
    allow(high, high, places("", "", restOfMost));
  }
  return rule;
}

Rule NumberRules::exponents(int least, int most) {
  const Rule rule = rules.add();
  rules.allow(rule, {regex("[eE]-0?"), integers(std::max(-most, 1), -least)});
  rules.allow(rule, {regex(R"([eE]\+?0?)"), integers(std::max(least, 0), most)});
  return rule;
}

} // namespace ingot::grammar
