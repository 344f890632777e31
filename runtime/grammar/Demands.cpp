#include "runtime/grammar/Demands.h"

#include <ranges>

namespace ingot::grammar {
namespace {

int64_t charactersOf(const std::string &text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

} // namespace

Demands::Demands(const Schemas &given) {
  // What a schema includes comes before it, as the fields of a base class do.
  std::set<const Schema *> seen;
  std::vector<std::pair<const Schema *, bool>> pending;
  const auto push = [&](const Schemas &list) {
    for (const Schema *schema : std::views::reverse(list))
      pending.emplace_back(schema, false);
  };
  push(given);
  while (!pending.empty()) {
    const auto [schema, isExpanded] = pending.back();
    pending.pop_back();
    if (isExpanded) {
      schemas.push_back(schema);
    } else if (seen.insert(schema).second) {
      pending.emplace_back(schema, true);
      push(schema->allOf);
    }
  }

  std::set<std::string_view> named;
  for (const Schema *schema : schemas) {
    types &= schema->types;
    writtenTypes |= schema->suggestedTypes;
    range.narrow(schema->range);
    length.narrow(schema->length);
    itemCount.narrow(schema->itemCount);
    propertyCount.narrow(schema->propertyCount);
    prefixItems = std::max(prefixItems, schema->prefixItems.size());
    required.insert(schema->required.begin(), schema->required.end());
  }
  for (const auto list : {&Schema::propertyOrder, &Schema::required})
    for (const Schema *schema : schemas)
      for (const std::string &name : schema->*list)
        if (named.insert(name).second)
          properties.push_back(name);
  if (types != AnyType || writtenTypes == 0)
    writtenTypes = types;
}

Schemas Demands::ofItem(size_t index) const {
  Schemas found;
  for (const Schema *schema : schemas)
    if (index < schema->prefixItems.size())
      found.push_back(schema->prefixItems[index]);
    else if (schema->items)
      found.push_back(schema->items);
  return found;
}

Schemas Demands::ofProperty(const std::string &name) const {
  Schemas found;
  for (const Schema *schema : schemas)
    if (const auto own = schema->properties.find(name); own != schema->properties.end())
      found.push_back(own->second);
    else if (schema->otherProperties)
      found.push_back(schema->otherProperties);
  return found;
}

Schemas Demands::collect(const Schema *Schema::*field) const {
  Schemas found;
  for (const Schema *schema : schemas)
    if (schema->*field)
      found.push_back(schema->*field);
  return found;
}

std::optional<std::vector<Json>> Demands::listedValues() const {
  std::optional<std::vector<Json>> values;
  for (const Schema *schema : schemas) {
    if (!schema->values)
      continue;
    if (!values) {
      values = schema->values;
      continue;
    }
    // Unlike Json, this type compares objects whatever the order of their keys.
    const std::set<nlohmann::json> others(schema->values->begin(), schema->values->end());
    std::erase_if(*values, [&](const Json &value) { return !others.contains(value); });
  }
  const auto fits = [&](const Json &value) {
    if ((typeOf(value) & types) == 0)
      return false;
    if (value.is_number())
      return range.has(value.get<long double>());
    return !value.is_string() || length.has(charactersOf(value.get_ref<const std::string &>()));
  };
  if (values)
    std::erase_if(*values, std::not_fn(fits));
  return values;
}

} // namespace ingot::grammar
