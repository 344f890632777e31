// Hands a conversation to a template, in the form that the template expects.
#pragma once

#include "runtime/reply/Conventions.h"
#include "runtime/reply/Messages.h"
#include "runtime/reply/Tools.h"

namespace ingot::reply {

/// The prompt for the next reply. `variables` are further ones for the template.
/// `images` gets those of the messages, in the order in which the template is given them.
MarkedText renderPrompt(const ChatTemplate &chatTemplate, const Conventions &conventions,
                        std::vector<Message> messages, const std::vector<Tool> &tools,
                        jinja::Variables variables, Images *images = nullptr);

} // namespace ingot::reply
