// A chat, as either of the two routes for one asks for it.
#pragma once

#include "runner/serve/JsonBody.h"

namespace ingot::serve {

struct ChatRequest {
  struct Call {
    std::string id, name, arguments;
  };

  struct Message {
    std::string role, content, name, reasoning, callId;
    std::vector<Call> calls;
  };

  /// Charges for it here and in the library's copy, less its text.
  Message &add(std::string role, Account &account);

  std::vector<Message> messages;
  // As in IngotChatOptions; empty if absent.
  uint32_t flags = 0;
  std::string tools, requiredTool, schema, variables;
  /// The field that asked for JSON, if one did.
  std::string schemaField;
};

// All these throw Refusal.

ChatRequest readChatRequest(Fields &fields, const JsonBody &body, Account &account);
/// `repeated` gets the members of JSON in which the answer repeats the request.
ChatRequest readResponsesRequest(Fields &fields, const JsonBody &body, Account &account,
                                 std::string &repeated);

/// Reads `response_format`.
void readResponseFormat(Fields &fields, const JsonBody &body, ChatRequest &request);

// What the two routes have in common.

/// "developer" becomes "system".
std::string readRole(Fields &message);
/// A string, or parts of text; empty if absent.
std::string readContent(Fields &message, const std::string &key);
/// Reads the `type` of a format. Returns whether that has a schema, which is for the caller to
/// read.
bool readFormatType(Fields &format, const std::string &field, ChatRequest &request);
void readSchema(Fields &holder, const JsonBody &body, ChatRequest &request);
/// Reads `parallel_tool_calls` and `tool_choice`. Returns the latter if it is an object.
std::optional<Fields> readToolChoice(Fields &fields, ChatRequest &request);
/// Reads `chat_template_kwargs`, and adds what an effort of reasoning means to templates.
void readVariables(Fields &fields, const JsonBody &body, const std::string &effort,
                   ChatRequest &request);

} // namespace ingot::serve
