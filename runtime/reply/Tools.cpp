#include "runtime/reply/Tools.h"

#include "runtime/support/Text.h"
#include "runtime/text/jinja/Json.h"

#include <array>
#include <cctype>

namespace ingot::reply {
namespace {

using jinja::Collection;
using jinja::Value;

bool isObject(const Value &value) { return value.collection(Collection::Dict) != nullptr; }

Value withDefault(const Value &object, std::string_view key, const Value &value) {
  return object.field(key).isAbsent() ? withField(object, key, value) : object;
}

} // namespace

Value withField(const Value &object, std::string_view key, const Value &value) {
  std::vector<std::pair<Value, Value>> entries;
  if (const Collection *dict = object.collection(Collection::Dict))
    for (size_t i = 0; i < dict->keys.size(); ++i)
      entries.emplace_back(dict->keys[i], dict->items[i]);
  entries.emplace_back(Value::string(key), value);
  return Value::dict(entries);
}

bool isNameCharacter(char character) {
  return (character > 0 && std::isalnum(character) != 0) ||
         std::string_view("_-.:/").find(character) != std::string_view::npos;
}

Value Tool::completed() const {
  const Value described = withDefault(function(), "description", Value::string(""));
  const Value schema = withDefault(parameters(), "properties", Value::dict({}));
  return withField(definition, "function", withField(described, "parameters", schema));
}

Value Tool::parameters() const {
  const Value given = function().field("parameters");
  const auto describesArguments = [&](const char *key) { return given.field(key).truthy(); };
  Value object = withDefault(given, "type", Value::string("object"));
  if (std::ranges::any_of(std::array{"properties", "required", "patternProperties", "$ref", "allOf",
                                     "anyOf", "oneOf"},
                          describesArguments))
    return object;
  // To JSON Schema this allows any arguments, but it is how clients say that there are none.
  return withDefault(object, "additionalProperties", false);
}

std::vector<Tool> parseTools(std::string_view json) {
  const Value list = jinja::parseJson(json, Origin::Outsider, "the list of tools");
  if (list.sequence() == nullptr || list.sequence()->items.size() > limits::MaxTools)
    fail("the tools must be a list of at most ", limits::MaxTools, " functions");
  std::vector<Tool> tools;
  for (const Value &definition : list.sequence()->items) {
    const auto refuse = [&](const auto &...parts) { fail("tools[", tools.size(), "]", parts...); };
    const Value function = definition.field("function");
    if (definition.field("type") != Value::string("function") || !isObject(function))
      refuse(R"( must be {"type": "function", "function": {...}})");
    const Value given = function.field("name");
    const std::string_view name = given.isString() ? given.text().view() : "";
    if (name.empty() || name.size() > limits::MaxToolNameBytes ||
        !std::ranges::all_of(name, isNameCharacter))
      refuse(" needs a name of up to ", limits::MaxToolNameBytes, " letters, digits and _-.:/");
    if (findTool(tools, name) != nullptr)
      refuse(" repeats the name ", quote(name));
    if (const Value schema = function.field("parameters"); !schema.isAbsent() && !isObject(schema))
      refuse("'s parameters must be a JSON schema");
    if (const Value text = function.field("description"); !text.isAbsent() && !text.isString())
      refuse("'s description must be a string");
    tools.push_back({std::string(name), definition});
  }
  return tools;
}

const Tool *findTool(const std::vector<Tool> &tools, std::string_view name) {
  const auto found = std::ranges::find(tools, name, &Tool::name);
  return found == tools.end() ? nullptr : &*found;
}

} // namespace ingot::reply
