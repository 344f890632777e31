// Jinja's filters that walk a sequence.
#include "runtime/text/jinja/Operations.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

namespace ingot::jinja {
namespace {

/// Follows a path such as "function.name" or "0", and gives `fallback` for a missing step.
Value follow(Value item, const Value &path, const Value &fallback = {}) {
  if (path.isAbsent())
    return item;
  for (const Value &step : path.isString()
                               ? callMethod("split", path, {{Value::string(".")}}).elements()
                               : std::vector{path}) {
    const bool isIndex = step.isString() && callMethod("isdigit", step, {}).truthy();
    item = subscript(item, isIndex ? *applyNumberFilter("int", step, {}) : step);
    if (item.is<Undefined>() && !fallback.isAbsent())
      item = fallback;
  }
  return item;
}

/// The first positional argument, which it removes.
Value shift(Arguments &arguments, std::string_view callee) {
  if (arguments.positional.empty())
    fail("'", callee, "' lacks an argument");
  Value first = arguments.positional.front();
  arguments.positional.erase(arguments.positional.begin());
  return first;
}

class Walk {
public:
  Walk(std::string_view name, const Value &subject, Arguments arguments, Budget &budget)
      : name(name), subject(subject), arguments(std::move(arguments)), budget(budget) {}

  Value select() {
    const Value path = name.ends_with("attr") ? shift(arguments, name) : None{};
    const Value test = arguments.positional.empty() ? None{} : shift(arguments, name);
    std::vector<Value> chosen;
    for (const Value &item : elementsIfAny()) {
      budget.spend(arguments.weight());
      const Value tested = at(item, path);
      const bool passes =
          test.is<None>() ? tested.truthy() : applyTest(test.text().view(), tested, arguments);
      if (passes == name.starts_with("select"))
        chosen.push_back(item);
    }
    return Value::list(std::move(chosen), Collection::Generator);
  }

  Value map() {
    std::vector<Value> items = elementsIfAny();
    if (arguments.positional.empty()) {
      const std::vector<Value> given = arguments.bind(name, {"attribute", "default"});
      for (Value &item : items)
        item = at(item, given[0], given[1]);
    } else {
      const Value filter = shift(arguments, name);
      if (filter.text().view() == "map")
        fail("'map' of 'map' is not supported");
      for (Value &item : items) {
        budget.spend(arguments.weight());
        item = applyFilter(filter.text().view(), item, arguments, budget);
      }
    }
    return Value::list(std::move(items), Collection::Generator);
  }

  Value join() {
    const std::vector<Value> given = arguments.bind(name, {"d", "attribute"});
    const MarkedText separator = printed(given[0]);
    MarkedText text;
    bool isFirst = true;
    for (const Value &item : elements()) {
      if (!std::exchange(isFirst, false))
        text.append(separator);
      text.append(printed(at(item, given[1])));
    }
    budget.spend(text.size());
    return text;
  }

  Value sum() {
    const std::vector<Value> given = arguments.bind(name, {"attribute", "start"});
    Value total = given[1].is<Undefined>() ? int64_t{0} : given[1];
    for (const Value &item : elements()) {
      total = applyOperator("+", total, at(item, given[0]));
      budget.spend(total.shallowWeight());
    }
    return total;
  }

  Value sort() {
    const std::vector<Value> given =
        arguments.bind(name, {"reverse", "case_sensitive", "attribute"});
    return sorted(keyed(elements(), given[2], given[1]), given[0]);
  }

  Value sortEntries() {
    const std::vector<Value> given = arguments.bind(name, {"case_sensitive", "by", "reverse"});
    const int64_t column = given[1] == Value::string("value") ? 1 : 0;
    budget.spend(subject.shallowWeight());
    return sorted(keyed(callMethod("items", subject, {}).elements(), column, given[0]), given[2]);
  }

  Value extreme() {
    const std::vector<Value> given = arguments.bind(name, {"case_sensitive", "attribute"});
    const std::vector<Keyed> items = keyed(elements(), given[1], given[0]);
    if (items.empty())
      return Undefined{concat("the ", name, " of nothing")};
    return (name == "min" ? std::ranges::min_element(items, isLess, &Keyed::key)
                          : std::ranges::max_element(items, isLess, &Keyed::key))
        ->item;
  }

  Value unique() {
    const std::vector<Value> given = arguments.bind(name, {"case_sensitive", "attribute"});
    const std::vector<Keyed> items = keyed(elements(), given[1], given[0]);
    // A dict keeps each key's first place and its last value, which so is made its first item.
    std::vector<std::pair<Value, Value>> entries;
    entries.reserve(2 * items.size());
    for (const Keyed &each : items)
      entries.emplace_back(each.key, None{});
    for (size_t index = items.size(); index-- > 0;)
      entries.emplace_back(items[index].key, items[index].item);
    return Value::list(callMethod("values", Value::dict(entries), {}).elements(),
                       Collection::Generator);
  }

  Value rearrange() {
    arguments.bind(name, {});
    if (name == "items") {
      budget.spend(subject.shallowWeight());
      return Value::list(
          (subject.is<Undefined>() ? subject : callMethod(name, subject, {})).elements(),
          Collection::Generator);
    }
    std::vector<Value> items = elements();
    if (name == "list")
      return Value::list(std::move(items));
    if (name != "reverse")
      return subscript(Value::list(std::move(items)), int64_t{name == "first" ? 0 : -1});
    if (subject.isString())
      return slice(subject, None{}, None{}, int64_t{-1});
    std::ranges::reverse(items);
    return Value::list(std::move(items), Collection::Generator);
  }

private:
  struct Keyed {
    Value key;
    Value item;
  };

  std::vector<Value> elements() {
    budget.spend(subject.shallowWeight());
    return subject.elements();
  }

  /// Some filters take any false value as empty.
  std::vector<Value> elementsIfAny() {
    return subject.truthy() ? elements() : std::vector<Value>();
  }

  Value at(const Value &item, const Value &path, const Value &fallback = {}) {
    budget.spend(path.weight() + (item.isString() && !path.isAbsent() ? item.weight() : 0));
    return follow(item, path, fallback);
  }

  std::vector<Keyed> keyed(const std::vector<Value> &items, const Value &path,
                           const Value &keepsCase) {
    if (path.isString() && path.text().view().find(',') != std::string_view::npos)
      fail("'", name, "' by several attributes is not supported");
    std::vector<Keyed> result;
    for (const Value &item : items) {
      const Value key = at(item, path);
      budget.spend(key.weight() * std::bit_width(items.size()));
      result.push_back(
          {key.isString() && !keepsCase.truthy() ? callMethod("lower", key, {}) : key, item});
    }
    return result;
  }

  /// A tree is stable, and stays in bounds even if a NaN leaves the keys without an order.
  static Value sorted(const std::vector<Keyed> &items, const Value &reverse) {
    const auto isBefore = [descends = reverse.truthy()](const Value &first, const Value &second) {
      return !(first == second) && (descends ? isLess(second, first) : isLess(first, second));
    };
    std::multimap<Value, Value, decltype(isBefore)> tree(isBefore);
    for (const Keyed &each : items)
      tree.emplace(each.key, each.item);
    std::vector<Value> result;
    result.reserve(tree.size());
    for (const auto &[key, item] : tree)
      result.push_back(item);
    return Value::list(std::move(result));
  }

  std::string_view name;
  const Value &subject;
  Arguments arguments;
  Budget &budget;
};

} // namespace

std::optional<Value> applySequenceFilter(std::string_view name, const Value &subject,
                                         const Arguments &arguments, Budget &budget) {
  static const std::map<std::string_view, Value (Walk::*)()> Filters = {
      {"select", &Walk::select},     {"reject", &Walk::select},    {"selectattr", &Walk::select},
      {"rejectattr", &Walk::select}, {"map", &Walk::map},          {"join", &Walk::join},
      {"sum", &Walk::sum},           {"sort", &Walk::sort},        {"dictsort", &Walk::sortEntries},
      {"min", &Walk::extreme},       {"max", &Walk::extreme},      {"unique", &Walk::unique},
      {"items", &Walk::rearrange},   {"list", &Walk::rearrange},   {"first", &Walk::rearrange},
      {"last", &Walk::rearrange},    {"reverse", &Walk::rearrange}};
  const auto found = Filters.find(name);
  if (found == Filters.end())
    return std::nullopt;
  return (Walk(name, subject, arguments, budget).*found->second)();
}

} // namespace ingot::jinja
