#include "runtime/grammar/ScalarRules.h"

#include "runtime/grammar/Regex.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <cmath>
#include <numeric>

namespace ingot::grammar {
namespace {

// Numbers have only so many digits: parsers overflow on more, and a model may never stop.
const std::string Whole = R"(-?(0|[1-9]\d{0,18}))";
const std::string Decimal = Whole + R"((\.\d{1,20})?([eE][-+]?\d{1,2})?)";
constexpr long double Largest = 9e18L;

/// Half of a surrogate pair is no character, and many parsers refuse it.
const std::string Escape = R"(\\(["\\/bfnrt]|u([0-9a-cA-CefEF][0-9a-fA-F]|[dD][0-7])[0-9a-fA-F]{2})"
                           R"(|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}))";
const std::string Plain = R"([^"\\\x00-\x1f])";
const std::string StringTail = "(" + Plain + "|" + Escape + ")*\"";

/// A string with a `maxLength` gets no escapes, and so no line breaks. Above this length those
/// matter more to a tool than the bound does.
constexpr int64_t LongText = 1000;
/// So many multiples are listed; more take a rule for each remainder.
constexpr int64_t MostMultiples = 1000;
constexpr int64_t MostRemainders = 100;

const std::string Date =
    R"(([1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31))"
    R"(|([1-9]\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)-02-29))";
const std::string Time =
    R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[-+]([01]\d|2[0-3]):[0-5]\d))";
const std::string Label = R"([a-zA-Z0-9]+(-[a-zA-Z0-9]+)*)";
const std::string ShortLabel = "[a-z0-9]([-a-z0-9]{0,22}[a-z0-9])?";
const std::string Host = Label + R"((\.)" + Label + ")*";
const std::string Octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
const std::string UriText = R"(([-\w.~!$&'()*+,;=:@/?]|%[0-9a-fA-F]{2})*)";

/// Each matches the usual spellings of its format, and nothing that is not of it.
const std::map<std::string, std::string> Formats = {
    {"date", Date},
    {"time", Time},
    {"date-time", Date + "T" + Time},
    {"duration", R"(P(\d+W|(\d+D|\d+M(\d+D)?|\d+Y(\d+M(\d+D)?)?))"
                 R"(|(\d+D)?T(\d+S|\d+M(\d+S)?|\d+H(\d+M(\d+S)?)?)))"},
    {"email", R"([-\w+]+(\.[-\w+]+)*@)" + Host + R"(\.[a-zA-Z][a-zA-Z]+)"},
    {"hostname", ShortLabel + R"((\.)" + ShortLabel + "){0,4}"},
    {"ipv4", "(" + Octet + R"(\.){3})" + Octet},
    {"ipv6", R"(([0-9a-f]{1,4}:){7}[0-9a-f]{1,4})"
             R"(|([0-9a-f]{1,4}(:[0-9a-f]{1,4}){0,2})?::([0-9a-f]{1,4}(:[0-9a-f]{1,4}){0,3})?)"},
    {"uri", R"([a-z][-a-z0-9+.]*:(//)" + Host + R"((:\d{1,4})?([/?])" + UriText + R"()?|\w)" +
                UriText + ")(#" + UriText + ")?"},
    {"uuid", R"([0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"}};

/// The integer nearest to the bound on its allowed side. `sign` is 1 for a lower bound, else -1.
std::optional<long double> innerInteger(const std::optional<Bound> &bound, int sign) {
  if (!bound || bound->value * sign < -Largest)
    return std::nullopt;
  const long double value = bound->value * sign;
  return sign * (bound->isExclusive ? std::floor(value) + 1 : std::ceil(value));
}

} // namespace

Rule ScalarRules::regex(std::string_view expression, bool isInString) {
  return rules.shared(ebnfOfRegex(expression, isInString));
}

Rule ScalarRules::number(const Demands &demands, const SchemaFile &file) {
  const auto lower = innerInteger(demands.range.lower, 1);
  const auto upper = innerInteger(demands.range.upper, -1);
  if (lower.value_or(0) > Largest || upper.value_or(0) < -Largest)
    return rules.add();
  const std::optional<int64_t> least = lower;
  const std::optional<int64_t> most = upper;

  std::optional<Rule> ofMultiples;
  int64_t step = 1;
  for (const Schema *schema : demands.schemas) {
    if (!schema->multipleOf)
      continue;
    step = std::lcm(step, *schema->multipleOf);
    ofMultiples = step <= INT32_MAX ? multiples(step, least, most) : std::nullopt;
    if (!ofMultiples) {
      file.cannotEnforce(*schema, "multipleOf",
                         concat("give bounds that leave at most ", MostMultiples, " multiples"));
      break;
    }
  }
  if (ofMultiples)
    return *ofMultiples;

  const bool isWhole = (demands.writtenTypes & Fraction) == 0;
  if (!demands.range.lower && !demands.range.upper)
    return regex(isWhole ? Whole : Decimal);
  const auto expression = isWhole ? integersBetween(least, most)
                                  : decimalsBetween(lower ? demands.range.lower : std::nullopt,
                                                    upper ? demands.range.upper : std::nullopt);
  return expression ? regex(*expression) : rules.add();
}

std::optional<Rule> ScalarRules::multiples(int64_t step, std::optional<int64_t> least,
                                           std::optional<int64_t> most) {
  if (step == 1) {
    const auto expression = integersBetween(least, most);
    return expression ? regex(*expression) : rules.add();
  }
  const Rule rule = rules.add();
  if (least && most && *most / step - *least / step <= MostMultiples) {
    for (int64_t value = *least / step * step; value <= *most; value += step)
      if (value >= *least)
        rules.allow(rule, {Symbol::text(std::to_string(value))});
    return rule;
  }
  if (most || least.value_or(0) > step || step > MostRemainders)
    return std::nullopt;
  if (least.value_or(0) <= 0)
    rules.allow(rule, {Symbol::text("0")});
  rules.allow(rule, {Symbol::raw(R"("-")", {0, least ? 0 : 1}), positiveMultiples(step)});
  return rule;
}

Rule ScalarRules::positiveMultiples(int64_t step) {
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

Rule ScalarRules::string(const Demands &demands, const SchemaFile &file) {
  Count length = demands.length;
  if (file.isLenient() && length.most > LongText)
    length.most.reset();
  std::optional<Rule> matching;
  const auto match = [&](const Schema &schema, const char *keyword, const std::string &pattern) {
    try {
      const Rule rule = stringMatching(pattern);
      if (matching && matching != rule)
        fail("another `pattern` or `format` applies too");
      matching = rule;
      if (length.most || length.least > (matchesEmpty(pattern) ? 0 : 1))
        fail("`minLength` or `maxLength` applies too; put the length into a pattern");
    } catch (const Error &error) {
      file.cannotEnforce(schema, keyword, error.what());
    }
  };
  for (const Schema *schema : demands.schemas) {
    if (schema->pattern)
      match(*schema, "pattern", *schema->pattern);
    if (schema->format && Formats.contains(*schema->format))
      match(*schema, "format", "^(" + Formats.at(*schema->format) + ")$");
    else if (schema->format)
      file.cannotEnforce(*schema, "format", "there is no rule for " + *schema->format);
  }
  return matching ? *matching : stringOfLength(length);
}

Rule ScalarRules::stringOfLength(Count length) {
  if (length.least == 0 && !length.most)
    return regex("\"" + StringTail);
  // XGrammar counts quickly only in this shape: a negated class, and then a byte that it excludes.
  const Symbol quote = Symbol::text("\"");
  const Symbol counted = Symbol::raw(Plain, length);
  const Rule rule = rules.add({quote, counted, quote});
  if (!length.most)
    rules.allow(rule, {quote, counted, Symbol::text("\\"), regex(Escape.substr(2) + StringTail)});
  return rule;
}

Rule ScalarRules::stringMatching(const std::string &pattern) {
  if (!patterns.contains(pattern)) {
    const std::string expression = wholeMatchOf(pattern);
    const size_t states = patternStates + statesOf(expression);
    if (states > limits::MaxPatternStates)
      fail("the patterns together need more than ", limits::MaxPatternStates, " states");
    patternStates = states;
    const Symbol quote = Symbol::text("\"");
    patterns[pattern] = rules.add({quote, regex(expression, /*isInString=*/true), quote});
  }
  return patterns.at(pattern);
}

} // namespace ingot::grammar
