#include "runtime/text/jinja/Value.h"

#include "runtime/text/encode/Unicode.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace ingot::jinja {
namespace {

/// Any order will do in which only equal keys are equivalent.
bool isKeyBefore(const Value &left, const Value &right) {
  const auto rank = [](const Value &key) {
    if (key.isString())
      return 0;
    if (key.isNumber())
      return std::isnan(key.real()) ? 1 : 2;
    if (!key.isAbsent())
      key.refuse("use as a key");
    return key.is<None>() ? 3 : 4;
  };
  const int first = rank(left);
  const int second = rank(right);
  return first != second ? first < second : (first == 0 || first == 2) && isLess(left, right);
}

/// Holds every integer and every float exactly.
long double exactly(const Value &number) {
  return number.isInteger() ? static_cast<long double>(number.integer()) : number.real();
}

} // namespace

Value::Value(Collection value) {
  for (const auto *values : {&value.keys, &value.items}) {
    for (const Value &each : *values) {
      if (each.is<Namespace>())
        fail("a namespace inside another value is not supported");
      if (each.is<CollectionPointer>())
        value.depth = std::max(value.depth, each.as<CollectionPointer>()->depth + 1);
      value.weight += each.weight();
    }
  }
  if (value.depth > limits::MaxTemplateDepth)
    fail("a value is nested more than ", limits::MaxTemplateDepth, " deep");
  if (value.items.size() > limits::MaxTemplateItems)
    fail("a list has more than ", limits::MaxTemplateItems, " items");
  if (value.weight > limits::MaxTextBytes)
    fail("a value is larger than the limit of ", limits::MaxTextBytes >> 20, " MiB");
  data = std::make_shared<const Collection>(std::move(value));
}

Value Value::markup(MarkedText text) {
  Value value(std::move(text));
  value.isSafe = true;
  return value;
}

Value Value::list(std::vector<Value> items, Collection::Kind kind) {
  return Value(Collection{kind, std::move(items)});
}

Value Value::dict(const std::vector<std::pair<Value, Value>> &entries) {
  Collection dict{Collection::Dict};
  std::map<Value, uint32_t, decltype(&isKeyBefore)> positions(isKeyBefore);
  for (const auto &[key, item] : entries) {
    const auto [position, isNew] = positions.emplace(key, dict.keys.size());
    if (isNew) {
      dict.keys.push_back(key);
      dict.items.push_back(item);
    } else {
      dict.items[position->second] = item;
    }
  }
  for (const auto &[key, position] : positions)
    dict.sortedKeys.push_back(position);
  return Value(std::move(dict));
}

const Collection *Value::collection(Collection::Kind kind) const {
  const bool matches = is<CollectionPointer>() && as<CollectionPointer>()->kind == kind;
  return matches ? as<CollectionPointer>().get() : nullptr;
}

const Collection *Value::sequence() const {
  const Collection *list = collection(Collection::List);
  return list != nullptr ? list : collection(Collection::Tuple);
}

void Value::refuse(std::string_view action) const {
  if (is<Undefined>())
    fail("'", as<Undefined>().name, "' is undefined");
  constexpr std::array Types = {"",         "none", "a boolean",   "an integer", "a float",
                                "a string", "",     "a namespace", "a function"};
  constexpr std::array Kinds = {"a list", "a tuple", "a dict", "a generator"};
  fail(action, " is not supported for ",
       is<CollectionPointer>() ? Kinds[as<CollectionPointer>()->kind] : Types[data.index()]);
}

double Value::real() const {
  if (!isNumber())
    refuse("use as a number");
  return is<double>() ? as<double>() : static_cast<double>(integer());
}

int64_t Value::integer() const {
  if (!isInteger())
    refuse("use as an integer");
  return is<bool>() ? static_cast<int64_t>(as<bool>()) : as<int64_t>();
}

const MarkedText &Value::text() const {
  if (!isString())
    refuse("use as a string");
  return *as<StringPointer>();
}

bool Value::truthy() const {
  if (isNumber())
    return real() != 0;
  if (isString())
    return text().size() > 0;
  if (is<CollectionPointer>())
    return collection(Collection::Generator) != nullptr || length() > 0;
  return !is<Undefined>() && !is<None>();
}

int64_t Value::length() const {
  if (is<Undefined>())
    return 0;
  if (isString()) {
    int64_t count = 0;
    for (std::string_view rest = text().view(); !rest.empty(); ++count)
      rest.remove_prefix(unicode::firstCharacter(rest).size);
    return count;
  }
  if (!is<CollectionPointer>() || collection(Collection::Generator) != nullptr)
    refuse("the length");
  return std::ssize(as<CollectionPointer>()->items);
}

std::vector<Value> Value::elements() const {
  if (is<Undefined>())
    return {};
  if (isString()) {
    std::vector<Value> characters;
    for (size_t at = 0, size = 0; at < text().size(); at += size) {
      size = unicode::firstCharacter(text().view().substr(at)).size;
      push(characters, text().slice(at, size));
    }
    return characters;
  }
  if (!is<CollectionPointer>())
    refuse("looping");
  const Collection &all = *as<CollectionPointer>();
  if (all.kind == Collection::Generator && std::exchange(all.exhausted, true))
    refuse("a second use");
  return all.kind == Collection::Dict ? all.keys : all.items;
}

std::optional<Value> Value::find(const Value &key) const {
  if (is<Namespace>() && key.isString()) {
    if (const auto found = as<Namespace>()->find(key.text().view());
        found != as<Namespace>()->end())
      return found->second;
  } else if (const Collection *dict = collection(Collection::Dict)) {
    const auto found = std::ranges::equal_range(
        dict->sortedKeys, key, isKeyBefore,
        [&](uint32_t position) -> const Value & { return dict->keys[position]; });
    if (!found.empty())
      return dict->items[found.front()];
  }
  return std::nullopt;
}

size_t Value::weight() const {
  if (isString())
    return sizeof(Value) + text().size();
  return sizeof(Value) + (is<CollectionPointer>() ? as<CollectionPointer>()->weight : 0);
}

size_t Value::shallowWeight() const {
  if (isString())
    return sizeof(Value) * (1 + text().size());
  return sizeof(Value) *
         (1 + (is<CollectionPointer>() ? as<CollectionPointer>()->items.size() : 0));
}

bool Value::operator==(const Value &other) const {
  if (isNumber() && other.isNumber())
    return exactly(*this) == exactly(other);
  if (data.index() != other.data.index())
    return false;
  if (isString())
    return text().view() == other.text().view();
  if (is<Undefined>() || is<None>())
    return true;
  if (is<Namespace>())
    return as<Namespace>() == other.as<Namespace>();
  if (!is<CollectionPointer>() || collection(Collection::Generator) != nullptr)
    refuse("comparing");

  const Collection &ours = *as<CollectionPointer>();
  const Collection &theirs = *other.as<CollectionPointer>();
  if (ours.kind != theirs.kind || ours.items.size() != theirs.items.size())
    return false;
  if (ours.kind != Collection::Dict)
    return ours.items == theirs.items;
  return std::ranges::equal(ours.sortedKeys, theirs.sortedKeys, [&](uint32_t our, uint32_t their) {
    return ours.keys[our] == theirs.keys[their] && ours.items[our] == theirs.items[their];
  });
}

bool isLess(const Value &left, const Value &right) {
  if (left.isString())
    return left.text().view() < right.text().view();
  if (left.sequence() == nullptr || right.sequence() == nullptr)
    return exactly(left) < exactly(right);
  const std::vector<Value> &ours = left.sequence()->items;
  const std::vector<Value> &theirs = right.sequence()->items;
  const auto [our, their] = std::ranges::mismatch(ours, theirs);
  return their != theirs.end() && (our == ours.end() || isLess(*our, *their));
}

void push(std::vector<Value> &items, Value item) {
  if (items.size() == limits::MaxTemplateItems)
    fail("a list has more than ", limits::MaxTemplateItems, " items");
  items.push_back(std::move(item));
}

bool isSpace(char32_t code) {
  return unicode::isWhiteSpace(code) || (code >= 0x1C && code <= 0x1F);
}

} // namespace ingot::jinja
