// Turns a conversation into the ids that a chat model was trained on.
#pragma once

#include "runtime/text/Tokenizer.h"
#include "runtime/text/jinja/Value.h"

#include <span>

namespace ingot {

namespace jinja {
class Template;
} // namespace jinja

struct ChatMessage {
  std::string role; ///< "system", "user", "assistant", or what else the template knows.
  std::string content;
};

/// Cheap to copy, and safe to use from several threads at once.
class ChatTemplate {
public:
  /// `given` is Jinja, and what lies outside the supported subset is refused by name. An empty
  /// source means the format that the tokenizer suggests (ChatFormats.h).
  ChatTemplate(std::string_view given, Tokenizer tokenizer);

  /// The text that transformers' apply_chat_template gives for these variables, `messages` among
  /// them. Fails if the template rejects the conversation, as some do when roles do not alternate.
  MarkedText render(jinja::Variables variables) const;

  /// Likewise, for a conversation of text alone.
  std::string render(std::span<const ChatMessage> messages, bool addGenerationPrompt = true) const;

  /// The ids of that text. The origin of its bytes decides which tokens they can become
  /// (MarkedText.h), and the only BOS is the one that the template writes. A template may rewrite
  /// earlier turns, so reuse a KV cache only as far as the ids agree.
  std::vector<int32_t> encode(std::span<const ChatMessage> messages,
                              bool addGenerationPrompt = true) const;

  /// Whether the source has this text anywhere.
  bool mentions(std::string_view text) const;

private:
  Tokenizer tokenizer;
  std::shared_ptr<const std::string> source;
  std::shared_ptr<const jinja::Template> parsed;
};

/// Of what a message in this role says.
Origin originOfRole(std::string_view role);

} // namespace ingot
