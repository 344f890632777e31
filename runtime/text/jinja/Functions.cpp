// Jinja's global functions, with those that transformers adds.
#include "runtime/text/jinja/Operations.h"

#include <array>
#include <ctime>

namespace ingot::jinja {
namespace {

Value range(const Arguments &arguments) {
  const std::vector<Value> given = arguments.bind("range", {"start", "stop", "step"});
  const size_t count = arguments.positional.size();
  const int64_t stop = given[count > 1 ? 1 : 0].integer();
  const int64_t step = count > 2 ? given[2].integer() : 1;
  if (step == 0)
    fail("the step of a range cannot be zero");
  std::vector<Value> items;
  for (__int128_t at = count > 1 ? given[0].integer() : 0; step > 0 ? at < stop : at > stop;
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
  return MarkedText({text.data(), size}, format.origin());
}

/// Python's dict(), of a dict or of pairs, and of keywords.
Value makeDict(std::string_view callee, const Arguments &arguments) {
  const Value given = Arguments{arguments.positional}.bind(callee, {"entries"})[0];
  const bool isDict = given.collection(Collection::Dict) != nullptr;
  std::vector<std::pair<Value, Value>> entries;
  for (const Value &entry : (isDict ? callMethod("items", given, {}) : given).elements()) {
    const std::vector<Value> pair = entry.elements();
    if (pair.size() != 2)
      fail("'", callee, "' takes pairs, not ", pair.size(), " values");
    entries.emplace_back(pair[0], pair[1]);
  }
  for (const auto &[name, value] : arguments.keywords)
    entries.emplace_back(Value::string(name), value);
  return Value::dict(entries);
}

} // namespace

std::optional<Function> findFunction(std::string_view name) {
  for (const std::string_view known :
       {"dict", "namespace", "raise_exception", "range", "strftime_now"})
    if (name == known)
      return Function{known};
  return std::nullopt;
}

Value callFunction(const Function &function, const Arguments &arguments) {
  if (function.name == "range")
    return range(arguments);
  if (function.name == "strftime_now")
    return formatNow(arguments.bind(function.name, {"format"})[0].text());
  if (function.name == "raise_exception")
    fail(printed(arguments.bind(function.name, {"message"})[0]).view().substr(0, 1000));
  if (function.name == "dict")
    return makeDict(function.name, arguments);
  if (function.name != "namespace")
    fail("a call of a method apart from its object is not supported");

  const Value entries = makeDict(function.name, arguments);
  const Collection &dict = *entries.collection(Collection::Dict);
  Namespace variables = std::make_shared<Variables>();
  for (size_t i = 0; i < dict.keys.size(); ++i)
    variables->emplace(dict.keys[i].text().view(), dict.items[i]);
  return variables;
}

} // namespace ingot::jinja
