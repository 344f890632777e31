#include "runtime/reply/Conventions.h"

#include "runtime/support/Failures.h"

#include <utility>

namespace ingot::reply {
namespace {

constexpr std::string_view WholeTool = R"([{"type": "function", "function": {
  "name": "probe_tool", "description": "A", "parameters": {"type": "object",
  "properties": {"probe_key": {"type": "string", "description": "A"}}, "required": ["probe_key"]}}}])";
constexpr std::string_view BareTool =
    R"([{"type": "function", "function": {"name": "probe_tool"}}])";

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

Message question() { return {.role = "user", .content = "A"}; }

/// A question, so many calls, and their results.
std::vector<Message> exchangeOf(int calls) {
  std::vector<Message> messages = {question(), {.role = "assistant"}};
  for (int number = 0; number < calls; ++number) {
    const std::string id = concat("call_0123456789", number);
    messages[1].calls.push_back(
        {id, "probe_tool", concat(R"({"probe_key": "probe_value)", number, "\"}")});
    messages.push_back({.role = "tool", .content = concat("probe_result", number), .callId = id});
  }
  return messages;
}

class Prober {
public:
  Prober(const ChatTemplate &chatTemplate, const jinja::Variables &variables)
      : chatTemplate(chatTemplate), variables(variables) {}

  void trySystemMessages() {
    const Message first{.role = "system", .content = "probe_first"};
    const Message later{.role = "system", .content = "probe_later"};
    const auto showsBoth = [&](std::vector<Message> messages) {
      const std::string text = render(std::move(messages), {});
      return has(text, first.content) && has(text, later.content);
    };
    found.takesOneSystemMessage =
        !showsBoth({first, later, question()}) ||
        !showsBoth({first, question(), {.role = "assistant", .content = "A"}, later, question()});
  }

  /// Returns whether the template shows them.
  bool tryTools() {
    tools = parseTools(WholeTool);
    for (const bool inMessage : {false, true}) {
      found.hasToolsInSystemMessage = inMessage;
      if (has(render({question()}, tools), "probe_tool")) {
        found.needsCompletedTools = !has(render({question()}, parseTools(BareTool)), "probe_tool");
        return true;
      }
    }
    found.hasToolsInSystemMessage = false;
    tools.clear();
    return false;
  }

  void tryCalls() {
    for (int variant = 0; variant < 8; ++variant) {
      found.takesArgumentsAsText = (variant & 1) != 0;
      found.needsNullContent = (variant & 2) != 0;
      found.needsShortIds = (variant & 4) != 0;
      const std::string text = render(exchangeOf(1), tools);
      if (has(text, "probe_value0") && !has(text, "\\\"probe_value0") &&
          !has(text, "'probe_value0'}")) {
        found.format = formatShownIn(text);
        found.takesOneCall = !has(render(exchangeOf(2), tools), "probe_value1");
        return;
      }
    }
    found = {.hasToolsInSystemMessage = found.hasToolsInSystemMessage,
             .needsCompletedTools = found.needsCompletedTools,
             .showsCalls = false};
    // One that reads calls and still shows none has a format that we have not got it to show.
    found.format =
        chatTemplate.mentions("tool_calls") ? nullptr : formatNamedIn(render({question()}, tools));
  }

  bool showsResults() const {
    return (found.showsCalls || found.format != nullptr) &&
           has(render(exchangeOf(1), tools), "probe_result0");
  }

  Conventions found;

private:
  /// Without white space. Empty if the template rejects the conversation.
  std::string render(std::vector<Message> messages, const std::vector<Tool> &offered) const {
    try {
      std::string text(
          chatTemplate.render(withConversation(variables, std::move(messages), offered, found))
              .view());
      std::erase_if(text, [](char character) { return character == ' ' || character == '\n'; });
      return text;
    } catch (const Error &) {
      return "";
    }
  }

  const ChatTemplate &chatTemplate;
  const jinja::Variables &variables;
  std::vector<Tool> tools;
};

} // namespace

Conventions findConventions(const ChatTemplate &chatTemplate, const jinja::Variables &variables,
                            const std::vector<Message> &messages, bool hasTools) {
  bool hasHistory = false;
  bool hasLaterSystemMessage = false;
  for (const Message &message : messages) {
    hasHistory = hasHistory || message.role == "tool" || !message.calls.empty();
    hasLaterSystemMessage =
        hasLaterSystemMessage || (message.role == "system" && &message != messages.data());
  }

  Prober prober(chatTemplate, variables);
  if (hasTools || hasHistory) {
    const bool showsTools = prober.tryTools();
    prober.tryCalls();
    if (hasTools && !showsTools)
      failAs<Unsupported>(
          "the model's chat template has no place for tools (--chat-template selects another)");
    if (hasTools && prober.found.format == nullptr)
      failAs<Unsupported>("the model writes its calls of tools in a format that Ingot cannot read");
    if (hasHistory && !prober.showsResults())
      failAs<Unsupported>("the model's chat template has no place for calls of tools and their "
                          "results (--chat-template selects another)");
  }
  if (hasLaterSystemMessage)
    prober.trySystemMessages();
  return prober.found;
}

} // namespace ingot::reply
