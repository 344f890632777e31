// What an export holds for chats, and all that the compiler needs to know of them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot::reply {

/// As the manifest's extents hold them; empty when absent.
struct ChatSources {
  std::string_view chatTemplate;
  /// The checkpoint's template named "tool_use".
  std::string_view toolTemplate;
  /// What ChatTemplates::serializeConventions gave. Without it, the templates are probed.
  std::string_view conventions;
};

// Both take a compiled tokenizer, or none, and give nothing for a model that cannot chat. That is
// for a chat to say, since the model may yet get another template or tokenizer.

/// For ChatSources::conventions.
std::string conventionsToStore(ChatSources sources, std::string_view tokenizer);
/// Nothing if the model cannot be offered tools.
std::optional<std::string> nameOfCallFormat(ChatSources sources, std::string_view tokenizer);

} // namespace ingot::reply
