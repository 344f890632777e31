// A model's chat templates, each with its conventions. They are found once, as a rule at export.
#pragma once

#include "runtime/reply/ChatSources.h"
#include "runtime/reply/Conventions.h"

namespace ingot::reply {

/// Safe to use from several threads at once.
class ChatTemplates {
public:
  struct Entry {
    ChatTemplate chatTemplate;
    Conventions conventions;
  };

  /// Fails if the usual template cannot be read.
  ChatTemplates(ChatSources sources, Tokenizer tokenizer);

  const Entry &usual() const { return usualEntry; }
  /// For a conversation with tools. Fails if that template cannot be read.
  const Entry &forTools() const;
  /// Null if the model cannot be offered tools.
  const CallFormat *callFormat() const;
  const Tokenizer &tokenizer() const { return vocabulary; }

  std::string serializeConventions() const;

private:
  Tokenizer vocabulary;
  Entry usualEntry;
  std::optional<Entry> toolEntry;
  /// Why the template for tools cannot be read. That is no reason to refuse other chats.
  std::string toolFault;
};

} // namespace ingot::reply
