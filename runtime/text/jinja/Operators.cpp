#include "runtime/text/encode/Unicode.h"
#include "runtime/text/jinja/Operations.h"

#include <algorithm>

namespace ingot::jinja {
namespace {

bool contains(const Value &container, const Value &item) {
  if (container.isString())
    return findText(container.text().view(), item.text().view()) != std::string_view::npos;
  if (container.collection(Collection::Dict) != nullptr)
    return container.find(item).has_value();
  const std::vector<Value> elements = container.elements();
  return std::ranges::find(elements, item) != elements.end();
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

Value add(const Value &left, const Value &right) {
  if (left.isString() && right.isString() && (left.isMarkup() || right.isMarkup()))
    return Value::markup(joined(escapedAsHtml(left), escapedAsHtml(right)));
  if (left.isString())
    return joined(left.text(), right.text());
  const Collection *first = left.sequence();
  if (first == nullptr || right.collection(first->kind) == nullptr)
    return arithmetic("+", left, right);
  std::vector<Value> items = first->items;
  for (const Value &item : right.sequence()->items)
    push(items, item);
  return Value::list(std::move(items), first->kind);
}

Value multiply(const Value &left, const Value &right) {
  if (left.isInteger() && !right.isNumber())
    return multiply(right, left);
  if (left.isString())
    return repeated(left.text(), right.integer());
  const Collection *unit = left.sequence();
  if (unit == nullptr)
    return arithmetic("*", left, right);
  std::vector<Value> items;
  for (int64_t count = right.integer(); count > 0 && !unit->items.empty(); --count)
    for (const Value &item : unit->items)
      push(items, item);
  return Value::list(std::move(items), unit->kind);
}

/// The characters from `begin` up to `end`.
MarkedText substring(const MarkedText &text, int64_t begin, int64_t end) {
  const auto skip = [&](size_t at, int64_t count) {
    for (; count > 0; --count)
      at += unicode::firstCharacter(text.view().substr(at)).size;
    return at;
  };
  const size_t first = skip(0, begin);
  return text.slice(first, skip(first, end - begin) - first);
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

const Value *Arguments::findKeyword(std::string_view name) const {
  for (const auto &[keyword, value] : keywords)
    if (keyword == name)
      return &value;
  return nullptr;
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
  if (name == "<" || name == "<=")
    return isLess(left, right) || (name == "<=" && left == right);
  if (name == ">" || name == ">=")
    return isLess(right, left) || (name == ">=" && left == right);
  if (name == "in" || name == "not in")
    return contains(right, left) == (name == "in");
  if (name == "~")
    return joined(printed(left), printed(right));
  if (name == "+")
    return add(left, right);
  if (name == "*")
    return multiply(left, right);
  if (name == "%" && left.isString())
    return formatPercent(left.text(), right.collection(Collection::Tuple) != nullptr
                                          ? right.elements()
                                          : std::vector{right});
  return arithmetic(name, left, right);
}

Value attribute(const Value &object, const Value &name) {
  return hasMethod(object, name.text().view()) ? Function{"a method"} : subscript(object, name);
}

Value subscript(const Value &object, const Value &key) {
  if (object.is<Undefined>())
    object.refuse("");
  const bool canBeKey = key.isString() || key.isNumber() || key.is<None>();
  if (auto entry = canBeKey ? object.find(key) : std::nullopt)
    return *entry;
  if (key.isString() && hasMethod(object, key.text().view()))
    return Function{"a method"};
  if (key.isString())
    return Undefined{std::string(key.text().view().substr(0, 40))};

  const Collection *list = object.sequence();
  if (!key.isInteger() || (list == nullptr && !object.isString()))
    return Undefined{"the item"};
  const int64_t length = object.length();
  const int64_t index = key.integer() + (key.integer() < 0 ? length : 0);
  if (index < 0 || index >= length)
    return Undefined{concat("item ", key.integer())};
  return list != nullptr ? list->items[index] : substring(object.text(), index, index + 1);
}

Value slice(const Value &object, const Value &start, const Value &stop, const Value &step) {
  if (!object.isString() && object.sequence() == nullptr)
    object.refuse("slicing");
  const int64_t length = object.length();
  const int64_t stride = step.is<None>() ? 1 : std::clamp(step.integer(), -length - 1, length + 1);
  if (stride == 0)
    fail("the step of a slice cannot be zero");
  const int64_t lowest = stride > 0 ? 0 : -1;
  const auto bound = [&](const Value &given, bool isLow) {
    if (given.is<None>())
      return isLow ? lowest : lowest + length;
    return std::clamp(given.integer() + (given.integer() < 0 ? length : 0), lowest,
                      lowest + length);
  };

  const int64_t begin = bound(start, stride > 0);
  const int64_t end = bound(stop, stride < 0);
  if (object.isString() && stride == 1)
    return substring(object.text(), begin, end);
  const std::vector<Value> elements = object.elements();
  std::vector<Value> chosen;
  for (int64_t at = begin; stride > 0 ? at < end : at > end; at += stride)
    chosen.push_back(elements[at]);
  if (!object.isString())
    return Value::list(std::move(chosen), object.sequence()->kind);
  MarkedText text;
  for (const Value &character : chosen)
    text.append(character.text());
  return text;
}

} // namespace ingot::jinja
