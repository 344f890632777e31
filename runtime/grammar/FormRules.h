#pragma once

#include "runtime/grammar/Form.h"

namespace ingot::grammar {

/// XGrammar is told that markers such as <think> are spelled with this noncharacter and with a byte
/// that no UTF-8 has. So no text matches them, and only their ids do.
constexpr std::string_view MarkerSign = "\uFDD0";

/// The form's grammar, in XGrammar's EBNF.
std::string ebnfOf(const Form &form);

} // namespace ingot::grammar
