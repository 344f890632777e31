// The functions that a model may call, in OpenAI's form.
#pragma once

#include "runtime/text/jinja/Value.h"

#include <set>

namespace ingot::reply {

struct Tool {
  std::string name;
  /// As it was given: {"type": "function", "function": {...}}.
  jinja::Value definition;

  jinja::Value function() const { return definition.field("function"); }
  bool isStrict() const { return function().field("strict").truthy(); }
  /// The definition with a description and parameters, even if they are empty.
  jinja::Value completed() const;
  /// The schema of its arguments, which are an object.
  jinja::Value parameters() const;
};

/// From a JSON list. Fails unless each is a function with a name of its own.
std::vector<Tool> parseTools(std::string_view json);

/// Null if there is none.
const Tool *findTool(const std::vector<Tool> &tools, std::string_view name);

/// A copy of an object, or of nothing, in which `key` has this value.
jinja::Value withField(const jinja::Value &object, std::string_view key, const jinja::Value &value);

/// No format needs to escape these.
bool isNameCharacter(char character);

} // namespace ingot::reply
