// What a chat template expects of a conversation.
#pragma once

#include "runtime/reply/CallFormats.h"
#include "runtime/text/ChatTemplate.h"

namespace ingot::reply {

/// An export stores these. After a change to them or to their probes, raise ConventionsVersion.
struct Conventions {
  // Turns.
  /// It shows a message's content only if that is a list of parts.
  bool needsParts = false;
  bool rejectsSystemRole = false;
  bool takesOneSystemMessage = false;
  bool takesOneUserMessageInARow = false;
  bool takesOneReplyInARow = false;
  /// The user must speak before the assistant does.
  bool needsUserFirst = false;
  /// A system message is not enough.
  bool needsUser = false;
  /// A reply must have text or calls.
  bool rejectsEmptyReply = false;
  /// A reply may not spell the header of one of gpt-oss's channels.
  bool rejectsChannelInReply = false;
  /// The variable that switches reasoning is `thinking`, and not `enable_thinking`.
  bool switchesByThinking = false;

  // Tools.
  bool showsTools = false;
  bool hasToolsInSystemMessage = false;
  bool needsCompletedTools = false;

  // Calls and their results.
  /// Otherwise, they are written into the message's content.
  bool showsCalls = true;
  bool showsResults = false;
  bool takesArgumentsAsText = false;
  /// It rejects or drops arguments that are not an object, or does not write them as JSON.
  bool needsObjectArguments = false;
  bool needsNullContent = false;
  bool needsShortIds = false;
  bool takesOneCall = false;
  /// The user may speak again only after a reply without calls.
  bool needsAnswerAfterCalls = false;
  /// It shows the text of a message after the results of its calls, where that ends the turn.
  bool showsTextAfterResults = false;
  /// Null if the model's way of calling tools is unknown.
  const CallFormat *format = nullptr;
};

/// Those that an export stored under another version are found out again.
constexpr int64_t ConventionsVersion = 2;

/// As JSON: {"version": 1, "call_format": "hermes", "flags": ["shows_tools", ...]}.
jinja::Value toJson(const Conventions &conventions);
/// Nothing if it is not what this version writes.
std::optional<Conventions> conventionsFromJson(const jinja::Value &json);

} // namespace ingot::reply
