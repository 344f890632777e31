#pragma once

#include "runtime/grammar/Form.h"

namespace ingot::grammar {

struct Ebnf {
  std::string text;
  /// Whether it has strings whose escapes are left to Escapes.h.
  bool countsCharacters;
};

/// The form's grammar, for XGrammar.
Ebnf ebnfOf(const Form &form);

} // namespace ingot::grammar
