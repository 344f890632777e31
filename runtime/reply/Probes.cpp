#include "runtime/reply/Probes.h"

#include "runtime/reply/Prompt.h"
#include "runtime/support/Text.h"

#include <utility>

namespace ingot::reply {
namespace {

using Messages = std::vector<Message>;

constexpr std::string_view WholeTool = R"([{"type": "function", "function": {
  "name": "probe_tool", "description": "A", "parameters": {"type": "object",
  "properties": {"probe_key": {"type": "string", "description": "A"}}, "required": ["probe_key"]}}}])";
constexpr std::string_view BareTool =
    R"([{"type": "function", "function": {"name": "probe_tool"}}])";

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// A message in each role that `roles` has the initial of, each with a text of its own.
Messages turns(std::string_view roles) {
  Messages messages;
  for (const char initial : roles) {
    const char *speaker = initial == 'u' ? "user" : "assistant";
    messages.push_back({.role = initial == 's' ? "system" : speaker,
                        .content = concat("probe_text", messages.size())});
  }
  return messages;
}

/// A question, so many calls, and their results.
Messages exchangeOf(int calls) {
  Messages messages = {turns("u")[0], {.role = "assistant"}};
  for (int number = 0; number < calls; ++number) {
    const std::string id = concat("call_0123456789", number);
    messages[1].calls.push_back(
        {id, "probe_tool", concat(R"({"probe_key": "probe_value)", number, "\"}")});
    messages.push_back({.role = "tool", .content = concat("probe_result", number), .callId = id});
  }
  return messages;
}

/// Each probe renders with the conventions that the earlier ones have found.
class Prober {
public:
  Prober(const ChatTemplate &chatTemplate, const Tokenizer &tokenizer, jinja::Variables variables)
      : chatTemplate(chatTemplate), tokenizer(tokenizer), variables(std::move(variables)) {}

  Conventions run() && {
    tryTurns();
    tryReasoningSwitch();
    tryTools();
    tryCalls();
    found.showsResults = (found.showsCalls || found.format != nullptr) &&
                         has(textOf(exchangeOf(1)), "probe_result0");
    if (found.showsResults)
      tryAwkwardCalls();
    return found;
  }

private:
  /// Adopts a convention if a test fails without it, and passes with it.
  template <typename Test>
  void adoptIfNeeded(bool Conventions::*convention, Test passes) {
    if (found.*convention || passes())
      return;
    found.*convention = true;
    found.*convention = passes();
  }

  void adoptIfRejected(bool Conventions::*convention, const Messages &messages) {
    adoptIfNeeded(convention, [&] { return render(messages).has_value(); });
  }

  void adoptIfLost(bool Conventions::*convention, const Messages &messages) {
    adoptIfNeeded(convention, [&] { return showsAll(messages); });
  }

  void tryTurns() {
    adoptIfLost(&Conventions::needsParts, turns("u"));
    adoptIfRejected(&Conventions::rejectsSystemRole, turns("su"));
    adoptIfLost(&Conventions::takesOneSystemMessage, turns("ssu"));
    adoptIfLost(&Conventions::takesOneSystemMessage, turns("suasu"));
    // One that shows only a part of an ordinary conversation means to.
    if (!showsAll(turns("uau")))
      return;
    adoptIfLost(&Conventions::takesOneUserMessageInARow, turns("uu"));
    adoptIfLost(&Conventions::takesOneReplyInARow, turns("uaau"));
    adoptIfLost(&Conventions::needsUserFirst, turns("au"));
    adoptIfLost(&Conventions::needsUser, turns("s"));
    Messages messages = turns("uau");
    messages[1].content = "";
    adoptIfRejected(&Conventions::rejectsEmptyReply, messages);
    messages[1].content = "<|channel|>final<|message|>";
    adoptIfRejected(&Conventions::rejectsChannelInReply, messages);
  }

  void tryReasoningSwitch() {
    const auto switches = [&](const char *name) {
      return render(turns("u"), {{name, true}}) != render(turns("u"), {{name, false}});
    };
    found.switchesByThinking = !switches("enable_thinking") && switches("thinking");
  }

  void tryTools() {
    for (const bool inMessage : {false, true}) {
      found.hasToolsInSystemMessage = inMessage;
      tools = parseTools(BareTool);
      const bool showsBareTool = has(textOf(turns("u")), "probe_tool");
      tools = parseTools(WholeTool);
      if (has(textOf(turns("u")), "probe_tool")) {
        found.showsTools = true;
        found.needsCompletedTools = !showsBareTool;
        return;
      }
    }
    found.hasToolsInSystemMessage = false;
    tools.clear();
  }

  void tryCalls() {
    const Conventions before = found;
    for (int variant = 0; variant < 8; ++variant) {
      found.takesArgumentsAsText = (variant & 1) != 0;
      found.needsNullContent = (variant & 2) != 0;
      found.needsShortIds = (variant & 4) != 0;
      const std::string text = textOf(exchangeOf(1));
      if (has(text, "probe_value0") && !has(text, "\\\"probe_value0") &&
          !has(text, "'probe_value0'}")) {
        found.format = formatShownIn(render(exchangeOf(1)).value_or(""));
        found.takesOneCall = !has(textOf(exchangeOf(2)), "probe_value1");
        return;
      }
    }
    found = before;
    found.showsCalls = false;
    // One that reads calls and still shows none has a format that we have not got it to show.
    found.format = chatTemplate.mentions("tool_calls") ? nullptr : namedFormat();
  }

  /// What a model may write, and a client then hands back.
  void tryAwkwardCalls() {
    Messages cutOff = exchangeOf(1);
    cutOff[1].calls[0].arguments = R"({"probe_key": "probe_value)";
    // Among arguments in another notation, JSON would be a bad example to the model.
    found.needsObjectArguments = !has(textOf(exchangeOf(1)), R"("probe_key":)");
    adoptIfNeeded(&Conventions::needsObjectArguments,
                  [&] { return has(textOf(cutOff), "probe_value"); });

    Messages interrupted = exchangeOf(1);
    interrupted.push_back(turns("u")[0]);
    adoptIfRejected(&Conventions::needsAnswerAfterCalls, interrupted);

    Messages announced = exchangeOf(2);
    announced[1].content = "probe_remark";
    if (found.format != nullptr && has(textOf(announced), "probe_remark"))
      adoptIfNeeded(&Conventions::showsTextAfterResults, [&] {
        const std::string text = textOf(announced);
        return text.find("probe_remark") < text.find("probe_result0");
      });
  }

  /// Nothing if the template rejects the conversation.
  std::optional<std::string> render(const Messages &messages, jinja::Variables more = {}) const {
    more.insert(variables.begin(), variables.end());
    try {
      return std::string(
          renderPrompt(chatTemplate, found, messages, tools, std::move(more)).view());
    } catch (const Error &) {
      return std::nullopt;
    }
  }

  /// Without white space. Empty if the template rejects the conversation.
  std::string textOf(const Messages &messages) const {
    std::string text = render(messages).value_or("");
    std::erase_if(text, [](char character) { return character == ' ' || character == '\n'; });
    return text;
  }

  bool showsAll(const Messages &messages) const {
    const std::string text = textOf(messages);
    return std::ranges::all_of(messages,
                               [&](const Message &each) { return has(text, each.content.text()); });
  }

  /// For a template that shows no calls.
  const CallFormat *namedFormat() const {
    const std::string text = textOf(turns("u"));
    if (const CallFormat *format = formatNamedIn(text))
      return format;
    // Hermes's format is ChatML's own, unless the prompt or the vocabulary speaks of another.
    const auto hasMarker = [](std::string_view part) {
      return has(part, "<|tool") || has(part, "<｜tool");
    };
    if (!has(text, "<|im_start|>") || has(lowerCase(text), "call") || hasMarker(text))
      return nullptr;
    for (int32_t id = 0; id < tokenizer.vocabSize(); ++id)
      if (hasMarker(tokenizer.piece(id)))
        return nullptr;
    return findCallFormat("hermes");
  }

  const ChatTemplate &chatTemplate;
  const Tokenizer &tokenizer;
  const jinja::Variables variables;
  std::vector<Tool> tools;
  Conventions found;
};

} // namespace

Conventions findConventions(const ChatTemplate &chatTemplate, const Tokenizer &tokenizer,
                            const jinja::Variables &variables) {
  return Prober(chatTemplate, tokenizer, variables).run();
}

} // namespace ingot::reply
