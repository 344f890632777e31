// Messages in OpenAI's form. The server, the runner and Python all read them here.
#pragma once

#include "runtime/reply/Messages.h"

#include <span>

namespace ingot::reply {

/// Reads a list of messages that follow `earlier`, or an object that has one as `messages`. A field
/// that could change the reply is used or refused, and the refusal begins with its path, as in
/// "`messages[2].content[0].type` must be text".
std::vector<Message> parseMessages(std::string_view json, std::span<const Message> earlier = {},
                                   const image::Settings *imageSettings = nullptr);

/// An indented list. A message that was read from JSON keeps all that it had there.
std::string dumpMessages(std::span<const Message> messages);

} // namespace ingot::reply
