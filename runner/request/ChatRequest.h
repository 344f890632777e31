#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace ingot::serve {

/// A chat, as the library takes it: all JSON, in the form of /v1/chat/completions.
struct ChatRequest {
  /// A list. Only the library reads a message.
  std::string messages;
  /// Where messages were made from something else: the path of a field, and that in the request.
  std::map<std::string, std::string> sources;
  // As in IngotChatOptions; empty if absent.
  uint32_t flags = 0;
  std::string tools, requiredTool, schema, variables, effort;
  /// The field that asked for JSON, if one did.
  std::string schemaField;
  /// The field that asked to go on from the last message, if one did.
  std::string continueField;
};

} // namespace ingot::serve
