#include "runner/models/Dispatcher.h"

#include "runner/models/Scoring.h"
#include "runner/request/Refusal.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ingot::serve {
namespace {

using namespace runner;

/// What the engine, the queue and a decoder keep for a choice, whatever its length.
constexpr size_t ChoiceBytes = 2048;
/// The engine's list of tokens, which grows by doubling. Only running requests speculate, so the
/// KV cache bounds what that takes.
constexpr size_t EngineBytesPerToken = 8;

} // namespace

struct Dispatcher::Mailbox {
  /// One update, with its list's pointers and the heap's.
  size_t updateBytes() const { return sizeof(Update) + 32 + completion->likeliestBytes(); }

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
  for (size_t choice = 0; choice < choices; ++choice) {
    account->take(ChoiceBytes + completion->biases.size() * sizeof(IngotLogitBias) +
                  completion->promptOf(choice).tokens.size() * EngineBytesPerToken);
    tasks.push_back({mailbox, choice, completion->scoresPrompts()});
  }
  for (const Prompt &prompt : completion->prompts)
    counted.promptTokens += prompt.tokens.size();
  if (completion->prompts.front().input)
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
  const std::scoped_lock lock(dispatcher.mutex);
  mailbox->cancelled.assign(mailbox->cancelled.size(), true);
}

std::list<Update> Dispatcher::Job::await(std::chrono::milliseconds patience) {
  mailbox->account->give(std::exchange(lentBytes, 0));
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
  lentBytes = mailbox->updates.size() * mailbox->updateBytes();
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
    return event.logits
               ? scoreToken({event.logits, modelInfo.vocab_size}, token, *completion.topLogprobs)
               : ScoredToken{{token}};
  };
  if (event.kind == INGOT_EVENT_TOKEN) {
    task.mailbox->account->take(EngineBytesPerToken);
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
    if (event.hidden)
      task.mailbox->pooled[task.choice].assign(event.hidden, event.hidden + modelInfo.hidden_size);
    if (event.scores)
      task.mailbox->pooled[task.choice].assign(event.scores, event.scores + modelInfo.label_count);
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
  mailbox.account->take(mailbox.updateBytes());
  if (mailbox.undelivered.empty())
    outgoing.push_back(task.mailbox);
  mailbox.undelivered.push_back({task.choice, kind, std::move(scored), reusedTokens});
}

} // namespace ingot::serve
