// The messages of a conversation, whichever program they come from.
#pragma once

#include "runtime/text/jinja/Value.h"

namespace ingot::reply {

struct Call {
  std::string id;
  std::string name;
  std::string arguments; ///< JSON, unless the model failed to write that.
};

/// Only text, so far.
struct ContentPart {
  std::string text;
};

/// What a message says.
struct Content {
  Content() = default;
  Content(std::string text) : parts{{std::move(text)}} {}
  Content(const char *text) : Content(std::string(text)) {}

  /// The parts, with a line break between each two.
  std::string text() const;
  bool empty() const { return parts.empty() || (parts.size() == 1 && parts[0].text.empty()); }
  /// Adds more, after an empty line.
  void addParagraph(Content more);

  std::vector<ContentPart> parts;
};

struct Message {
  std::string role; ///< "system", "user", "assistant" or "tool".
  Content content;
  std::string name;
  std::string reasoning;
  std::vector<Call> calls;
  std::string callId; ///< Of the call that a tool's message answers.
  /// The JSON that it was read from, if it was, with the labels that no template gets.
  jinja::Value source;
};

/// Nine letters and digits, which is all that Mistral's templates take.
constexpr size_t CallIdSize = 9;
constexpr std::string_view CallIdCharacters =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
std::string callIdFrom(uint64_t number);

} // namespace ingot::reply
