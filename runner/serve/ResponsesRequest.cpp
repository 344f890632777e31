// Requests of /v1/responses. Nothing is stored, so each brings its whole conversation, as items.
#include "runner/serve/ChatRequest.h"
#include "runtime/support/Text.h"

namespace ingot::serve {
namespace {

/// Reasoning, text and calls are items of their own, but one message to a template.
ChatRequest::Message &openReply(ChatRequest &request, Account &account, bool needsEmptyOne) {
  ChatRequest::Message *last = request.messages.empty() ? nullptr : &request.messages.back();
  const bool continues =
      last && last->role == "assistant" && (!needsEmptyOne || last->content.empty());
  return continues ? *last : request.add("assistant", account);
}

void readItem(Fields item, Account &account, ChatRequest &request) {
  const std::string type = item.find("type") ? item.text("type") : "message";
  if (type == "message") {
    const std::string role = readRole(item);
    if (role == "tool")
      refuse(item.nameOf("role"), "cannot be tool; send an item of the type function_call_output");
    item.require("content");
    (role == "assistant" ? openReply(request, account, true) : request.add(role, account)).content =
        readContent(item, "content");
  } else if (type == "reasoning") {
    const std::string content = readContent(item, "content");
    const std::string summary = readContent(item, "summary");
    openReply(request, account, true).reasoning += content.empty() ? summary : content;
  } else if (type == "function_call") {
    account.take(4 * sizeof(ChatRequest::Call));
    openReply(request, account, false)
        .calls.push_back({item.label("call_id"), item.label("name"), item.text("arguments")});
  } else if (type == "function_call_output") {
    ChatRequest::Message &result = request.add("tool", account);
    result.callId = item.label("call_id");
    item.require("output");
    result.content = readContent(item, "output");
  } else {
    refuse(item.nameOf("type"),
           "must be message, reasoning, function_call or function_call_output");
  }
  item.ignore({"id", "status", "phase", "encrypted_content", "parsed_arguments"});
  item.refuseUnread();
}

/// Agents also declare tools that only OpenAI runs. Those are left out, and the answer says so.
std::string readTools(Fields &fields, const JsonBody &body, ChatRequest &request) {
  std::vector<std::string> functions;
  std::vector<std::string> given;
  std::vector<std::string> ignored;
  fields.forEach("tools", [&](Fields tool) {
    if (tool.text("type") != "function") {
      ignored.push_back(tool.require("type").dump());
      return;
    }
    std::vector<std::string> members;
    for (const char *key : {"name", "description", "parameters", "strict"})
      if (const Json *value = tool.find(key))
        members.push_back(concat('"', key, "\": ", body.spell(*value)));
    tool.refuseUnread();
    functions.push_back(R"({"type": "function", "function": {)" + listed(members) + "}}");
    given.push_back(body.spell(tool.json()));
  });
  if (!functions.empty())
    request.tools = "[" + listed(functions) + "]";
  return R"("tools":[)" + listed(given) + R"(],"ignored_tools":[)" + listed(ignored) + "]";
}

void readTextFormat(Fields text, const JsonBody &body, ChatRequest &request) {
  if (text.find("format")) {
    Fields format = text.inner("format");
    if (readFormatType(format, "text.format", request))
      readSchema(format, body, request);
    format.refuseUnread();
  }
  text.ignore({"verbosity"});
  text.refuseUnread();
}

std::string readEffort(Fields reasoning) {
  std::string effort = reasoning.textOrEmpty("effort");
  // The whole of the reasoning is given, whatever summary is asked for.
  reasoning.ignore({"summary", "generate_summary"});
  reasoning.refuseUnread();
  return effort;
}

} // namespace

ChatRequest readResponsesRequest(Fields &fields, const JsonBody &body, Account &account,
                                 std::string &repeated) {
  for (const char *key : {"previous_response_id", "conversation"})
    if (fields.find(key))
      refuse(key, "is not supported, since this server stores nothing; send all items as `input`");
  ChatRequest request;
  if (const std::string instructions = fields.textOrEmpty("instructions"); !instructions.empty())
    request.add("system", account).content = instructions;
  if (fields.require("input").is_string())
    request.add("user", account).content = fields.text("input");
  else
    fields.forEach("input", [&](const Fields &item) { readItem(item, account, request); });

  repeated = readTools(fields, body, request);
  if (std::optional<Fields> choice = readToolChoice(fields, request)) {
    request.requiredTool = choice->label("name");
    choice->refuseUnread();
  }
  if (fields.find("text"))
    readTextFormat(fields.inner("text"), body, request);
  readVariables(fields, body, fields.find("reasoning") ? readEffort(fields.inner("reasoning")) : "",
                request);

  // The answer says that it was not stored.
  fields.flag("store");
  fields.ignore({"client_metadata", "stream_options"});
  fields.allowOnly("include", R"([[], ["reasoning.encrypted_content"]])");
  fields.allowOnly("background", "[false]");
  fields.allowOnly("truncation", R"(["disabled"])");
  fields.allowOnly("top_logprobs", "[0]");
  fields.allowOnly("service_tier", R"(["auto", "default"])");

  for (const auto &[key, fallback] : {std::pair{"tool_choice", R"("auto")"},
                                      {"parallel_tool_calls", "true"},
                                      {"instructions", "null"},
                                      {"max_output_tokens", "null"},
                                      {"metadata", "{}"},
                                      {"text", R"({"format":{"type":"text"}})"},
                                      {"reasoning", "null"}}) {
    const Json *given = fields.find(key);
    repeated += concat(",\"", key, "\":", given ? body.spell(*given) : fallback);
  }
  return request;
}

} // namespace ingot::serve
