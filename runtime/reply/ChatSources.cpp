#include "runtime/reply/ChatSources.h"

#include "runtime/reply/ChatTemplates.h"
#include "runtime/support/Failures.h"

namespace ingot::reply {
namespace {

std::optional<ChatTemplates> templatesOf(ChatSources sources, std::string_view tokenizer) try {
  if (tokenizer.empty())
    return std::nullopt;
  return ChatTemplates(sources, Tokenizer(tokenizer));
} catch (const Unsupported &) {
  return std::nullopt;
}

} // namespace

std::string conventionsToStore(ChatSources sources, std::string_view tokenizer) {
  const std::optional<ChatTemplates> templates = templatesOf(sources, tokenizer);
  return templates ? templates->serializeConventions() : "";
}

std::optional<std::string> nameOfCallFormat(ChatSources sources, std::string_view tokenizer) {
  const std::optional<ChatTemplates> templates = templatesOf(sources, tokenizer);
  const CallFormat *format = templates ? templates->callFormat() : nullptr;
  return format != nullptr ? std::optional<std::string>(format->name) : std::nullopt;
}

} // namespace ingot::reply
