// OpenAI's API takes messages in any order, and most templates do not.
#pragma once

#include "runtime/reply/Conventions.h"
#include "runtime/reply/Messages.h"

namespace ingot::reply {

/// Joins, splits and adds messages, as far as the conventions ask for it. No text is left out.
std::vector<Message> arrangeTurns(std::vector<Message> messages, const Conventions &conventions);

/// Joins all system messages into a first one, which is there even if it is empty.
std::vector<Message> withOneSystemMessage(std::vector<Message> messages);

} // namespace ingot::reply
