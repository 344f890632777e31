#include "runner/models/Dispatcher.h"

#include "runner/models/Scoring.h"
#include "runner/request/Refusal.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ingot::serve {

using namespace runner;

struct Dispatcher::Mailbox {
  std::shared_ptr<Account> account;
  std::shared_ptr<const Completion> completion;
  /// The engine shares each step evenly between groups.
  uint64_t group = 0;
  std::vector<bool> cancelled;
  /// The engine's thread collects a step's news here, without the lock.
  std::list<Update> undelivered;
  std::list<Update> updates;
  /// Each is written before the news that its choice has ended.
  std::vector<std::vector<float>> pooled;
  std::exception_ptr failure;
  std::condition_variable hasNews;
  size_t countedChoices = 0;
};

Dispatcher::Job::Job(Dispatcher &dispatcher, std::shared_ptr<const Completion> completion,
                     std::shared_ptr<Account> account)
    : dispatcher(dispatcher), mailbox(std::make_shared<Mailbox>()) {
  const size_t choices = completion->choices();
  const size_t limit = dispatcher.settings.places;
  if (choices > limit)
    throw Refusal(400,
                  concat("the request asks for ", choices, " choices, but the queue holds ", limit),
                  "n");
  std::list<Task> tasks;
  for (size_t choice = 0; choice < choices; ++choice)
    tasks.push_back({mailbox, choice, completion->scoresPrompts()});
  for (const Prompt &prompt : completion->prompts)
    counted.promptTokens += prompt.tokens.size();
  // The engine copies these for each choice, and no meter is on its memory.
  engineBytes = counted.promptTokens * completion->choicesPerPrompt * sizeof(int32_t) +
                choices * completion->biases.size() * sizeof(IngotLogitBias);
  account->take(engineBytes);
  account->check();
  if (completion->prompts.front().input && !completion->isChat)
    mailbox->pooled.resize(choices);
  mailbox->account = std::move(account);
  mailbox->completion = std::move(completion);
  mailbox->cancelled.resize(choices);

  const size_t places = std::min(choices, limits::MaxPlacesPerRequest);
  const std::scoped_lock lock(dispatcher.mutex);
  if (dispatcher.takenPlaces + places > limit)
    throw Refusal(429, concat("the queue is full: it holds ", limit, " requests"), "",
                  "queue_full");
  mailbox->group = ++dispatcher.jobs;
  dispatcher.takenPlaces += places;
  dispatcher.published.unfinishedChoices += choices;
  dispatcher.arrivals.splice(dispatcher.arrivals.end(), tasks);
  dispatcher.hasWork.notify_one();
}

Dispatcher::Job::~Job() {
  mailbox->account->give(engineBytes);
  const std::scoped_lock lock(dispatcher.mutex);
  mailbox->cancelled.assign(mailbox->cancelled.size(), true);
}

std::list<Update> Dispatcher::Job::await(std::chrono::milliseconds patience) {
  mailbox->account->check();
  std::unique_lock lock(dispatcher.mutex);
  mailbox->hasNews.wait_for(lock, patience,
                            [&] { return !mailbox->updates.empty() || mailbox->failure; });
  try {
    if (dispatcher.brokenBy)
      std::rethrow_exception(dispatcher.brokenBy);
  } catch (const std::exception &error) {
    throw Refusal(500, error.what());
  }
  if (mailbox->failure)
    std::rethrow_exception(mailbox->failure);
  for (const Update &update : mailbox->updates) {
    counted.newTokens += update.kind == Update::NewToken ? 1 : 0;
    if (update.kind >= Update::Stopped &&
        update.choice % mailbox->completion->choicesPerPrompt == 0)
      counted.reusedTokens += update.reusedTokens;
  }
  return std::exchange(mailbox->updates, {});
}

std::vector<std::vector<float>> Dispatcher::Job::takePooled() { return std::move(mailbox->pooled); }

void Dispatcher::Job::cancel(size_t choice) {
  const std::scoped_lock lock(dispatcher.mutex);
  mailbox->cancelled[choice] = true;
}

Dispatcher::Dispatcher(const IngotModel &model, const IngotEngineOptions &options,
                       Settings settings)
    : settings(std::move(settings)), modelInfo(infoOf(model)),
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

void Dispatcher::checkEngine() const {
  const std::scoped_lock lock(mutex);
  if (brokenBy)
    std::rethrow_exception(brokenBy);
}

bool Dispatcher::isBroken() const {
  const std::scoped_lock lock(mutex);
  return brokenBy != nullptr;
}

IngotEngineInfo Dispatcher::engineInfo() const {
  IngotEngineInfo info{.size = sizeof info};
  check(ingot_engine_info(engine.get(), &info));
  return info;
}

template <typename Work>
void Dispatcher::onBehalfOf(const Task &task, Work work) {
  try {
    work();
  } catch (const std::exception &) {
    const std::scoped_lock lock(mutex);
    Mailbox &mailbox = *task.mailbox;
    if (!mailbox.failure)
      mailbox.failure = std::current_exception();
    mailbox.cancelled.assign(mailbox.cancelled.size(), true);
    mailbox.hasNews.notify_one();
  }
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
        const Task task = tasks.at(event.request);
        onBehalfOf(task, [&] { handle(task, event); });
      }
    }
  } catch (const std::exception &) {
    const std::scoped_lock lock(mutex);
    brokenBy = std::current_exception();
    if (settings.onFailure)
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
  countPlaces();
  for (const std::shared_ptr<Mailbox> &mailbox : outgoing) {
    mailbox->updates.splice(mailbox->updates.end(), mailbox->undelivered);
    mailbox->hasNews.notify_one();
  }
  outgoing.clear();

  hasWork.wait(lock, [&] { return closing || !tasks.empty() || !arrivals.empty(); });
  if (closing)
    return false;
  const std::list<Task> arrived = std::exchange(arrivals, {});
  lock.unlock();
  for (const Task &task : arrived)
    onBehalfOf(task, [&] { start(task); });
  return true;
}

void Dispatcher::countPlaces() {
  const auto forEachChoice = [&](auto visit) {
    for (const auto &[request, task] : tasks)
      visit(task.mailbox->countedChoices);
    for (const Task &task : arrivals)
      visit(task.mailbox->countedChoices);
  };
  takenPlaces = 0;
  forEachChoice([](size_t &ofJob) { ofJob = 0; });
  forEachChoice(
      [&](size_t &ofJob) { takenPlaces += ++ofJob <= limits::MaxPlacesPerRequest ? 1 : 0; });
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
  options.group = task.mailbox->group;
  uint64_t request = 0;
  const IngotStatus status =
      prompt.input ? ingot_engine_submit_input(engine.get(), prompt.input.get(), &options, &request)
                   : ingot_engine_submit(engine.get(), prompt.tokens.data(), prompt.tokens.size(),
                                         &options, &request);
  if (status == INGOT_UNSUPPORTED)
    throw Refusal(400, ingot_last_error());
  check(status);
  try {
    tasks.emplace(request, task);
  } catch (const std::bad_alloc &) {
    ingot_engine_cancel(engine.get(), request);
    throw;
  }
  if (task.isScoring)
    post(task, Update::PromptToken, {{prompt.tokens.front()}});
}

void Dispatcher::handle(const Task &task, const IngotEvent &event) {
  const Completion &completion = *task.mailbox->completion;
  const auto scored = [&](int32_t token) {
    const Meter meter(task.mailbox->account.get());
    return event.logits
               ? scoreToken({event.logits, modelInfo.vocab_size}, token, *completion.topLogprobs)
               : ScoredToken{{token}};
  };
  if (event.kind == INGOT_EVENT_TOKEN) {
    post(task, Update::NewToken, scored(event.token), event.reused_tokens);
  } else if (event.kind == INGOT_EVENT_LOGITS) {
    const std::vector<int32_t> &tokens = completion.promptOf(task.choice).tokens;
    if (event.position + 1 == tokens.size())
      return;
    ScoredToken next = scored(tokens[event.position + 1]);
    if (!std::isfinite(*next.logprob))
      fail("the model's logits are not finite");
    post(task, Update::PromptToken, std::move(next));
  } else if (event.kind == INGOT_EVENT_FINISHED) {
    tasks.erase(event.request);
    if (event.finish_reason == INGOT_FINISH_ERROR)
      fail(event.message);
    if (event.hidden || event.scores) {
      const Meter meter(task.mailbox->account.get());
      const float *row = event.scores ? event.scores : event.hidden;
      task.mailbox->pooled[task.choice].assign(
          row, row + (event.scores ? modelInfo.label_count : modelInfo.hidden_size));
    }
    if (task.isScoring)
      start({task.mailbox, task.choice, false});
    else if (event.finish_reason == INGOT_FINISH_STOP)
      post(task, Update::Stopped, scored(event.token), event.reused_tokens);
    else
      post(task, Update::OutOfTokens, {}, event.reused_tokens);
  }
}

void Dispatcher::post(const Task &task, Update::Kind kind, ScoredToken scored,
                      uint32_t reusedTokens) {
  Mailbox &mailbox = *task.mailbox;
  if (mailbox.undelivered.empty())
    outgoing.push_back(task.mailbox);
  const Meter meter(mailbox.account.get());
  mailbox.undelivered.push_back({task.choice, kind, std::move(scored), reusedTokens});
}

} // namespace ingot::serve
