#pragma once

#include "runtime/grammar/Form.h"
#include "runtime/reply/Conversation.h"

namespace ingot::reply {

/// What holds the next reply to the conversation's schema, choice of tool and strict tools. Nothing
/// if any reply will do.
std::optional<Form> formOfReply(const Conversation &conversation);

} // namespace ingot::reply
