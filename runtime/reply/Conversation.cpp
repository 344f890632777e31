#include "runtime/reply/Conversation.h"

#include "runtime/reply/Conventions.h"
#include "runtime/support/Text.h"

namespace ingot::reply {
namespace {

bool isUser(const Message &message) { return message.role == "user"; }

std::vector<Message> withoutOldestTurns(const std::vector<Message> &messages, size_t count) {
  std::vector<Message> kept;
  size_t turn = 0;
  for (const Message &message : messages) {
    turn += static_cast<size_t>(isUser(message));
    if (turn == 0 || turn > count)
      kept.push_back(message);
  }
  return kept;
}

} // namespace

Conversation::Conversation(std::string_view templateSource, Tokenizer tokenizer)
    : tokenizer(std::move(tokenizer)), chatTemplate(templateSource, this->tokenizer) {}

void Conversation::configure(ChatSettings given) {
  for (const char *ours : {"messages", "tools", "add_generation_prompt", "bos_token", "eos_token"})
    if (given.variables.contains(ours))
      fail("the template's variable '", ours, "' cannot be set");
  if (!given.requiredTool.empty()) {
    if (findTool(given.tools, given.requiredTool) == nullptr)
      fail("the tool ", quote(given.requiredTool), " is required, but is not among the tools");
    if (given.choice == ToolChoice::None)
      fail("a tool is required, but calls are forbidden");
    given.choice = ToolChoice::Required;
    given.allowsOneCall = true;
  }
  if (given.choice == ToolChoice::Required && given.tools.empty())
    fail("a call is required, but there are no tools");
  chosen = std::move(given);
  knownSyntax.reset();
}

void Conversation::add(Message message) {
  const std::string &role = message.role;
  if (role != "system" && role != "user" && role != "assistant" && role != "tool")
    fail("a message's role must be system, user, assistant or tool, not '", role, "'");
  if (role != "assistant" && !message.reasoning.empty())
    fail("only the assistant's messages have reasoning");
  if (role != "tool" && !message.callId.empty())
    fail("only a tool's messages have the id of a call");
  messages.push_back(std::move(message));
  knownSyntax.reset();
}

void Conversation::addCall(Call call) {
  if (messages.empty() || messages.back().role != "assistant")
    fail("a call must follow a message of the assistant's");
  messages.back().calls.push_back(std::move(call));
  knownSyntax.reset();
}

Conversation::Rendering Conversation::render(std::vector<Message> shown) const {
  // A model that may call no tool is told of none.
  const std::vector<Tool> tools =
      chosen.choice == ToolChoice::None ? std::vector<Tool>() : chosen.tools;
  const Conventions conventions =
      findConventions(chatTemplate, chosen.variables, shown, !tools.empty());
  MarkedText prompt =
      chatTemplate.render(withConversation(chosen.variables, std::move(shown), tools, conventions));

  Syntax syntax = findSyntax(chatTemplate, tokenizer, prompt);
  if (const auto given = chosen.variables.find("enable_thinking"); given != chosen.variables.end())
    syntax.skipsReasoning = syntax.skipsReasoning || !given->second.truthy();
  if (!tools.empty())
    allowCalls(syntax, tokenizer, *conventions.format, tools);
  syntax.allowsOneCall = chosen.allowsOneCall;
  return {std::move(prompt), std::make_shared<Syntax>(std::move(syntax))};
}

std::vector<int32_t> Conversation::encode() const {
  const Rendering rendering = render(messages);
  knownSyntax = rendering.syntax;
  return tokenizer.encode(rendering.prompt);
}

std::shared_ptr<const Syntax> Conversation::syntax() const {
  if (!knownSyntax)
    knownSyntax = render(messages).syntax;
  return knownSyntax;
}

size_t Conversation::trim(size_t maxTokens) {
  const size_t turns = std::ranges::count_if(messages, isUser);
  const auto isTooLong = [&](size_t dropped) {
    return tokenizer.encode(render(withoutOldestTurns(messages, dropped)).prompt).size() >
           maxTokens;
  };
  // Each try renders the whole conversation, so the count is found by halving.
  size_t least = 0;
  for (size_t most = turns > 1 && isTooLong(0) ? turns - 1 : 0; least < most;) {
    const size_t middle = (least + most) / 2;
    if (isTooLong(middle))
      least = middle + 1;
    else
      most = middle;
  }
  messages = withoutOldestTurns(messages, least);
  knownSyntax.reset();
  return least;
}

} // namespace ingot::reply
