// A chat, as either of the two routes for one asks for it.
#pragma once

#include "runner/request/JsonBody.h"

#include <map>

namespace ingot::serve {

/// What the library takes, which is all JSON in the form of /v1/chat/completions.
struct ChatRequest {
  /// Notes what the library will make of these messages or items, which must outlive the request.
  void measure(const Json &value);

  /// A list. Only the library reads a message.
  std::string messages;
  /// Where messages were made from something else: the path of a field, and that in the request.
  std::map<std::string, std::string> sources;
  // As in IngotChatOptions; empty if absent.
  uint32_t flags = 0;
  std::string tools, requiredTool, schema, variables, effort;
  /// The field that asked for JSON, if one did.
  std::string schemaField;

  // Of the messages, for the memory that they will take.
  std::vector<std::string_view> texts;
  /// Those of the texts that are parsed as JSON.
  std::vector<std::string_view> arguments;
  size_t values = 0;
  size_t objects = 0;
};

// All these throw Refusal.

ChatRequest readChatRequest(Fields &fields, const JsonBody &body);
/// `repeated` gets the members of JSON in which the answer repeats the request.
ChatRequest readResponsesRequest(Fields &fields, const JsonBody &body, Account &account,
                                 std::string &repeated);

/// Reads `response_format`.
void readResponseFormat(Fields &fields, const JsonBody &body, ChatRequest &request);

// What the two routes have in common.

/// Reads the `type` of a format. Returns whether that has a schema, which is for the caller to
/// read.
bool readFormatType(Fields &format, const std::string &field, ChatRequest &request);
void readSchema(Fields &holder, const JsonBody &body, ChatRequest &request);
/// Reads `parallel_tool_calls` and `tool_choice`, where `nameOf` finds a function's name. Returns
/// the names of the tools that the model may be shown, unless all are.
std::optional<std::set<std::string>> readToolChoice(Fields &fields, std::string (*nameOf)(Fields &),
                                                    ChatRequest &request);
/// Reads `chat_template_kwargs`, and the fields that say only how OpenAI is to serve a request.
void readCommonFields(Fields &fields, const JsonBody &body, ChatRequest &request);

} // namespace ingot::serve
