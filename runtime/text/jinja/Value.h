// The values of a template, which behave as their Python counterparts do or else refuse.
#pragma once

#include "runtime/text/encode/MarkedText.h"

#include <map>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

namespace ingot::jinja {

class Value;
struct Node;
struct Scope;

struct Undefined {
  std::string name;
};
struct None {};
struct Function {
  std::string_view name;
  const Node *macro = nullptr; ///< Its definition, unless it is built in.
  std::weak_ptr<Scope> scope;  ///< Where it was defined.
};

/// A list, a tuple, a dict or a generator. Immutable, so it can be shared.
struct Collection {
  enum Kind : uint8_t { List, Tuple, Dict, Generator };
  Kind kind;
  std::vector<Value> items;
  std::vector<Value> keys;          ///< Of a dict, in the order of `items`.
  std::vector<uint32_t> sortedKeys; ///< Their positions, for a binary search.
  int depth = 1;
  size_t weight = 0;
  mutable bool exhausted = false; ///< A generator can be walked once.
};

using Variables = std::map<std::string, Value, std::less<>>;
/// The one mutable kind of value. No other value may hold one, so there are no cycles.
using Namespace = std::shared_ptr<Variables>;

class Value {
public:
  Value() = default;
  Value(Undefined value) : data(std::move(value)) {}
  Value(None value) : data(value) {}
  Value(bool value) : data(value) {}
  Value(int64_t value) : data(value) {}
  Value(double value) : data(value) {}
  Value(MarkedText value) : data(std::make_shared<const MarkedText>(std::move(value))) {}
  Value(Namespace value) : data(std::move(value)) {}
  Value(Function value) : data(std::move(value)) {}
  Value(const char *) = delete;

  /// Text of the template's own.
  static Value string(std::string_view text) { return MarkedText(text); }
  /// What the filter `safe` gives: adding other text to it escapes that text as HTML.
  static Value markup(MarkedText text);
  static Value list(std::vector<Value> items, Collection::Kind kind = Collection::List);
  static Value dict(const std::vector<std::pair<Value, Value>> &entries);

  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(data);
  }
  template <typename T>
  const T &as() const {
    return std::get<T>(data);
  }
  bool isString() const { return is<StringPointer>(); }
  bool isMarkup() const { return isSafe; }
  bool isInteger() const { return is<int64_t>() || is<bool>(); }
  bool isNumber() const { return isInteger() || is<double>(); }
  bool isAbsent() const { return is<Undefined>() || is<None>(); }
  /// Null unless this is a collection of that kind.
  const Collection *collection(Collection::Kind kind) const;
  /// Null unless this is a list or a tuple.
  const Collection *sequence() const;

  /// These three refuse a value of another type.
  int64_t integer() const;
  double real() const;
  const MarkedText &text() const;

  bool truthy() const;
  int64_t length() const;
  /// What a loop would visit.
  std::vector<Value> elements() const;
  /// The entry of a dict or namespace.
  std::optional<Value> find(const Value &key) const;
  /// Likewise, but Undefined if there is none.
  Value field(std::string_view key) const { return find(string(key)).value_or(Value()); }
  /// Roughly the bytes that a walk over all of it would touch.
  size_t weight() const;
  /// Likewise for a copy of its elements, which shares what they hold.
  size_t shallowWeight() const;

  bool operator==(const Value &other) const;

  /// Fails, saying that `action` cannot be done to a value of this type.
  [[noreturn]] void refuse(std::string_view action) const;

private:
  using StringPointer = std::shared_ptr<const MarkedText>;
  using CollectionPointer = std::shared_ptr<const Collection>;

  explicit Value(Collection value);

  std::variant<Undefined, None, bool, int64_t, double, StringPointer, CollectionPointer, Namespace,
               Function>
      data;
  bool isSafe = false;
};

/// Appends, within the limit on the length of lists.
void push(std::vector<Value> &items, Value item);

/// Python's `<`.
bool isLess(const Value &left, const Value &right);

/// Python's str.isspace.
bool isSpace(char32_t code);

} // namespace ingot::jinja
