// All that a template can do with values. Whatever is not here is refused by name.
#pragma once

#include "runtime/text/jinja/Value.h"

namespace ingot::jinja {

struct Arguments {
  std::vector<Value> positional;
  Variables keywords;

  size_t weight() const;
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
/// `object[key]`, and `object.key`.
Value subscript(const Value &object, const Value &key);
Value slice(const Value &object, const Value &start, const Value &stop, const Value &step);

// Methods.cpp
Value callMethod(std::string_view name, const Value &object, const Arguments &arguments);
/// Where `part` first occurs at or after `from`, or npos. Takes linear time.
size_t findText(std::string_view text, std::string_view part, size_t from = 0);

// Json.cpp
/// Python's json.dumps with ensure_ascii=False.
MarkedText dumpJson(const Value &value, const Value &indentation);

// Filters.cpp
Value applyFilter(std::string_view name, const Value &subject, const Arguments &arguments,
                  Budget &budget);
bool applyTest(std::string_view name, const Value &subject, const Arguments &arguments);
std::optional<Function> findFunction(std::string_view name);
Value callFunction(Function function, const Arguments &arguments);

} // namespace ingot::jinja
