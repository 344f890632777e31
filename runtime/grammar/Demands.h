// What several schemas together ask of one value. `allOf`, `$ref`, the option of an `anyOf` and the
// keywords beside them all come down to this.
#pragma once

#include "runtime/grammar/Schema.h"

#include <set>

namespace ingot::grammar {

using Schemas = std::vector<const Schema *>;

struct Demands {
  /// With all that they include by `allOf` and `$ref`, but not their choices.
  explicit Demands(const Schemas &given);

  Schemas ofItem(size_t index) const;
  Schemas ofProperty(const std::string &name) const;
  /// What each of the schemas has in this field, where it has anything.
  Schemas collect(const Schema *Schema::*field) const;

  /// The values of `enum` and `const` that are of the types and within the bounds. Nothing if there
  /// is no such keyword.
  std::optional<std::vector<Json>> listedValues() const;

  Schemas schemas;
  /// The types that are allowed, and of those, the ones that a reply is given.
  uint8_t types = AnyType;
  uint8_t writtenTypes = 0;
  Range range;
  Count length;
  Count itemCount;
  Count propertyCount;
  size_t prefixItems = 0;
  /// Those that are described or required, in the order that a reply has them.
  std::vector<std::string> properties;
  std::set<std::string> required;
};

} // namespace ingot::grammar
