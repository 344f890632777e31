// Chat formats for models that come without a template.
#pragma once

#include "runtime/text/Tokenizer.h"

namespace ingot {

struct ChatFormat {
  const char *name;
  std::string_view source; ///< Jinja
};

/// The format that a tokenizer has the control tokens of. Llama 2's needs none, and so serves all
/// the rest.
const ChatFormat &findChatFormat(const Tokenizer &tokenizer);

/// Whether EOS is one of the marks of that format. A base model may have the marks in its
/// vocabulary too, but only a tune for chats ends its text with one.
bool endsTextAsChat(const Tokenizer &tokenizer);

} // namespace ingot
