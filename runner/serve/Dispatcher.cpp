#include "runner/serve/Dispatcher.h"

#include "runner/serve/Refusal.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ingot::serve {
namespace {

using namespace runner;

/// By the model's own distribution, before the temperature and all else that sampling does to it.
ScoredToken scoreToken(std::span<const float> logits, int32_t token, size_t topCount) {
  const float top = std::ranges::max(logits);
  double mass = 0;
  for (const float logit : logits)
    mass += std::exp(logit - top);
  const auto logMass = static_cast<float>(std::log(mass));
  const auto logprobOf = [&](size_t id) { return logits[id] - top - logMass; };

  ScoredToken scored{{token, logprobOf(token)}};
  std::vector<TokenScore> &best = scored.likeliest;
  for (size_t id = 0; id < logits.size() && topCount != 0; ++id) {
    const float logprob = logprobOf(id);
    if (best.size() == topCount && logprob <= *best.back().logprob)
      continue;
    const auto isLess = [&](const TokenScore &other) { return *other.logprob < logprob; };
    best.insert(std::ranges::find_if(best, isLess), {static_cast<int32_t>(id), logprob});
    best.resize(std::min(best.size(), topCount));
  }
  return scored;
}

} // namespace

struct Dispatcher::Mailbox {
  std::shared_ptr<const Completion> completion;
  std::vector<bool> cancelled;
  std::vector<Update> updates;
  std::condition_variable hasNews;
};

Dispatcher::Job::Job(Dispatcher &dispatcher, std::shared_ptr<const Completion> completion)
    : dispatcher(dispatcher), mailbox(std::make_shared<Mailbox>()) {
  const size_t choices = completion->choices();
  const size_t limit = dispatcher.settings.maxChoices;
  if (choices > limit)
    throw Refusal(400,
                  concat("the request asks for ", choices, " choices, but the queue holds ", limit),
                  "n");
  mailbox->completion = std::move(completion);
  mailbox->cancelled.resize(choices);

  const std::scoped_lock lock(dispatcher.mutex);
  if (dispatcher.published.unfinishedChoices + choices > limit)
    throw Refusal(429, concat("the queue is full: it holds ", limit, " requests"), "",
                  "queue_full");
  for (size_t choice = 0; choice < choices; ++choice) {
    dispatcher.arrivals.push_back({mailbox, choice, mailbox->completion->scoresPrompts()});
    ++dispatcher.published.unfinishedChoices;
  }
  dispatcher.hasWork.notify_one();
}

Dispatcher::Job::~Job() {
  const std::scoped_lock lock(dispatcher.mutex);
  mailbox->cancelled.assign(mailbox->cancelled.size(), true);
}

std::vector<Update> Dispatcher::Job::await(std::chrono::milliseconds patience) {
  std::unique_lock lock(dispatcher.mutex);
  mailbox->hasNews.wait_for(lock, patience, [&] { return !mailbox->updates.empty(); });
  if (!dispatcher.brokenBy.empty())
    throw Refusal(500, dispatcher.brokenBy);
  return std::exchange(mailbox->updates, {});
}

void Dispatcher::Job::cancel(size_t choice) {
  const std::scoped_lock lock(dispatcher.mutex);
  mailbox->cancelled[choice] = true;
}

Dispatcher::Dispatcher(const IngotModel &model, const IngotEngineOptions &options,
                       Settings settings)
    : settings(std::move(settings)), vocabSize(infoOf(model).vocab_size),
      engine(create(ingot_engine_destroy, ingot_engine_create, &model, &options)),
      published{engineInfo()}, thread([this] { run(); }) {}

Dispatcher::~Dispatcher() {
  {
    const std::scoped_lock lock(mutex);
    closing = true;
  }
  hasWork.notify_one();
  thread.join();
}

Dispatcher::Statistics Dispatcher::statistics() const {
  const std::scoped_lock lock(mutex);
  return published;
}

std::string Dispatcher::failure() const {
  const std::scoped_lock lock(mutex);
  return brokenBy;
}

IngotEngineInfo Dispatcher::engineInfo() const {
  IngotEngineInfo info{.size = sizeof info};
  check(ingot_engine_info(engine.get(), &info));
  return info;
}

void Dispatcher::run() {
  try {
    while (exchangeMail()) {
      if (tasks.empty())
        continue;
      check(ingot_engine_step(engine.get()));
      ++steps;
      while (true) {
        IngotEvent event{.size = sizeof event};
        check(ingot_engine_next_event(engine.get(), &event));
        if (event.kind == INGOT_EVENT_NONE)
          break;
        handle(event);
      }
    }
  } catch (const std::exception &error) {
    const std::scoped_lock lock(mutex);
    brokenBy = error.what();
    settings.onFailure();
  }
}

/// Delivers the last step's news together with its statistics, so that a client who has an answer
/// finds its place in the queue and its blocks free. Then waits for work; false means closing.
bool Dispatcher::exchangeMail() {
  std::unique_lock lock(mutex);
  std::erase_if(tasks, [&](const auto &entry) {
    const auto &[request, task] = entry;
    if (!task.mailbox->cancelled[task.choice])
      return false;
    check(ingot_engine_cancel(engine.get(), request));
    return true;
  });
  published = {engineInfo(), tasks.size() + arrivals.size(), steps};
  for (auto &[mailbox, update] : outgoing) {
    mailbox->updates.push_back(std::move(update));
    mailbox->hasNews.notify_one();
  }
  outgoing.clear();

  hasWork.wait(lock, [&] { return closing || !tasks.empty() || !arrivals.empty(); });
  if (closing)
    return false;
  const std::vector<Task> arrived = std::exchange(arrivals, {});
  lock.unlock();
  for (const Task &task : arrived)
    start(task);
  return true;
}

void Dispatcher::start(const Task &task) {
  const Completion &completion = *task.mailbox->completion;
  const Prompt &prompt = completion.promptOf(task.choice);
  if (!task.isScoring && prompt.newTokens == 0) {
    post(task, Update::OutOfTokens);
    return;
  }
  IngotRequestOptions options = completion.sampling;
  options.flags |= settings.flags | (task.isScoring ? INGOT_REQUEST_SCORE : 0) |
                   (completion.topLogprobs ? INGOT_REQUEST_TOKEN_LOGITS : 0);
  options.seed += task.choice % completion.choicesPerPrompt;
  options.max_new_tokens = prompt.newTokens;
  options.speculate = settings.speculate;
  options.logit_biases = completion.biases.data();
  options.logit_bias_count = completion.biases.size();
  uint64_t request = 0;
  if (ingot_engine_submit(engine.get(), prompt.tokens.data(), prompt.tokens.size(), &options,
                          &request) != INGOT_OK) {
    post(task, Update::Failed, {}, 0, ingot_last_error());
    return;
  }
  tasks.emplace(request, task);
  if (task.isScoring)
    post(task, Update::PromptToken, {{prompt.tokens.front()}});
}

void Dispatcher::handle(const IngotEvent &event) {
  const Task task = tasks.at(event.request);
  const Completion &completion = *task.mailbox->completion;
  const auto scored = [&](int32_t token) {
    return event.logits ? scoreToken({event.logits, vocabSize}, token, *completion.topLogprobs)
                        : ScoredToken{{token}};
  };
  if (event.kind == INGOT_EVENT_TOKEN) {
    post(task, Update::NewToken, scored(event.token), event.reused_tokens);
  } else if (event.kind == INGOT_EVENT_LOGITS) {
    const std::vector<int32_t> &tokens = completion.promptOf(task.choice).tokens;
    if (event.position + 1 == tokens.size())
      return;
    ScoredToken next = scored(tokens[event.position + 1]);
    if (std::isfinite(*next.logprob))
      post(task, Update::PromptToken, std::move(next));
    else
      post(task, Update::Failed, {}, 0, "the model's logits are not finite");
  } else if (event.kind == INGOT_EVENT_FINISHED) {
    tasks.erase(event.request);
    if (event.finish_reason == INGOT_FINISH_ERROR)
      post(task, Update::Failed, {}, 0, event.message);
    else if (task.isScoring)
      start({task.mailbox, task.choice, false});
    else
      post(task, event.finish_reason == INGOT_FINISH_STOP ? Update::Stopped : Update::OutOfTokens,
           {}, event.reused_tokens);
  }
}

void Dispatcher::post(const Task &task, Update::Kind kind, ScoredToken scored,
                      uint32_t reusedTokens, std::string failure) {
  outgoing.emplace_back(
      task.mailbox, Update{task.choice, kind, std::move(scored), reusedTokens, std::move(failure)});
}

} // namespace ingot::serve
