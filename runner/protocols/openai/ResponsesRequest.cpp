// Requests of /v1/responses. Nothing is stored, so each brings its whole conversation, as items.
#include "runner/protocols/openai/ChatFields.h"
#include "runner/request/Response.h"
#include "runtime/support/Text.h"

#include <ranges>

namespace ingot::serve {
namespace {

constexpr const char *AdviceOnStorage =
    "this server stores nothing; set `store` to false, and send all items whole as `input`";

/// The texts of the parts of a reasoning item.
std::string reasoningIn(Fields &item, const std::string &key) {
  if (const Json *given = item.find(key); !given || !given->is_array())
    return item.textOrEmpty(key);
  std::string text;
  item.forEach(
      key, [&](Fields part) { text.append(text.empty() ? "" : "\n").append(part.text("text")); });
  return text;
}

/// Translates items into the messages of /v1/chat/completions. Their content is passed on unread.
class Translator {
public:
  explicit Translator(const JsonBody &body) : body(body) {}

  void addText(const char *role, Fields &fields, const std::string &key) {
    setContent(start(role), fields, key);
  }

  void addItem(Fields item) {
    // Two kinds may leave their type out.
    const char *implied = item.find("id") && !item.find("role") ? "item_reference" : "message";
    const std::string type = item.find("type") ? item.text("type") : implied;
    if (type == "message")
      addMessage(item);
    else if (type == "reasoning")
      addReasoning(item);
    else if (type == "function_call")
      addCall(item);
    else if (type == "function_call_output")
      addResult(item);
    else if (type == "item_reference")
      refuse(item.nameOf("type"), "cannot be item_reference, since ", AdviceOnStorage);
    else
      refuse(item.nameOf("type"),
             "must be message, reasoning, function_call or function_call_output");
    item.ignore({"id", "status", "phase", "caller", "namespace", "parsed_arguments"});
    item.refuseUnread();
  }

  /// Leaves out the reasoning before the user's latest message.
  void forgetEarlierReasoning() {
    bool isEarlier = false;
    for (Draft &draft : std::views::reverse(drafts)) {
      isEarlier = isEarlier || draft.role == "user";
      if (isEarlier)
        draft.reasoning.clear();
    }
  }

  void finish(ChatRequest &request) const {
    if (drafts.empty())
      refuse("input", "must be a list of at least one message");
    std::vector<std::string> messages;
    for (const Draft &draft : drafts) {
      const std::string path = concat("messages[", messages.size(), "].");
      request.sources[path + "content"] = draft.contentSource;
      if (draft.role == "tool")
        request.sources[path + "tool_call_id"] = draft.callIdSource;
      messages.push_back(concat(
          R"({"role": )", literal(draft.role), R"(, "content": )",
          draft.content ? body.spell(*draft.content) : "null", R"(, "reasoning_content": )",
          literal(draft.reasoning), R"(, "tool_calls": [)", listed(draft.calls),
          R"(], "tool_call_id": )", draft.callId.empty() ? "null" : literal(draft.callId), "}"));
    }
    request.messages = "[" + listed(messages) + "]";
  }

private:
  /// A message that later items may add to.
  struct Draft {
    std::string role;
    const Json *content = nullptr;
    std::string reasoning;
    /// Each as JSON.
    std::vector<std::string> calls;
    std::string callId;
    /// Their paths in the request.
    std::string contentSource, callIdSource;
  };

  Draft &start(const std::string &role) { return drafts.emplace_back(Draft{role}); }

  /// Reasoning, text and calls are items of their own, but one message to a template.
  Draft &openReply(bool needsEmptyOne) {
    if (drafts.empty() || drafts.back().role != "assistant")
      return start("assistant");
    const Json *said = drafts.back().content;
    const bool hasText = said && (said->is_string() ? !said->get_ref<const std::string &>().empty()
                                                    : !said->empty());
    return needsEmptyOne && hasText ? start("assistant") : drafts.back();
  }

  static void setContent(Draft &draft, Fields &holder, const std::string &key) {
    draft.content = &holder.require(key);
    draft.contentSource = holder.nameOf(key);
  }

  void addMessage(Fields &item) {
    const std::string &role = item.text("role");
    if (role == "tool")
      refuse(item.nameOf("role"), "cannot be tool; send an item of the type function_call_output");
    if (role != "system" && role != "developer" && role != "user" && role != "assistant")
      refuse(item.nameOf("role"), "must be system, developer, user or assistant");
    setContent(role == "assistant" ? openReply(true) : start(role), item, "content");
  }

  void addReasoning(Fields &item) {
    const std::string content = reasoningIn(item, "content");
    const std::string summary = reasoningIn(item, "summary");
    openReply(true).reasoning += content.empty() ? summary : content;
    item.ignore({"encrypted_content"});
  }

  void addCall(Fields &item) {
    openReply(false).calls.push_back(concat(
        R"({"id": )", literal(item.text("call_id")), R"(, "function": {"name": )",
        literal(item.text("name")), R"(, "arguments": )", literal(item.text("arguments")), "}}"));
  }

  void addResult(Fields &item) {
    Draft &result = start("tool");
    setContent(result, item, "output");
    result.callId = item.textOrEmpty("call_id");
    result.callIdSource = item.nameOf("call_id");
    // A template gets the name from the call.
    item.ignore({"name"});
  }

  const JsonBody &body;
  std::vector<Draft> drafts;
};

std::string functionNameOf(Fields &choice) { return choice.label("name"); }

/// Agents also declare tools that only OpenAI runs. Those are left out, and the answer says so.
std::string readTools(Fields &fields, const JsonBody &body, ChatRequest &request) {
  const auto allowed = readToolChoice(fields, functionNameOf, request);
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
    tool.allowOnly("defer_loading", "[false]");
    tool.allowOnly("allowed_callers",
                   R"([["direct"], ["direct", "programmatic"], ["programmatic", "direct"]])");
    // Only programs that call a tool read the schema of its result.
    tool.ignore({"output_schema"});
    tool.refuseUnread();
    if (!allowed || allowed->contains(functionNameOf(tool)))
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

void readReasoning(Fields reasoning, Translator &translator, ChatRequest &request) {
  if (reasoning.find("effort"))
    request.effort = reasoning.label("effort");
  reasoning.allowOnly("context", R"(["auto", "current_turn"])");
  if (reasoning.textOrEmpty("context") == "current_turn")
    translator.forgetEarlierReasoning();
  reasoning.allowOnly("mode", R"(["standard"])");
  reasoning.allowOnly("experimental", "[{}]");
  // The whole of the reasoning is given, whatever summary is asked for.
  reasoning.ignore({"summary", "generate_summary"});
  reasoning.refuseUnread();
}

/// All else that it can name concerns items that no answer of ours has.
void readInclude(Fields &fields) {
  if (const Json *given = fields.find("include"))
    for (const Json &name : listOf(*given))
      if (!name.is_string() || name == "message.output_text.logprobs")
        refuse("include", "cannot ask for log-probabilities; /v1/chat/completions gives them");
}

} // namespace

ChatRequest readResponsesRequest(Fields &fields, const JsonBody &body, std::string &repeated) {
  for (const char *key : {"previous_response_id", "conversation"})
    if (fields.find(key))
      refuse(key, "is not supported, since ", AdviceOnStorage);
  ChatRequest request;
  Translator translator(body);
  if (!fields.textOrEmpty("instructions").empty())
    translator.addText("system", fields, "instructions");
  if (fields.require("input").is_string())
    translator.addText("user", fields, "input");
  else
    fields.forEach("input", [&](const Fields &item) { translator.addItem(item); });
  if (fields.find("reasoning"))
    readReasoning(fields.inner("reasoning"), translator, request);
  translator.finish(request);

  repeated = readTools(fields, body, request);
  if (fields.find("text"))
    readTextFormat(fields.inner("text"), body, request);
  readCommonFields(fields, body, request);
  readInclude(fields);
  fields.ignore({"access_programs", "client_metadata", "storage_routing", "stream_options"});
  // These concern what is refused or left out: work in the background, images and OpenAI's tools.
  fields.ignore({"background_options", "image", "max_tool_calls"});
  fields.allowOnly("background", "[false]");
  fields.allowOnly("context_management", "[[]]");
  // It changes nothing for a prompt that fits, and one that does not is refused.
  fields.allowOnly("truncation", R"(["disabled", "auto"])");
  fields.allowOnly("top_logprobs", "[0]");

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
