// The messages of a chat, and the file that /save and /load keep them in.
#pragma once

#include "runner/Api.h"

namespace ingot::runner {

struct Call {
  std::string id, name, arguments;
};

struct Message {
  std::string role;
  std::string content;
  std::string reasoning;
  std::vector<Call> calls;
  /// Of the call that a tool's message answers.
  std::string callId;

  void addTo(IngotChat &chat) const;
};

struct Transcript {
  /// Reads OpenAI's form of messages: a list, or an object with one under "messages".
  static Transcript load(const std::string &path);
  /// It replaces no file but a saved chat.
  void save(const std::string &path) const;

  std::string systemPrompt;
  std::vector<Message> messages;
};

} // namespace ingot::runner
