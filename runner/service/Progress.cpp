#include "runner/service/Progress.h"

#include <algorithm>
#include <utility>

namespace ingot::serve {
namespace {

/// How often a request that has no news looks whether its client is still there.
constexpr std::chrono::milliseconds Patience(100);

double secondsSince(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The least that the log-probabilities of a whole answer will take.
size_t certainBytes(const Completion &completion) {
  if (completion.stream || !completion.topLogprobs)
    return 0;
  const bool runsToItsEnd =
      (completion.sampling.flags & INGOT_REQUEST_IGNORE_STOP) != 0 && completion.stops.empty();
  size_t tokens = 0;
  for (const Prompt &prompt : completion.prompts)
    tokens += (completion.echo ? prompt.tokens.size() : 0) + (runsToItsEnd ? prompt.newTokens : 0);
  return tokens * completion.choicesPerPrompt *
         (sizeof(ScoredToken) + *completion.topLogprobs * sizeof(TokenScore));
}

} // namespace

Progress::Progress(const Completion &completion, const ServedModel &served, const Account &account,
                   Metrics &metrics, Output &output)
    : completion(completion), metrics(metrics),
      response(completion.respond(completion, served, output)) {
  account.expect(certainBytes(completion));
  choices.reserve(completion.choices());
  for (size_t choice = 0; choice < completion.choices(); ++choice)
    choices.emplace_back(served.model, completion, choice);
}

void Progress::begin() {
  if (completion.stream)
    response->firstEvents();
}

bool Progress::isFinished() const {
  return response->hasEnded() || std::ranges::all_of(choices, &ChoiceText::isFinished);
}

void Progress::advance(Dispatcher::Job &job) {
  for (Update &update : job.await(Patience)) {
    const size_t index = update.choice;
    if (choices[index].isFinished() || response->hasEnded())
      continue;
    apply(std::move(update));
    if (choices[index].isFinished())
      job.cancel(index);
  }
}

void Progress::apply(Update update) {
  if (update.kind == Update::NewToken) {
    metrics.countNewToken();
    if (!std::exchange(hasToken, true))
      metrics.countFirstToken(secondsSince(start));
  }
  const size_t index = update.choice;
  ChoiceText &choice = choices[index];
  choice.apply(std::move(update));
  if (const Delta delta = completion.stream || response->watchesText() ? choice.take() : Delta();
      !delta.isEmpty())
    response->deltaEvent(index, delta);
}

void Progress::finish() {
  Usage usage;
  std::vector<Delta> deltas;
  for (ChoiceText &choice : choices) {
    if (deltas.size() % completion.choicesPerPrompt == 0) {
      usage.promptTokens += completion.promptOf(deltas.size()).tokens.size();
      usage.reusedTokens += choice.reusedTokens();
    }
    usage.newTokens += choice.newTokens();
    usage.reasoningTokens += choice.reasoningTokens();
    deltas.push_back(choice.take());
  }
  metrics.countCompletion(usage, secondsSince(start));
  if (completion.stream)
    response->lastEvents(usage);
  else
    response->whole(deltas, usage);
}

} // namespace ingot::serve
