// Templates do not declare what they expect, so small conversations are tried on them.
#pragma once

#include "runtime/reply/Messages.h"
#include "runtime/text/ChatTemplate.h"

namespace ingot::reply {

/// Finds out as much as these messages and tools need. Fails if the template would leave out the
/// tools, a call or a result, or if the model's calls could not be read.
Conventions findConventions(const ChatTemplate &chatTemplate, const jinja::Variables &variables,
                            const std::vector<Message> &messages, bool hasTools);

} // namespace ingot::reply
