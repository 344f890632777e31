#pragma once

#include "compiler/frontend/files/JsonValue.h"

struct pcre2_real_code_8;

namespace ingot {

/// A regular expression that a Python tool wrote for the names of modules.
class NamePattern {
public:
  /// `source` is blamed if the expression is invalid or takes too long.
  NamePattern(std::string_view expression, JsonValue source);

  /// If all of `name` matches: the last group that took part, or else all of it.
  std::optional<std::string> match(std::string_view name) const;

private:
  JsonValue source;
  std::shared_ptr<pcre2_real_code_8> code;
};

} // namespace ingot
