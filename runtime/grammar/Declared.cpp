#include "runtime/grammar/Declared.h"

namespace ingot::grammar {
namespace {

constexpr size_t MostSteps = 1000;

} // namespace

void Declared::add(const Schemas &schemas, std::set<const Schema::Choice *> made) {
  if (++steps > MostSteps) {
    options.clear();
    return;
  }
  Demands demands(schemas);
  for (const Schema *schema : demands.schemas)
    for (const Schema::Choice &choice : schema->choices) {
      if (!made.insert(&choice).second)
        continue;
      for (const Schema *option : choice.options) {
        Schemas more = demands.schemas;
        more.push_back(option);
        add(more, made);
      }
      return;
    }
  std::optional<std::vector<Json>> values = demands.listedValues();
  uint8_t types = values ? 0 : demands.writtenTypes;
  for (size_t i = 0; values && i < values->size(); ++i)
    types |= typeOf((*values)[i]);
  if (std::ranges::any_of(demands.schemas, &Schema::isNullable))
    options.push_back({Demands({}), std::nullopt, Null});
  if (types != 0)
    options.push_back({std::move(demands), std::move(values), types});
}

uint8_t Declared::types() const {
  uint8_t all = 0;
  for (const Option &option : options)
    all |= option.types;
  return options.empty() ? uint8_t{AnyType} : all;
}

bool Declared::lists(const Json &value) const {
  return std::ranges::any_of(options, [&](const Option &option) {
    return option.values && std::ranges::count(*option.values, value) != 0;
  });
}

bool Declared::allows(const Json &value) const {
  return options.empty() || lists(value) || std::ranges::any_of(options, [&](const Option &option) {
           return (option.types & typeOf(value)) != 0 && !option.values;
         });
}

Declared Declared::item(size_t index) const {
  Declared found;
  for (const Option &option : options)
    if (option.types & Array)
      found.add(option.demands.ofItem(index), {});
  return found;
}

Declared Declared::property(const std::string &name) const {
  // An option that says nothing of the property would allow any type, but is not what is meant.
  Declared found;
  for (const Option &option : options)
    if (const Schemas schemas = option.demands.ofProperty(name);
        (option.types & Object) && !schemas.empty())
      found.add(schemas, {});
  return found;
}

std::set<std::string> Declared::propertyNames() const {
  std::set<std::string> names;
  for (const Option &option : options)
    names.insert(option.demands.properties.begin(), option.demands.properties.end());
  return names;
}

bool Declared::isRequired(const std::string &name) const {
  return !options.empty() && std::ranges::all_of(options, [&](const Option &option) {
    return !(option.types & Object) || option.demands.required.contains(name);
  });
}

} // namespace ingot::grammar
