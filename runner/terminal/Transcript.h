// The messages of a chat, and the file that /save and /load keep them in.
#pragma once

#include "runner/Api.h"

namespace ingot::runner {

/// The library's chat, seen as a system prompt and the messages after it, which count from 0.
class Transcript {
public:
  /// An empty system prompt is none.
  Transcript(const IngotModel &model, const std::string &systemPrompt);

  /// Reads OpenAI's form of messages: a list, or an object with one under "messages".
  static Transcript load(const IngotModel &model, const std::string &path);
  /// It replaces no file that holds anything but such messages.
  void save(const std::string &path) const;

  std::string systemPrompt() const;
  size_t size() const { return count; }
  bool isUser(size_t index) const { return roleAt(first + index) == "user"; }

  /// The system prompt and these messages.
  Transcript excerpt(size_t begin, size_t end) const;
  Transcript withSystemPrompt(const std::string &text) const;
  /// The same messages, for another model.
  Transcript movedTo(const IngotModel &other) const;

  /// It comes after the system prompt, whatever its role.
  void add(IngotMessage message);
  void addFrom(const Transcript &source, size_t begin, size_t end);
  /// The files of all messages, which last as long as those do.
  std::vector<IngotString> images() const;
  IngotChat &chat() { return *handle; }

private:
  IngotMessage messageAt(size_t place) const;
  /// Empty past the last.
  std::string roleAt(size_t place) const;

  const IngotModel *model;
  Handle<IngotChat> handle;
  /// The place in the chat of message 0: 1 if there is a system prompt.
  size_t first = 0;
  size_t count = 0;
};

} // namespace ingot::runner
