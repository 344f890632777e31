// A prompt that ends within the last message, so that the reply goes on from it.
//
// Only the template knows what it puts around a message. So the message gets a mark at its end, and
// the prompt is cut there, as transformers does for `continue_final_message`.
#pragma once

#include "runtime/reply/Messages.h"

namespace ingot::reply {

/// Returns the text that the message had. Fails unless it can be continued.
std::string markLastMessage(std::vector<Message> &messages);

/// Fails if the template has left the mark out.
MarkedText cutAtMark(const MarkedText &prompt);

} // namespace ingot::reply
