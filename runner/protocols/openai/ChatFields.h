// A chat, as either of OpenAI's two routes for one asks for it. All these throw Refusal.
#pragma once

#include "runner/request/ChatRequest.h"
#include "runner/request/JsonBody.h"

namespace ingot::serve {

ChatRequest readChatRequest(Fields &fields, const JsonBody &body);
/// `repeated` gets the members of JSON in which the answer repeats the request.
ChatRequest readResponsesRequest(Fields &fields, const JsonBody &body, std::string &repeated);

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
