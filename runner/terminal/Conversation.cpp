#include "runner/terminal/Conversation.h"

#include "runner/terminal/InterruptTrap.h"
#include "runner/terminal/Reply.h"

#include <algorithm>

namespace ingot::runner {
namespace {

std::vector<int32_t> render(const IngotChat &chat) {
  return idsOf(create(ingot_tokens_destroy, ingot_chat_render, &chat));
}

} // namespace

Conversation::Conversation(const IngotModel &model, const FrontendOptions &options)
    : model(model), options(options), tools(readJson(options.toolsPath)),
      schema(readJson(options.schemaPath)), session(model, options),
      sampling(samplingOf(model, options)), steps(stepLimit(options, session)),
      window(steps != 0 ? steps : session.info().max_positions),
      history(model, options.systemPrompt.value_or("")) {
  // Options that make no sense are refused before the first turn.
  shown(0, 0);
  if (const char *format = infoOf(model).assumed_chat_format)
    note("note: the model has no chat template; assuming the ", format,
         " format (--chat-template selects another)");
  announceSampling(options, sampling);
  session.loadPromptCache();
}

Transcript Conversation::shown(size_t begin, size_t end) const {
  Transcript excerpt = history.excerpt(begin, end);
  const IngotChatOptions given{.size = sizeof given,
                               .tools = orNull(tools),
                               .json_schema = orNull(schema),
                               .template_variables = orNull(options.templateVariables)};
  check(ingot_chat_configure(&excerpt.chat(), &given));
  return excerpt;
}

void Conversation::replace(Transcript other) {
  history = std::move(other);
  firstShown = 0;
}

void Conversation::resample() {
  const uint64_t seed = options.seed.value_or(sampling.seed);
  sampling = samplingOf(model, options);
  sampling.seed = seed;
}

size_t Conversation::latestTurn() const {
  for (size_t index = history.size(); index-- != 0;)
    if (history.isUser(index))
      return index;
  fail("there is no turn to answer again");
}

void Conversation::addTurn(const std::string &text) {
  const IngotMessage turn{.role = "user", .content = text.data(), .content_size = text.size()};
  Transcript trial = shown(0, 0);
  trial.add(turn);
  if (const size_t alone = render(trial.chat()).size(); alone > window)
    fail("this turn needs ", alone, " tokens, but ",
         steps != 0 ? "-n allows " : "the context holds ", window);
  history.add(turn);
}

void Conversation::addResult(const Call &call, const std::string &result) {
  history.add({.role = "tool",
               .content = result.data(),
               .content_size = result.size(),
               .call_id = call.id.c_str()});
}

void Conversation::addReply(const ReplyPrinter &printer) {
  history.add({.role = "assistant",
               .content = printer.text.data(),
               .content_size = printer.text.size(),
               .reasoning = printer.reasoning.data(),
               .reasoning_size = printer.reasoning.size()});
  for (const auto &[id, name, arguments] : printer.calls)
    check(ingot_chat_add_call(&history.chat(), id.c_str(), name.c_str(), arguments.data(),
                              arguments.size()));
}

void Conversation::takeBackReply() {
  history = history.excerpt(0, latestTurn() + 1);
  ++sampling.seed;
}

std::vector<int32_t> Conversation::fittingPrompt(IngotChat &chat) {
  std::vector<int32_t> prompt = render(chat);
  const size_t most = window - std::min(replyLimit(options), window / 4);
  if (prompt.size() <= most)
    return prompt;
  const size_t latest = latestTurn();
  const size_t alone = render(shown(latest, latest + 1).chat()).size();
  // The turns that stay are computed again. Keeping half of what would fit leaves room for as many
  // new tokens, so over time each token is computed twice at most.
  size_t dropped = 0;
  check(ingot_chat_trim(&chat, (std::min(alone, most) + most) / 2, &dropped));
  if (dropped == 0)
    return prompt;
  note("[the context is full: dropped the oldest ",
       dropped == 1 ? "turn" : concat(dropped, " turns"), "]");
  for (; dropped != 0 || !history.isUser(firstShown); ++firstShown)
    dropped -= history.isUser(firstShown) ? 1 : 0;
  return render(chat);
}

std::vector<Call> Conversation::reply(std::string_view label, bool canBeStopped) {
  Transcript recent = shown(firstShown, history.size());
  const std::vector<int32_t> prompt = fittingPrompt(recent.chat());
  const auto grammar = create(ingot_grammar_destroy, ingot_grammar_from_chat, &recent.chat());
  sampling.grammar = grammar.get();
  sampling.max_new_tokens = std::min(replyLimit(options), newTokensWithin(steps, prompt.size()));
  std::optional<InterruptTrap> trap;
  if (canBeStopped)
    trap.emplace();
  session.submit(prompt, sampling);
  ReplyPrinter printer(model, options, &recent.chat(), prompt);
  // A line break would spoil a string of JSON.
  if (schema.empty())
    printer.startProse(label);
  else
    print(label);
  const IngotEvent ending =
      session.finish([&](const IngotEvent &event) { printer.push(event); },
                     [&] { return (trap && trap->hasSprung()) || printer.hasStopped(); });
  printer.finish();
  if (!printer.hasStopped())
    explain(ending);
  session.savePromptCache(prompt);
  addReply(printer);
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
