#include "runner/serve/ChatRequest.h"

#include "runtime/support/Text.h"

#include <utility>

namespace ingot::serve {
namespace {

/// Clients hand back what they were given, with what their own parsers added.
ChatRequest::Call readCall(Fields call) {
  call.allowOnly("type", R"(["function"])");
  call.ignore({"index"});
  Fields function = call.inner("function");
  function.ignore({"parsed_arguments"});
  ChatRequest::Call result{call.label("id"), function.label("name"), function.text("arguments")};
  function.refuseUnread();
  call.refuseUnread();
  return result;
}

void readMessage(Fields fields, Account &account, ChatRequest &request) {
  ChatRequest::Message &message = request.add(readRole(fields), account);
  if (message.role == "assistant") {
    message.reasoning = fields.textOrEmpty("reasoning");
    if (fields.find("reasoning_content"))
      message.reasoning = fields.text("reasoning_content");
    fields.forEach("tool_calls", [&](const Fields &call) {
      account.take(4 * sizeof(ChatRequest::Call));
      message.calls.push_back(readCall(call));
    });
    fields.ignore({"parsed"});
  } else if (message.role == "tool") {
    message.callId = fields.label("tool_call_id");
  } else {
    fields.require("content");
    fields.allowOnly("tool_calls", "[[]]");
  }
  message.content = readContent(fields, "content");
  if (fields.find("name"))
    message.name = fields.label("name");
  fields.allowOnly("annotations", "[[]]");
  fields.refuseUnread();
}

} // namespace

ChatRequest::Message &ChatRequest::add(std::string role, Account &account) {
  account.take(4 * sizeof(Message));
  return messages.emplace_back(Message{.role = std::move(role)});
}

std::string readRole(Fields &message) {
  const std::string &role = message.text("role");
  if (role != "system" && role != "developer" && role != "user" && role != "assistant" &&
      role != "tool")
    refuse(message.nameOf("role"), "must be system, developer, user, assistant or tool");
  return role == "developer" ? "system" : role;
}

std::string readContent(Fields &message, const std::string &key) {
  const Json *content = message.find(key);
  if (!content || !content->is_array())
    return message.textOrEmpty(key);
  std::string text;
  std::string_view separator;
  message.forEach(key, [&](Fields part) {
    part.allowOnly("type",
                   R"(["text", "input_text", "output_text", "reasoning_text", "summary_text"])");
    text.append(std::exchange(separator, "\n")).append(part.text("text"));
    part.ignore({"annotations", "logprobs", "parsed", "cache_control"});
    part.refuseUnread();
  });
  return text;
}

bool readFormatType(Fields &format, const std::string &field, ChatRequest &request) {
  const std::string &type = format.text("type");
  if (type != "text" && type != "json_object" && type != "json_schema")
    refuse(format.nameOf("type"), "must be text, json_object or json_schema");
  if (type != "text") {
    request.schemaField = field;
    request.flags |= INGOT_CHAT_JSON;
  }
  return type == "json_schema";
}

void readSchema(Fields &holder, const JsonBody &body, ChatRequest &request) {
  request.schema = body.spell(holder.require("schema"));
  // A schema is always enforced.
  holder.ignore({"name", "description", "strict"});
  holder.refuseUnread();
}

void readResponseFormat(Fields &fields, const JsonBody &body, ChatRequest &request) {
  if (!fields.find("response_format"))
    return;
  Fields format = fields.inner("response_format");
  if (readFormatType(format, "response_format", request)) {
    Fields holder = format.inner("json_schema");
    readSchema(holder, body, request);
  }
  format.refuseUnread();
}

std::optional<Fields> readToolChoice(Fields &fields, ChatRequest &request) {
  if (!fields.flag("parallel_tool_calls", true))
    request.flags |= INGOT_CHAT_ONE_CALL;
  const Json *given = fields.find("tool_choice");
  if (given && given->is_object()) {
    Fields choice = fields.inner("tool_choice");
    choice.allowOnly("type", R"(["function"])");
    request.flags |= INGOT_CHAT_MUST_CALL;
    return choice;
  }
  const std::string word = given ? fields.text("tool_choice") : "auto";
  if (word == "none" || word == "required")
    request.flags |= word == "none" ? INGOT_CHAT_NO_CALLS : INGOT_CHAT_MUST_CALL;
  else if (word != "auto")
    refuse("tool_choice", "must be none, auto, required or a function");
  return std::nullopt;
}

void readVariables(Fields &fields, const JsonBody &body, const std::string &effort,
                   ChatRequest &request) {
  // Of two members with one key, the later counts.
  std::vector<std::string> members;
  if (effort == "none")
    members.emplace_back(R"("enable_thinking": false)");
  else if (!effort.empty())
    members.push_back(R"("reasoning_effort": )" + Json(effort).dump());
  if (fields.find("chat_template_kwargs"))
    if (const std::string given = body.spell(fields.inner("chat_template_kwargs").json());
        given != "{}")
      members.push_back(given.substr(1, given.size() - 2));
  if (!members.empty())
    request.variables = "{" + listed(members) + "}";
}

ChatRequest readChatRequest(Fields &fields, const JsonBody &body, Account &account) {
  ChatRequest request;
  fields.require("messages");
  fields.forEach("messages",
                 [&](const Fields &message) { readMessage(message, account, request); });
  if (const Json *tools = fields.find("tools"); tools && *tools != Json::array())
    request.tools = body.spell(*tools);
  if (std::optional<Fields> choice = readToolChoice(fields, request)) {
    request.requiredTool = choice->inner("function").label("name");
    choice->refuseUnread();
  }
  readResponseFormat(fields, body, request);
  readVariables(fields, body, fields.textOrEmpty("reasoning_effort"), request);
  // What clients send as a matter of course, and asks for nothing that we would not do anyway.
  fields.allowOnly("functions", "[[]]");
  fields.allowOnly("function_call", R"(["none", "auto"])");
  fields.allowOnly("modalities", R"([["text"]])");
  fields.allowOnly("service_tier", R"(["auto", "default"])");
  fields.allowOnly("store", "[false]");
  return request;
}

} // namespace ingot::serve
