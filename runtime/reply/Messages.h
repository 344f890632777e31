// The messages of a conversation, whichever program they come from.
#pragma once

#include "runtime/image/Image.h"
#include "runtime/text/jinja/Value.h"

#include <span>

namespace ingot::reply {

struct Call {
  std::string id;
  std::string name;
  std::string arguments; ///< JSON, unless the model failed to write that.
};

/// Text, or an image.
struct ContentPart {
  std::string text;
  std::shared_ptr<const image::Image> image;
};

/// What a message says.
struct Content {
  Content() = default;
  Content(std::string text) : parts{{std::move(text)}} {}
  Content(const char *text) : Content(std::string(text)) {}

  /// The parts of text, with a line break between each two.
  std::string text() const;
  size_t imageCount() const;
  bool empty() const {
    return parts.empty() || (parts.size() == 1 && parts[0].text.empty() && !parts[0].image);
  }
  /// The same, with each run of text as one part, and none of those empty.
  std::vector<ContentPart> runs() const;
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

using Images = std::vector<std::shared_ptr<const image::Image>>;

inline bool mayShowImages(std::string_view role) { return role == "user" || role == "tool"; }
size_t countImages(std::span<const Message> messages);

/// Nine letters and digits, which is all that Mistral's templates take.
constexpr size_t CallIdSize = 9;
constexpr std::string_view CallIdCharacters =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
std::string callIdFrom(uint64_t number);

} // namespace ingot::reply
