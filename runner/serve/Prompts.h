#pragma once

#include "runner/serve/ChatRequest.h"
#include "runner/serve/Completion.h"

namespace ingot::serve {

/// Tokenizes `prompt` into the completion's prompts. Throws Refusal.
void readPrompts(Fields &fields, const ServedModel &served, Account &account,
                 Completion &completion);

/// Gives the completion its chat and the one prompt of that. Throws Refusal.
void renderChat(const ChatRequest &request, const ServedModel &served, Account &account,
                Completion &completion);

/// Gives each prompt its number of new tokens, or throws Refusal if `wanted` do not fit.
void fitPrompts(std::optional<int64_t> wanted, const ServedModel &served, Completion &completion);

} // namespace ingot::serve
