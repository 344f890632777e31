// The types that a schema declares for a value, however it comes to them: by `type`, `enum`,
// `$ref`, `allOf` or the options of an `anyOf`.
#pragma once

#include "runtime/grammar/Demands.h"

namespace ingot::grammar {

class Declared {
public:
  /// Nothing is declared.
  Declared() = default;
  /// The schema must outlive it, and all that comes from it.
  explicit Declared(const Schema &schema) { add({&schema}, {}); }

  /// AnyType if nothing is declared.
  uint8_t types() const;
  /// Whether it is among the values of an `enum` or a `const`.
  bool lists(const Json &value) const;
  /// Whether some option has its type and, if the option lists its values, has this one.
  bool allows(const Json &value) const;

  Declared item(size_t index) const;
  Declared property(const std::string &name) const;
  /// Those that some option describes or requires.
  std::set<std::string> propertyNames() const;
  /// By every option.
  bool isRequired(const std::string &name) const;

private:
  struct Option {
    Demands demands;
    std::optional<std::vector<Json>> values;
    uint8_t types;
  };

  void add(const Schemas &schemas, std::set<const Schema::Choice *> made);

  std::vector<Option> options;
  /// Choices multiply, so a schema with too many is taken to declare nothing.
  size_t steps = 0;
};

} // namespace ingot::grammar
