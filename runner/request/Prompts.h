// The steps from what a protocol has read to a completion that can run. All throw Refusal.
#pragma once

#include "runner/request/ChatRequest.h"
#include "runner/request/Completion.h"
#include "runner/request/Fields.h"

namespace ingot::serve {

/// Adds a prompt that is a string or a list of ids.
void addPrompt(const Json &given, const ServedModel &served, Completion &completion);

/// Adds the prompt for what lies between `prefix` and `suffix`. `field` is what asked for that.
void addGap(std::string_view prefix, std::string_view suffix, std::span<const IngotFile> files,
            const std::string &field, const ServedModel &served, Completion &completion);

/// Gives the completion its chat and the one prompt of that.
void addChat(const ChatRequest &request, const ServedModel &served, Completion &completion);

/// Gives each prompt its number of new tokens: those wanted, as far as there is room, of which
/// there must be some.
void fitPrompts(uint32_t wanted, const ServedModel &served, Completion &completion);

/// Gives the completion its parsers and, if it needs one, its grammar, which can be slow. The chat
/// is then dropped.
void prepareReplies(const ServedModel &served, Completion &completion);

/// Nothing unless it is a list of the model's ids.
std::optional<std::vector<int32_t>> idsIn(const Json &given, const ServedModel &served);

} // namespace ingot::serve
