// Jinja's filters, tests and functions, with those that transformers adds or replaces.
#include "runtime/text/jinja/Operations.h"

#include <algorithm>
#include <array>
#include <ctime>

namespace ingot::jinja {
namespace {

Value attributeOf(const Value &item, const Value &name) {
  if (name.isString() && name.text().view().find('.') != std::string_view::npos)
    fail("a path of attributes in a filter is not supported");
  return subscript(item, name);
}

/// The first positional argument, which it removes.
Value shift(Arguments &arguments, std::string_view callee) {
  if (arguments.positional.empty())
    fail("'", callee, "' lacks an argument");
  Value first = arguments.positional.front();
  arguments.positional.erase(arguments.positional.begin());
  return first;
}

/// Jinja's filters over sequences take any false value as empty.
std::vector<Value> elementsIfAny(const Value &subject) {
  return subject.truthy() ? subject.elements() : std::vector<Value>();
}

Value select(std::string_view name, const Value &subject, Arguments arguments, Budget &budget) {
  const Value attribute = name.ends_with("attr") ? shift(arguments, name) : None{};
  const Value test = arguments.positional.empty() ? None{} : shift(arguments, name);
  std::vector<Value> chosen;
  for (const Value &item : elementsIfAny(subject)) {
    budget.spend(arguments.weight() + attribute.weight());
    const Value tested = attribute.is<None>() ? item : attributeOf(item, attribute);
    const bool passes =
        test.is<None>() ? tested.truthy() : applyTest(test.text().view(), tested, arguments);
    if (passes == name.starts_with("select"))
      chosen.push_back(item);
  }
  return Value::list(std::move(chosen), Collection::Generator);
}

Value map(const Value &subject, Arguments arguments, Budget &budget) {
  const bool byFilter = !arguments.positional.empty();
  const Value what = byFilter ? shift(arguments, "map") : arguments.bind("map", {"attribute"})[0];
  if (what.text().view() == "map")
    fail("'map' of 'map' is not supported");
  std::vector<Value> items = elementsIfAny(subject);
  for (Value &item : items) {
    item = byFilter ? applyFilter(what.text().view(), item, arguments, budget)
                    : attributeOf(item, what);
    budget.spend(arguments.weight() + item.weight());
  }
  return Value::list(std::move(items), Collection::Generator);
}

Value join(const Value &subject, const Value &separator) {
  std::vector<Value> parts = subject.elements();
  for (Value &part : parts)
    part = part.printed();
  return callMethod("join", separator.printed(), {{Value::list(std::move(parts))}});
}

std::optional<Value> applyPlainFilter(std::string_view name, const Value &subject) {
  if (name == "length" || name == "count")
    return subject.length();
  if (name == "string")
    return subject.printed();
  if (name == "list")
    return Value::list(subject.elements());
  if (name == "items") {
    const Value entries = subject.is<Undefined>() ? subject : callMethod(name, subject, {});
    return Value::list(entries.elements(), Collection::Generator);
  }
  if (name == "first" || name == "last")
    return subscript(Value::list(subject.elements()), int64_t{name == "first" ? 0 : -1});
  if (name == "reverse" && subject.isString())
    return slice(subject, None{}, None{}, int64_t{-1});
  if (name == "reverse") {
    std::vector<Value> items = subject.elements();
    std::ranges::reverse(items);
    return Value::list(std::move(items), Collection::Generator);
  }
  return std::nullopt;
}

Value range(const Arguments &arguments) {
  const std::vector<Value> given = arguments.bind("range", {"start", "stop", "step"});
  const size_t count = arguments.positional.size();
  const int64_t stop = given[count > 1 ? 1 : 0].number();
  const int64_t step = count > 2 ? given[2].number() : 1;
  if (step == 0)
    fail("the step of a range cannot be zero");
  std::vector<Value> items;
  for (__int128_t at = count > 1 ? given[0].number() : 0; step > 0 ? at < stop : at > stop;
       at += step)
    push(items, static_cast<int64_t>(at));
  return Value::list(std::move(items));
}

Value formatNow(const MarkedText &format) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::array<char, 1024> text{};
  const size_t size =
      std::strftime(text.data(), text.size(), std::string(format.view()).c_str(), &local);
  if (size == 0 && format.size() > 0)
    fail("the result of 'strftime_now' is too long");
  return MarkedText({text.data(), size}, format.anyPlain(0, format.size()));
}

} // namespace

Value applyFilter(std::string_view name, const Value &subject, const Arguments &arguments,
                  Budget &budget) {
  if (name == "trim")
    return callMethod("strip", subject.printed(), arguments);
  if (name == "upper" || name == "lower" || name == "capitalize" || name == "replace")
    return callMethod(name, subject.printed(), arguments);
  if (name == "select" || name == "reject" || name == "selectattr" || name == "rejectattr")
    return select(name, subject, arguments, budget);
  if (name == "map")
    return map(subject, arguments, budget);
  if (name == "join")
    return join(subject, arguments.bind(name, {"d"})[0]);
  if (name == "default" || name == "d") {
    const std::vector<Value> given = arguments.bind(name, {"default_value", "boolean"});
    if (given[1].truthy() ? subject.truthy() : !subject.is<Undefined>())
      return subject;
    return given[0].is<Undefined>() && arguments.positional.empty() ? Value::string("") : given[0];
  }
  if (name == "tojson") {
    const std::vector<Value> given = arguments.bind(name, {"ensure_ascii", "indent"});
    if (given[0].truthy())
      fail("'tojson' with ensure_ascii is not supported");
    budget.spend(given[1].isNumber() ? std::max<int64_t>(given[1].number(), 0) : 0);
    return dumpJson(subject, given[1]);
  }
  const std::optional<Value> result = applyPlainFilter(name, subject);
  if (!result)
    fail("the filter '", name, "' is not supported");
  arguments.bind(name, {});
  return *result;
}

bool applyTest(std::string_view name, const Value &subject, const Arguments &arguments) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 8> Comparisons = {
      {{"equalto", "=="},
       {"eq", "=="},
       {"ne", "!="},
       {"lt", "<"},
       {"le", "<="},
       {"gt", ">"},
       {"ge", ">="},
       {"in", "in"}}};
  for (const auto &[word, symbol] : Comparisons)
    if (name == word || name == symbol)
      return applyOperator(symbol, subject, arguments.bind(name, {"other"})[0]).truthy();

  arguments.bind(name, {});
  if (name == "defined" || name == "undefined")
    return subject.is<Undefined>() == (name == "undefined");
  if (name == "true" || name == "false")
    return subject.is<bool>() && subject.truthy() == (name == "true");
  if (name == "even" || name == "odd")
    return (subject.number() % 2 == 0) == (name == "even");
  if (name == "none")
    return subject.is<None>();
  if (name == "boolean")
    return subject.is<bool>();
  if (name == "integer")
    return subject.is<int64_t>();
  if (name == "number")
    return subject.isNumber();
  if (name == "string")
    return subject.isString();
  const bool mapping = subject.collection(Collection::Dict) != nullptr;
  if (name == "mapping")
    return mapping;
  const bool sequence = mapping || subject.isString() || subject.is<Undefined>() ||
                        subject.collection(Collection::List) != nullptr;
  if (name == "sequence")
    return sequence;
  if (name == "iterable")
    return sequence || subject.collection(Collection::Generator) != nullptr;
  fail("the test '", name, "' is not supported");
}

std::optional<Function> findFunction(std::string_view name) {
  for (const std::string_view known : {"namespace", "raise_exception", "range", "strftime_now"})
    if (name == known)
      return Function{known};
  return std::nullopt;
}

Value callFunction(Function function, const Arguments &arguments) {
  if (function.name == "range")
    return range(arguments);
  if (function.name == "strftime_now")
    return formatNow(arguments.bind(function.name, {"format"})[0].text());
  if (function.name == "raise_exception")
    fail(arguments.bind(function.name, {"message"})[0].printed().view().substr(0, 1000));

  const auto isNamespace = [](const Variables::value_type &entry) {
    return entry.second.is<Namespace>();
  };
  if (!arguments.positional.empty() || std::ranges::any_of(arguments.keywords, isNamespace))
    fail("'namespace' is supported only with keywords, and without a namespace inside");
  return std::make_shared<Variables>(arguments.keywords);
}

} // namespace ingot::jinja
