// The messages of a conversation, and how they are handed to a template.
#pragma once

#include "runtime/reply/CallFormats.h"
#include "runtime/reply/Tools.h"

namespace ingot::reply {

struct Call {
  std::string id;
  std::string name;
  std::string arguments; ///< JSON, unless the model failed to write that.
};

struct Message {
  std::string role; ///< "system", "user", "assistant" or "tool".
  std::string content;
  std::string name;
  std::string reasoning;
  std::vector<Call> calls;
  std::string callId; ///< Of the call that a tool's message answers.
};

/// What a template expects. Conventions.h finds it out.
struct Conventions {
  bool hasToolsInSystemMessage = false;
  bool needsCompletedTools = false;
  /// Otherwise, they are written into the message's content.
  bool showsCalls = true;
  bool takesArgumentsAsText = false;
  bool needsNullContent = false;
  bool needsShortIds = false;
  bool takesOneCall = false;
  bool takesOneSystemMessage = false;
  /// Null if the model's way of calling tools is unknown.
  const CallFormat *format = nullptr;
};

/// Adds `messages` and `tools` to the variables.
jinja::Variables withConversation(jinja::Variables variables, std::vector<Message> messages,
                                  const std::vector<Tool> &tools, const Conventions &conventions);

/// Nine letters and digits, which is all that Mistral's templates take.
constexpr size_t CallIdSize = 9;
constexpr std::string_view CallIdCharacters =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
std::string callIdFrom(uint64_t number);

} // namespace ingot::reply
