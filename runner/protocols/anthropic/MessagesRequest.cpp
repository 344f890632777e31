// Translates Anthropic's blocks and tools into the messages and functions that the library takes.
#include "runner/protocols/anthropic/Anthropic.h"
#include "runtime/support/Text.h"

#include <utility>

namespace ingot::serve {
namespace {

/// Claude Code starts its system prompt with a line such as
///
///     x-anthropic-billing-header: cc_version=2.1.101.e51; cch=a5145;
///
/// whose values change from one request to the next, so that no prefix could be reused. It is meant
/// for Anthropic's servers, and not for the model. Text may follow on the same line.
std::string_view withoutBillingHeader(std::string_view text) {
  constexpr std::string_view Header = "x-anthropic-billing-header:";
  if (lowerCase(text.substr(0, Header.size())) != Header)
    return text;
  text.remove_prefix(Header.size());
  const auto skip = [&](std::string_view bytes) {
    text.remove_prefix(std::min(text.find_first_not_of(bytes), text.size()));
  };
  for (skip(" ");; skip("; ")) {
    const std::string_view pair = text.substr(0, text.find_first_of("; \r\n"));
    if (pair.find('=') == std::string_view::npos)
      break;
    text.remove_prefix(pair.size());
  }
  skip("\r\n");
  return text;
}

void refuseUnreadOfBlock(Fields &block) {
  // The SDK hands some of these back with the blocks that it was given.
  block.ignore(
      {"cache_control", "caller", "citations", "parsed_output", "signature", "toolset_name"});
  block.refuseUnread();
}

/// Calls `visit` with the text of a field that is a string, or with that of each of its blocks.
template <typename Visit>
void forEachText(Fields &holder, const std::string &key, Visit visit) {
  if (const Json *given = holder.find(key); given && given->is_string()) {
    visit(holder.text(key));
    return;
  }
  holder.forEach(key, [&](Fields block) {
    if (block.text("type") != "text")
      refuse(block.nameOf("type"), "must be text here");
    visit(block.text("text"));
    refuseUnreadOfBlock(block);
  });
}

void addLine(std::string &text, std::string_view more) {
  text.append(text.empty() || more.empty() ? "" : "\n").append(more);
}

/// Blocks of text and images, as the content of one message.
class Content {
public:
  Content(std::string text = "") : text(std::move(text)) {}

  /// Returns whether the block is of either kind.
  bool add(Fields &block) {
    if (block.text("type") == "text")
      addLine(text, block.text("text"));
    else if (block.text("type") == "image")
      addImage(block.inner("source"));
    else
      return false;
    return true;
  }

  bool empty() const { return text.empty() && parts.empty(); }

  /// As JSON. `path` is the message's in the library, whose refusals are to name the blocks.
  std::string finish(const std::string &path, ChatRequest &request) {
    if (parts.empty())
      return literal(text);
    endText();
    for (const auto &[index, source] : sources)
      request.sources[concat(path, ".content[", index, "].image_url")] = source;
    return "[" + listed(parts) + "]";
  }

  /// What follows the latest image.
  std::string text;

private:
  void endText() {
    if (!text.empty())
      parts.push_back(concat(R"({"text": )", literal(std::exchange(text, {})), "}"));
  }

  void addImage(Fields source) {
    if (source.text("type") != "base64")
      refuse(source.nameOf("type"), "must be base64, since this server fetches nothing");
    endText();
    sources.emplace(parts.size(), source.nameOf("data"));
    parts.push_back(concat(R"({"type": "image_url", "image_url": )",
                           literal("data:;base64," + source.text("data")), "}"));
    source.ignore({"media_type"});
    source.refuseUnread();
  }

  std::vector<std::string> parts;
  std::map<size_t, std::string> sources;
};

class Translator {
public:
  Translator(const JsonBody &body, ChatRequest &request) : body(body), request(request) {}

  void addSystem(Fields &holder, const std::string &key) {
    std::string text;
    forEachText(holder, key,
                [&](std::string_view more) { addLine(text, withoutBillingHeader(more)); });
    if (!text.empty())
      add("system", text);
  }

  void addMessage(Fields message) {
    const std::string &role = message.text("role");
    const bool isText = message.require("content").is_string();
    if (role == "system")
      addSystem(message, "content");
    else if (role != "user" && role != "assistant")
      refuse(message.nameOf("role"), "must be user, assistant or system");
    else if (isText)
      add(role, message.text("content"));
    else if (role == "user")
      addUserBlocks(message);
    else
      addAssistantBlocks(message);
    message.refuseUnread();
  }

  void finish() const {
    request.messages = "[" + listed(messages) + "]";
    if (lastRole == "assistant")
      request.continueField = "messages";
  }

private:
  /// `members` are any further ones, each after a comma.
  void add(const std::string &role, Content content, const std::string &members = "") {
    const std::string json = content.finish(concat("messages[", messages.size(), "]"), request);
    messages.push_back(
        concat(R"({"role": )", literal(role), R"(, "content": )", json, members, "}"));
    lastRole = role;
  }

  /// Each result is a message of its own, and what the user says comes after them.
  void addUserBlocks(Fields &message) {
    Content content;
    const size_t before = messages.size();
    message.forEach("content", [&](Fields block) {
      if (block.text("type") == "tool_result")
        addResult(block);
      else if (!content.add(block))
        refuse(block.nameOf("type"), "must be text, image or tool_result");
      refuseUnreadOfBlock(block);
    });
    if (!content.empty() || messages.size() == before)
      add("user", std::move(content));
  }

  void addResult(Fields &block) {
    Content content;
    if (const Json *given = block.find("content"); given && given->is_string())
      content.text = block.text("content");
    else
      block.forEach("content", [&](Fields inner) {
        if (!content.add(inner))
          refuse(inner.nameOf("type"), "must be text or image");
        refuseUnreadOfBlock(inner);
      });
    // Templates have no place for the flag.
    if (block.flag("is_error") && lowerCase(content.text.substr(0, 5)) != "error")
      content.text.insert(0, "Error: ");
    block.allowOnly("status", R"(["completed"])");
    add("tool", std::move(content),
        concat(R"(, "tool_call_id": )", literal(block.text("tool_use_id"))));
  }

  void addAssistantBlocks(Fields &message) {
    std::string text;
    std::string reasoning;
    std::vector<std::string> calls;
    message.forEach("content", [&](Fields block) {
      const std::string &type = block.text("type");
      if (type == "text")
        addLine(text, block.text("text"));
      else if (type == "thinking")
        addLine(reasoning, block.text("thinking"));
      else if (type == "redacted_thinking")
        block.ignore({"data"}); // Only Anthropic can read it.
      else if (type == "tool_use")
        calls.push_back(concat(R"({"id": )", literal(block.text("id")),
                               R"(, "function": {"name": )", literal(block.text("name")),
                               R"(, "arguments": )", body.spell(block.inner("input").json()),
                               "}}"));
      else
        refuse(block.nameOf("type"), "must be text, thinking, redacted_thinking or tool_use");
      refuseUnreadOfBlock(block);
    });
    add("assistant", text,
        concat(R"(, "reasoning_content": )", literal(reasoning), R"(, "tool_calls": [)",
               listed(calls), "]"));
  }

  const JsonBody &body;
  ChatRequest &request;
  std::vector<std::string> messages;
  std::string lastRole;
};

std::string functionOf(Fields tool, const JsonBody &body) {
  if (const std::string type = tool.textOrEmpty("type"); !type.empty() && type != "custom")
    refuse(tool.nameOf("type"), "must be custom: only Anthropic's models know the others");
  std::vector<std::string> members = {R"("name": )" + literal(tool.text("name"))};
  std::string description = tool.textOrEmpty("description");
  if (const Json *examples = tool.find("input_examples"); examples && !examples->empty())
    addLine(description, "Examples of input: " + body.spell(*examples));
  if (!description.empty())
    members.push_back(R"("description": )" + literal(description));
  members.push_back(R"("parameters": )" + body.spell(tool.inner("input_schema").json()));
  if (tool.flag("strict"))
    members.emplace_back(R"("strict": true)");
  tool.allowOnly("defer_loading", "[false]");
  tool.allowOnly("allowed_callers", R"([["direct"]])");
  tool.ignore({"cache_control", "eager_input_streaming"});
  tool.refuseUnread();
  return R"({"type": "function", "function": {)" + listed(members) + "}}";
}

void readToolChoice(Fields choice, ChatRequest &request) {
  const std::string &type = choice.text("type");
  if (type == "none")
    request.flags |= INGOT_CHAT_NO_CALLS;
  else if (type == "any" || type == "tool")
    request.flags |= INGOT_CHAT_MUST_CALL;
  else if (type != "auto")
    refuse(choice.nameOf("type"), "must be auto, any, tool or none");
  if (type == "tool")
    request.requiredTool = choice.label("name");
  if (choice.flag("disable_parallel_tool_use"))
    request.flags |= INGOT_CHAT_ONE_CALL;
  choice.refuseUnread();
}

/// A budget is no limit here. It picks the nearest effort, for the templates that know efforts.
std::string effortOf(Fields thinking) {
  const std::string &type = thinking.text("type");
  if (type != "enabled" && type != "adaptive" && type != "between_tools" && type != "disabled")
    refuse(thinking.nameOf("type"), "must be enabled, adaptive, between_tools or disabled");
  const std::optional<int64_t> budget = thinking.integer("budget_tokens", 0, INT32_MAX);
  thinking.ignore({"display"});
  thinking.refuseUnread();
  if (type == "disabled")
    return "none";
  if (budget && *budget < 4096)
    return "low";
  return budget >= 16384 ? "high" : "medium";
}

void readFormat(Fields format, const std::string &field, const JsonBody &body,
                ChatRequest &request) {
  format.allowOnly("type", R"(["json_schema"])");
  request.flags |= INGOT_CHAT_JSON;
  request.schemaField = field;
  request.schema = body.spell(format.require("schema"));
  format.refuseUnread();
}

void readOutputConfig(Fields config, const JsonBody &body, ChatRequest &request) {
  if (const std::string effort = config.textOrEmpty("effort");
      !effort.empty() && request.effort != "none")
    request.effort = effort == "low" || effort == "medium" ? effort : "high";
  if (config.find("format"))
    readFormat(config.inner("format"), "output_config.format", body, request);
  config.refuseUnread();
}

} // namespace

ChatRequest readMessagesRequest(Fields &fields, const JsonBody &body) {
  ChatRequest request;
  Translator translator(body, request);
  translator.addSystem(fields, "system");
  if (const Json &messages = fields.require("messages"); !messages.is_array() || messages.empty())
    refuse("messages", "must be a list of at least one message");
  fields.forEach("messages", [&](const Fields &message) { translator.addMessage(message); });
  translator.finish();

  std::vector<std::string> functions;
  fields.forEach("tools", [&](const Fields &tool) { functions.push_back(functionOf(tool, body)); });
  if (!functions.empty())
    request.tools = "[" + listed(functions) + "]";
  if (fields.find("tool_choice"))
    readToolChoice(fields.inner("tool_choice"), request);

  // Here a model thinks only if it is asked to.
  request.effort = fields.find("thinking") ? effortOf(fields.inner("thinking")) : "none";
  if (fields.find("output_config"))
    readOutputConfig(fields.inner("output_config"), body, request);
  if (fields.find("output_format"))
    readFormat(fields.inner("output_format"), "output_format", body, request);
  if (fields.find("chat_template_kwargs"))
    request.variables = body.spell(fields.inner("chat_template_kwargs").json());
  return request;
}

} // namespace ingot::serve
