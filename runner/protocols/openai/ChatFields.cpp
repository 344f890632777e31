#include "runner/protocols/openai/ChatFields.h"

#include "runtime/support/Text.h"

namespace ingot::serve {
namespace {

std::string functionNameOf(Fields &choice) { return choice.inner("function").label("name"); }

/// The list of those that are allowed. The library says what is wrong with any of them.
std::string toolsOf(const Json &tools, const std::optional<std::set<std::string>> &allowed,
                    const JsonBody &body) {
  if (!allowed || !tools.is_array())
    return body.spell(tools);
  std::vector<std::string> kept;
  for (const Json &tool : tools)
    if (Fields fields(tool, "tools"); allowed->contains(functionNameOf(fields)))
      kept.push_back(body.spell(tool));
  return "[" + listed(kept) + "]";
}

/// vLLM's two fields, of which we take one or the other.
void readContinuation(Fields &fields, ChatRequest &request) {
  const bool continues = fields.flag("continue_final_message");
  if (fields.flag("add_generation_prompt", !continues) == continues)
    refuse("add_generation_prompt",
           "must be false with `continue_final_message`, and true without it");
  if (continues)
    request.continueField = "continue_final_message";
}

} // namespace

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

std::optional<std::set<std::string>> readToolChoice(Fields &fields, std::string (*nameOf)(Fields &),
                                                    ChatRequest &request) {
  if (!fields.flag("parallel_tool_calls", true))
    request.flags |= INGOT_CHAT_ONE_CALL;
  const auto readMode = [&](Fields &holder, const std::string &key) {
    const std::string word = holder.find(key) ? holder.text(key) : "auto";
    if (word == "none" || word == "required")
      request.flags |= word == "none" ? INGOT_CHAT_NO_CALLS : INGOT_CHAT_MUST_CALL;
    else if (word != "auto")
      refuse(holder.nameOf(key), "must be none, auto, required or a function");
  };
  if (const Json *given = fields.find("tool_choice"); !given || !given->is_object()) {
    readMode(fields, "tool_choice");
    return std::nullopt;
  }

  Fields choice = fields.inner("tool_choice");
  choice.allowOnly("type", R"(["function", "allowed_tools"])");
  if (choice.textOrEmpty("type") != "allowed_tools") {
    request.flags |= INGOT_CHAT_MUST_CALL;
    request.requiredTool = nameOf(choice);
    choice.refuseUnread();
    return std::nullopt;
  }
  // /v1/responses has no object around the list.
  Fields subset = choice.find("allowed_tools") ? choice.inner("allowed_tools") : choice;
  readMode(subset, "mode");
  subset.require("tools");
  std::set<std::string> names;
  subset.forEach("tools", [&](Fields tool) {
    if (tool.text("type") == "function")
      names.insert(nameOf(tool));
  });
  subset.refuseUnread();
  return names;
}

void readCommonFields(Fields &fields, const JsonBody &body, ChatRequest &request) {
  if (fields.find("chat_template_kwargs"))
    request.variables = body.spell(fields.inner("chat_template_kwargs").json());
  // Nothing is stored, and there is one tier and one kind of cache.
  fields.flag("store");
  fields.ignore({"service_tier", "prompt_cache_retention"});
  if (fields.find("prompt_cache_options"))
    fields.inner("prompt_cache_options").allowOnly("prewarm", "[false]");
}

ChatRequest readChatRequest(Fields &fields, const JsonBody &body) {
  ChatRequest request;
  const Json &messages = fields.require("messages");
  if (!messages.is_array() || messages.empty())
    refuse("messages", "must be a list of at least one message");
  request.messages = body.spell(messages);
  const auto allowed = readToolChoice(fields, functionNameOf, request);
  if (const Json *tools = fields.find("tools"); tools && *tools != Json::array())
    request.tools = toolsOf(*tools, allowed, body);
  readContinuation(fields, request);
  readResponseFormat(fields, body, request);
  if (fields.find("reasoning_effort"))
    request.effort = fields.label("reasoning_effort");
  readCommonFields(fields, body, request);
  // A prediction only makes a reply faster.
  fields.ignore({"prediction"});
  // What clients send as a matter of course, and asks for nothing that we would not do anyway.
  fields.allowOnly("functions", "[[]]");
  fields.allowOnly("function_call", R"(["none", "auto"])");
  fields.allowOnly("modalities", R"([["text"], []])");
  fields.allowOnly("verbosity", R"(["medium"])");
  return request;
}

} // namespace ingot::serve
