#include "runtime/text/jinja/Operations.h"

#include <algorithm>

namespace ingot::jinja {
namespace {

bool contains(const Value &container, const Value &item) {
  if (container.isString())
    return findText(container.text().view(), item.text().view()) != std::string_view::npos;
  const std::vector<Value> elements = container.elements();
  return std::ranges::find(elements, item) != elements.end();
}

bool isLess(const Value &left, const Value &right) {
  return left.isString() ? left.text().view() < right.text().view()
                         : left.number() < right.number();
}

Value arithmetic(std::string_view name, int64_t left, int64_t right) {
  __int128_t result = left;
  if (name == "+") {
    result += right;
  } else if (name == "-") {
    result -= right;
  } else if (name == "*") {
    result *= right;
  } else {
    if (right == 0)
      fail("division by zero");
    // Python's remainder has the sign of the divisor.
    const __int128_t remainder = (result % right + right) % right;
    result = name == "%" ? remainder : (result - remainder) / right;
  }
  if (result != static_cast<int64_t>(result))
    fail("integers beyond 64 bits are not supported");
  return static_cast<int64_t>(result);
}

MarkedText joined(MarkedText left, const MarkedText &right) {
  left.append(right);
  return left;
}

MarkedText repeated(MarkedText text, int64_t count) {
  MarkedText result;
  for (; count > 0; count /= 2) {
    if (count % 2 == 1)
      result.append(text);
    if (count > 1)
      text = joined(text, text);
  }
  return result;
}

} // namespace

size_t Arguments::weight() const {
  size_t sum = 0;
  for (const Value &value : positional)
    sum += value.weight();
  for (const auto &[name, value] : keywords)
    sum += value.weight();
  return sum;
}

std::vector<Value> Arguments::bind(std::string_view callee,
                                   std::initializer_list<std::string_view> names) const {
  if (positional.size() > names.size())
    fail("'", callee, "' with ", positional.size(), " arguments is not supported");
  std::vector<Value> values = positional;
  for (size_t i = values.size(); i < names.size(); ++i)
    values.emplace_back(Undefined{std::string(names.begin()[i])});
  for (const auto &[keyword, value] : keywords) {
    const auto *name = std::ranges::find(names, keyword);
    if (name == names.end())
      fail("the argument '", keyword, "' of '", callee, "' is not supported");
    values[name - names.begin()] = value;
  }
  return values;
}

void Budget::spend(size_t weight) {
  constexpr size_t BytesPerStep = 32;
  steps -= 1 + static_cast<int64_t>(weight / BytesPerStep);
  if (steps < 0)
    fail("it takes more than ", limits::MaxTemplateSteps, " steps");
}

Value applyOperator(std::string_view name, const Value &left, const Value &right) {
  if (name == "==" || name == "!=")
    return (left == right) == (name == "==");
  if (name == "<" || name == ">=")
    return isLess(left, right) == (name == "<");
  if (name == ">" || name == "<=")
    return isLess(right, left) == (name == ">");
  if (name == "in")
    return contains(right, left);
  if (name == "~")
    return joined(left.printed(), right.printed());
  if (name == "+" && left.isString())
    return joined(left.text(), right.text());
  if (name == "+" && left.collection(Collection::List) != nullptr &&
      right.collection(Collection::List) != nullptr) {
    std::vector<Value> items = left.elements();
    for (const Value &item : right.elements())
      push(items, item);
    return Value::list(std::move(items));
  }
  if (name == "*" && left.isString())
    return repeated(left.text(), right.number());
  if (name == "/" || name == "**")
    fail("the operator '", name, "' is not supported");
  if (!left.isNumber())
    left.refuse(concat("the operator '", name, "'"));
  return arithmetic(name, left.number(), right.number());
}

Value subscript(const Value &object, const Value &key) {
  if (object.is<Undefined>())
    object.refuse("");
  if (key.isString()) {
    const std::string_view name = key.text().view();
    if (auto entry = object.find(name))
      return *entry;
    // Jinja would give the method itself, which is defined and true.
    if (object.collection(Collection::Dict) != nullptr &&
        (name == "items" || name == "keys" || name == "values" || name == "get"))
      fail("the method '", name, "' is supported only where it is called");
    return Undefined{std::string(name.substr(0, 40))};
  }

  const Collection *list = object.collection(Collection::List);
  if (!key.isNumber() || (list == nullptr && !object.isString()))
    return Undefined{"the item"};
  const int64_t index = key.number() < 0 ? key.number() + object.length() : key.number();
  if (index < 0 || index >= object.length())
    return Undefined{concat("item ", key.number())};
  return list != nullptr ? list->items[index] : object.elements()[index];
}

Value slice(const Value &object, const Value &start, const Value &stop, const Value &step) {
  if (!object.isString() && object.collection(Collection::List) == nullptr)
    object.refuse("slicing");
  const int64_t length = object.length();
  const int64_t stride = step.is<None>() ? 1 : std::clamp(step.number(), -length - 1, length + 1);
  if (stride == 0)
    fail("the step of a slice cannot be zero");
  const int64_t lowest = stride > 0 ? 0 : -1;
  const auto bound = [&](const Value &given, bool isLow) {
    if (given.is<None>())
      return isLow ? lowest : lowest + length;
    return std::clamp(given.number() + (given.number() < 0 ? length : 0), lowest, lowest + length);
  };

  const std::vector<Value> elements = object.elements();
  std::vector<Value> chosen;
  const int64_t end = bound(stop, stride < 0);
  for (int64_t at = bound(start, stride > 0); stride > 0 ? at < end : at > end; at += stride)
    chosen.push_back(elements[at]);
  if (!object.isString())
    return Value::list(std::move(chosen));
  MarkedText text;
  for (const Value &character : chosen)
    text.append(character.text());
  return text;
}

} // namespace ingot::jinja
