#include "runner/terminal/Conversation.h"

#include "runner/terminal/InterruptTrap.h"
#include "runner/terminal/Reply.h"
#include "runtime/support/MappedFile.h"

#include <algorithm>
#include <utility>

namespace ingot::runner {
namespace {

Handle<IngotTokens> render(const IngotChat &chat) {
  return create(ingot_tokens_destroy, ingot_chat_render, &chat);
}

size_t lengthOf(const Handle<IngotTokens> &tokens) { return ingot_tokens_count(tokens.get()); }

} // namespace

Conversation::Conversation(const IngotModel &model, const FrontendOptions &options)
    : model(model), options(options), tools(readJson(options.toolsPath)),
      schema(readJson(options.schemaPath)), session(model, options),
      sampling(samplingOf(model, options)), steps(stepLimit(options, session)),
      window(steps != 0 ? steps : session.info().max_positions),
      history(model, options.systemPrompt.value_or("")), waitingImages(model, "") {
  // Options that make no sense are refused before the first turn.
  shown(0, 0);
  for (const std::string &path : options.imagePaths)
    showImage(path);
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

void Conversation::showImage(const std::string &path) {
  const std::string file = readImageFile(path);
  const IngotString image{file.data(), file.size()};
  try {
    waitingImages.add({.role = "user", .images = &image, .image_count = 1});
  } catch (const Error &error) {
    fail(path, ": ", error.what());
  }
}

void Conversation::addTurn(const std::string &text) {
  const Transcript shownNow = std::exchange(waitingImages, {model, ""});
  const std::vector<IngotString> images = shownNow.images();
  Transcript trial = shown(0, 0);
  trial.add({.role = "user",
             .content = text.data(),
             .content_size = text.size(),
             .images = images.data(),
             .image_count = images.size()});
  if (const size_t alone = lengthOf(render(trial.chat())); alone > window)
    fail("this turn needs ", alone, " tokens, but ",
         steps != 0 ? "-n allows " : "the context holds ", window);
  history.addFrom(trial, 0, 1);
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

Handle<IngotTokens> Conversation::fittingPrompt(IngotChat &chat) {
  Handle<IngotTokens> prompt = render(chat);
  const size_t most = window - std::min(replyLimit(options), window / 4);
  if (lengthOf(prompt) <= most)
    return prompt;
  const size_t latest = latestTurn();
  const size_t alone = lengthOf(render(shown(latest, latest + 1).chat()));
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
  const Handle<IngotTokens> tokens = fittingPrompt(recent.chat());
  const std::vector<int32_t> prompt = idsOf(tokens);
  const auto grammar = create(ingot_grammar_destroy, ingot_grammar_from_chat, &recent.chat());
  sampling.grammar = grammar.get();
  sampling.max_new_tokens = std::min(replyLimit(options), newTokensWithin(steps, prompt.size()));
  std::optional<InterruptTrap> trap;
  if (canBeStopped)
    trap.emplace();
  session.submit(*tokens, sampling);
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
