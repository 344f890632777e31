// Jinja's filters of single values and its tests, with those that transformers replaces.
#include "runtime/text/jinja/Json.h"
#include "runtime/text/jinja/Operations.h"

#include <array>

namespace ingot::jinja {
namespace {

/// A number of spaces, or the text itself.
MarkedText indentationOf(const Value &width, Budget &budget) {
  const Value text =
      width.isString() ? width : applyOperator("*", Value::string(" "), width.integer());
  budget.spend(text.weight());
  return text.text();
}

MarkedText indent(MarkedText text, const std::vector<Value> &given, Budget &budget) {
  const MarkedText indentation = indentationOf(given[0].isAbsent() ? int64_t{4} : given[0], budget);
  text.append("\n");
  MarkedText result = given[1].truthy() ? indentation : MarkedText();
  const std::vector<Value> lines = callMethod("splitlines", std::move(text), {}).elements();
  for (const Value &line : lines) {
    if (&line != lines.data()) {
      result.append("\n");
      if (line.truthy() || given[2].truthy())
        result.append(indentation);
    }
    result.append(line.text());
  }
  return result;
}

/// Jinja's words end at spaces, hyphens and opening brackets, and Python's at any other sign.
MarkedText capitalizeWords(const MarkedText &text) {
  MarkedText result;
  for (size_t at = 0; at < text.size();) {
    const size_t end =
        std::min(text.view().find_first_of("-({[< \t\n\r\f\v", at), text.size() - 1) + 1;
    result.append(callLetterMethod("capitalize", text.slice(at, end - at))->text());
    at = end;
  }
  return result;
}

MarkedText toJson(const Value &subject, const Arguments &arguments, Budget &budget) {
  const std::vector<Value> given =
      arguments.bind("tojson", {"ensure_ascii", "indent", "separators", "sort_keys"});
  JsonStyle style{.isAscii = given[0].truthy(), .sortsKeys = given[3].truthy()};
  if (!given[1].isAbsent()) {
    style.indentation = indentationOf(given[1], budget);
    style.comma = MarkedText(",");
  }
  if (!given[2].isAbsent()) {
    style.comma = subscript(given[2], int64_t{0}).text();
    style.colon = subscript(given[2], int64_t{1}).text();
  }
  return dumpJson(subject, style);
}

Value applyTextFilter(std::string_view name, const Value &subject, const Arguments &arguments,
                      Budget &budget) {
  if (name == "tojson")
    return toJson(subject, arguments, budget);
  if (name == "trim")
    return callMethod("strip", printed(subject), arguments);
  if (name == "upper" || name == "lower" || name == "capitalize")
    return callMethod(name, printed(subject), arguments);
  if (name == "replace") {
    const std::vector<Value> given = arguments.bind(name, {"old", "new", "count"});
    return callMethod(name, printed(subject), {{printed(given[0]), printed(given[1]), given[2]}});
  }
  if (name == "indent")
    return indent(subject.text(), arguments.bind(name, {"width", "first", "blank"}), budget);
  if (name == "format" && arguments.keywords.empty())
    return formatPercent(printed(subject), arguments.positional);

  Value result;
  if (name == "string")
    result = subject.isString() ? subject : printed(subject);
  else if (name == "title")
    result = capitalizeWords(printed(subject));
  else if (name == "safe")
    result = Value::markup(printed(subject));
  else if (name == "escape" || name == "e")
    result = Value::markup(escapedAsHtml(subject));
  else
    fail("the filter '", name, "' is not supported");
  arguments.bind(name, {});
  return result;
}

std::optional<bool> isOfKind(std::string_view name, const Value &subject) {
  if (name == "defined" || name == "undefined")
    return subject.is<Undefined>() == (name == "undefined");
  if (name == "true" || name == "false")
    return subject.is<bool>() && subject.truthy() == (name == "true");
  if (name == "none")
    return subject.is<None>();
  if (name == "boolean")
    return subject.is<bool>();
  if (name == "integer")
    return subject.is<int64_t>();
  if (name == "float")
    return subject.is<double>();
  if (name == "number")
    return subject.isNumber();
  if (name == "string")
    return subject.isString();
  if (name == "callable")
    return subject.is<Function>() || subject.is<Undefined>();
  const bool mapping = subject.collection(Collection::Dict) != nullptr;
  if (name == "mapping")
    return mapping;
  const bool sequence =
      mapping || subject.isString() || subject.is<Undefined>() || subject.sequence() != nullptr;
  if (name == "sequence")
    return sequence;
  if (name == "iterable")
    return sequence || subject.collection(Collection::Generator) != nullptr;
  return std::nullopt;
}

} // namespace

Value applyFilter(std::string_view name, const Value &subject, const Arguments &arguments,
                  Budget &budget) {
  if (name == "length" || name == "count") {
    arguments.bind(name, {});
    budget.spend(subject.isString() ? subject.weight() : 0);
    return subject.length();
  }
  if (name == "default" || name == "d") {
    const std::vector<Value> given = arguments.bind(name, {"default_value", "boolean"});
    if (given[1].truthy() ? subject.truthy() : !subject.is<Undefined>())
      return subject;
    return given[0].is<Undefined>() && arguments.positional.empty() ? Value::string("") : given[0];
  }
  if (auto result = applySequenceFilter(name, subject, arguments, budget))
    return *result;
  budget.spend(subject.weight());
  if (auto result = applyNumberFilter(name, subject, arguments))
    return *result;
  Value text = applyTextFilter(name, subject, arguments, budget);
  budget.spend(text.weight());
  return text;
}

bool applyTest(std::string_view name, const Value &subject, const Arguments &arguments) {
  constexpr auto Comparisons =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"equalto", "=="},
                                                                    {"eq", "=="},
                                                                    {"ne", "!="},
                                                                    {"lt", "<"},
                                                                    {"lessthan", "<"},
                                                                    {"le", "<="},
                                                                    {"gt", ">"},
                                                                    {"greaterthan", ">"},
                                                                    {"ge", ">="},
                                                                    {"in", "in"}});
  const auto other = [&] { return arguments.bind(name, {"other"})[0]; };
  for (const auto &[word, symbol] : Comparisons)
    if (name == word || name == symbol)
      return applyOperator(symbol, subject, other()).truthy();
  if (name == "divisibleby")
    return !arithmetic("%", subject, other()).truthy();
  if (name == "sameas") {
    if (!other().is<None>() && !other().is<bool>())
      other().refuse("the test 'sameas'");
    return subject == other() && subject.is<bool>() == other().is<bool>();
  }

  if (name == "even" || name == "odd") {
    arguments.bind(name, {});
    return arithmetic("%", subject, int64_t{2}) == int64_t{name == "odd"};
  }
  const std::optional<bool> result = isOfKind(name, subject);
  if (!result)
    fail("the test '", name, "' is not supported");
  arguments.bind(name, {});
  return *result;
}

} // namespace ingot::jinja
