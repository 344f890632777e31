#pragma once

#include "runner/serve/Completion.h"
#include "runner/serve/RequestMemory.h"

#include <string_view>

namespace ingot::serve {

/// Reads the JSON body of a request for a completion, and tokenizes its prompts. Throws Refusal for
/// whatever cannot be honoured.
Completion parseCompletion(std::string_view body, Protocol protocol, const ServedModel &served,
                           Account &account);

/// Compiles the grammar of the reply, if it needs one, which can be slow. Throws Refusal.
void constrain(Completion &completion, const ServedModel &served);

/// Throws Refusal unless the model answers to `name`.
void checkModelName(std::string_view name, const ServedModel &served);

} // namespace ingot::serve
