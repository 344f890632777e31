#pragma once

#include "runner/request/Completion.h"
#include "runner/request/RequestMemory.h"

#include <string_view>

namespace ingot::serve {

/// Reads the JSON body of a request for a completion, and tokenizes its prompts. Throws Refusal for
/// whatever cannot be honoured. `key` is the client's API key.
Completion parseCompletion(std::string_view body, std::string_view key, Protocol protocol,
                           const ServedModel &served, Account &account);

/// Gives the completion its parsers and, if it needs one, its grammar, which can be slow. The chat
/// is then dropped. Throws Refusal.
void prepareReplies(Completion &completion, const ServedModel &served, Account &account);

/// Throws Refusal unless the model answers to `name`.
void checkModelName(std::string_view name, const ServedModel &served);

} // namespace ingot::serve
