#include "runner/Conversation.h"

#include "runner/InterruptTrap.h"
#include "runner/Reply.h"
#include "runner/ReplyPrinter.h"

#include <algorithm>
#include <ranges>

namespace ingot::runner {
namespace {

bool isUser(const Message &message) { return message.role == "user"; }

std::vector<int32_t> render(const IngotChat &chat) {
  return idsOf(create(ingot_tokens_destroy, ingot_chat_render, &chat));
}

} // namespace

Conversation::Conversation(const IngotModel &model, const FrontendOptions &options)
    : model(model), options(options), tools(readJsonFile(options.toolsPath)),
      schema(readJsonFile(options.schemaPath)), session(model, options),
      sampling(samplingOf(model, options)), steps(stepLimit(options, session)),
      window(steps != 0 ? steps : session.info().max_positions) {
  replace({.systemPrompt = options.systemPrompt.value_or("")});
  if (const char *format = infoOf(model).assumed_chat_format)
    note("note: the model has no chat template; assuming the ", format,
         " format (--chat-template selects another)");
  announceSampling(options, sampling);
  session.loadPromptCache();
}

Handle<IngotChat> Conversation::chatOf(const std::string &system,
                                       std::span<const Message> messages) const {
  auto chat = create(ingot_chat_destroy, ingot_chat_create, &model);
  const IngotChatOptions given{.size = sizeof given,
                               .tools = orNull(tools),
                               .json_schema = orNull(schema),
                               .template_variables = orNull(options.templateVariables)};
  check(ingot_chat_configure(chat.get(), &given));
  if (!system.empty())
    Message{.role = "system", .content = system}.addTo(*chat);
  for (const Message &message : messages)
    message.addTo(*chat);
  return chat;
}

void Conversation::replace(Transcript other) {
  chatOf(other.systemPrompt, other.messages);
  history = std::move(other);
  firstShown = 0;
}

/// The length of the prompt if every earlier turn were dropped.
size_t Conversation::lengthAlone(const Message &turn) const {
  return render(*chatOf(history.systemPrompt, {&turn, 1})).size();
}

void Conversation::addTurn(const std::string &text) {
  Message turn{.role = "user", .content = text};
  if (const size_t alone = lengthAlone(turn); alone > window)
    fail("this turn needs ", alone, " tokens, but ",
         steps != 0 ? "-n allows " : "the context holds ", window);
  history.messages.push_back(std::move(turn));
}

void Conversation::addResult(const Call &call, const std::string &result) {
  history.messages.push_back({.role = "tool", .content = result, .callId = call.id});
}

void Conversation::takeBackReply() {
  std::vector<Message> &messages = history.messages;
  const auto latest = std::ranges::find_if(std::views::reverse(messages), isUser);
  if (latest == messages.rend())
    fail("there is no turn to answer again");
  messages.erase(latest.base(), messages.end());
  ++sampling.seed;
}

std::vector<int32_t> Conversation::fittingPrompt(IngotChat &chat) {
  std::vector<int32_t> prompt = render(chat);
  const size_t most = window - std::min(replyLimit(options), window / 4);
  if (prompt.size() <= most)
    return prompt;
  const std::vector<Message> &messages = history.messages;
  const size_t alone = lengthAlone(*std::ranges::find_if(std::views::reverse(messages), isUser));
  // The turns that stay are computed again. Keeping half of what would fit leaves room for as many
  // new tokens, so over time each token is computed twice at most.
  size_t dropped = 0;
  check(ingot_chat_trim(&chat, (std::min(alone, most) + most) / 2, &dropped));
  if (dropped == 0)
    return prompt;
  note("[the context is full: dropped the oldest ",
       dropped == 1 ? "turn" : concat(dropped, " turns"), "]");
  for (; dropped != 0 || !isUser(messages[firstShown]); ++firstShown)
    dropped -= isUser(messages[firstShown]) ? 1 : 0;
  return render(chat);
}

std::vector<Call> Conversation::reply(std::string_view label, bool canBeStopped) {
  const auto chat = chatOf(history.systemPrompt, std::span(history.messages).subspan(firstShown));
  const std::vector<int32_t> prompt = fittingPrompt(*chat);
  const auto grammar = create(ingot_grammar_destroy, ingot_grammar_from_chat, chat.get());
  sampling.grammar = grammar.get();
  sampling.max_new_tokens = std::min(replyLimit(options), newTokensWithin(steps, prompt.size()));
  std::optional<InterruptTrap> trap;
  if (canBeStopped)
    trap.emplace();
  session.submit(prompt, sampling);
  ReplyPrinter printer(model, options, chat.get(), prompt);
  print(label);
  const IngotEvent ending =
      session.finish([&](const IngotEvent &event) { printer.push(event); },
                     [&] { return (trap && trap->hasSprung()) || printer.hasStopped(); });
  printer.finish();
  if (!printer.hasStopped())
    explain(ending);
  session.savePromptCache(prompt);
  history.messages.push_back({.role = "assistant",
                              .content = printer.text,
                              .reasoning = printer.reasoning,
                              .calls = printer.calls});
  return printer.calls;
}

void Conversation::explain(const IngotEvent &ending) const {
  if (ending.kind == INGOT_EVENT_NONE)
    note("[interrupted]");
  else if (ending.position > window)
    note("[the reply was cut: the context is full]");
  else if (ending.finish_reason == INGOT_FINISH_LENGTH)
    note("[the reply was cut at ", sampling.max_new_tokens, " tokens; see --max-new-tokens]");
}

} // namespace ingot::runner
