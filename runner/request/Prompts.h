#pragma once

#include "runner/request/ChatRequest.h"
#include "runner/request/Completion.h"

namespace ingot::serve {

/// Tokenizes `prompt` into the completion's prompts. Throws Refusal.
void readPrompts(Fields &fields, const ServedModel &served, Account &account,
                 Completion &completion);

/// Gives the completion its chat and the one prompt of that. Throws Refusal.
void renderChat(const ChatRequest &request, const ServedModel &served, Account &account,
                Completion &completion);

/// Gives each prompt its number of new tokens: those wanted, as far as there is room. Throws
/// Refusal if there is none.
void fitPrompts(std::optional<uint32_t> wanted, const ServedModel &served, Completion &completion);

} // namespace ingot::serve
