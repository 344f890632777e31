// All that a template can do with values. Whatever is not here is refused by name.
#pragma once

#include "runtime/text/jinja/Value.h"

namespace ingot::jinja {

struct Arguments {
  std::vector<Value> positional;
  std::vector<std::pair<std::string_view, Value>> keywords;

  size_t weight() const;
  /// Null if there is none.
  const Value *findKeyword(std::string_view name) const;
  /// One value for each of `names`, by position or keyword; those not given are Undefined.
  std::vector<Value> bind(std::string_view callee,
                          std::initializer_list<std::string_view> names) const;
};

/// The work that one rendering may still do.
class Budget {
public:
  /// One step, and more in proportion to `weight`.
  void spend(size_t weight = 0);

private:
  int64_t steps = limits::MaxTemplateSteps;
};

// Operators.cpp
Value applyOperator(std::string_view name, const Value &left, const Value &right);
/// `object[key]`: the entry, or else the method.
Value subscript(const Value &object, const Value &key);
/// `object.name`: the method, or else the entry.
Value attribute(const Value &object, const Value &name);
Value slice(const Value &object, const Value &start, const Value &stop, const Value &step);

// Numbers.cpp
Value arithmetic(std::string_view name, const Value &left, const Value &right);
/// Nothing unless `name` is a filter of numbers.
std::optional<Value> applyNumberFilter(std::string_view name, const Value &subject,
                                       const Arguments &arguments);

// Printing.cpp
/// Python's str and repr.
MarkedText printed(const Value &value);
MarkedText represented(const Value &value);
/// Unless it is markup already.
MarkedText escapedAsHtml(const Value &value);
/// Python's str.format, for fields without conversions.
MarkedText formatBraces(const MarkedText &format, const Arguments &arguments);
/// Python's `%`, for %s, %r, %d and %%.
MarkedText formatPercent(const MarkedText &format, const std::vector<Value> &values);

// Methods.cpp
bool hasMethod(const Value &object, std::string_view name);
Value callMethod(std::string_view name, const Value &object, const Arguments &arguments);
/// Where `part` first occurs at or after `from`, or npos. Takes linear time.
size_t findText(std::string_view text, std::string_view part, size_t from = 0);

// Letters.cpp
/// Nothing unless `name` is a method that changes the case of letters or asks for their kind.
std::optional<Value> callLetterMethod(std::string_view name, const MarkedText &text);

// Sequences.cpp
/// Nothing unless `name` is a filter that walks its subject.
std::optional<Value> applySequenceFilter(std::string_view name, const Value &subject,
                                         const Arguments &arguments, Budget &budget);

// Filters.cpp
Value applyFilter(std::string_view name, const Value &subject, const Arguments &arguments,
                  Budget &budget);
bool applyTest(std::string_view name, const Value &subject, const Arguments &arguments);

// Functions.cpp
std::optional<Function> findFunction(std::string_view name);
Value callFunction(const Function &function, const Arguments &arguments);

} // namespace ingot::jinja
