// Templates do not declare what they expect, so small conversations are tried on them.
#pragma once

#include "runtime/reply/Conventions.h"

namespace ingot::reply {

/// Renders the template a few dozen times, with these further variables.
Conventions findConventions(const ChatTemplate &chatTemplate, const Tokenizer &tokenizer,
                            const jinja::Variables &variables = {});

} // namespace ingot::reply
