// JSON to values and back, as Python's json module has it. Objects keep the order of their keys.
#pragma once

#include "runtime/text/jinja/Value.h"

namespace ingot::jinja {

struct JsonStyle {
  bool isAscii = false;
  bool sortsKeys = false;
  std::optional<MarkedText> indentation;
  MarkedText comma{", "};
  MarkedText colon{": "};
};

MarkedText dumpJson(const Value &value, const JsonStyle &style = {});

/// Its strings get this origin. Fails, naming `what`, if the text is not JSON or is too deep.
Value parseJson(std::string_view text, Origin origin, std::string_view what);
/// Likewise, for the members of an object.
Variables parseVariables(std::string_view text, Origin origin, std::string_view what);

} // namespace ingot::jinja
