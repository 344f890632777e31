// The thread that owns the engine, and the way that connections' threads talk to it.
#pragma once

#include "runner/Api.h"
#include "runner/serve/Completion.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

namespace ingot::serve {

class Dispatcher {
  struct Mailbox;

public:
  struct Settings {
    /// Choices that may be unfinished at once.
    size_t maxChoices;
    /// For every request.
    uint32_t flags;
    uint32_t speculate;
    /// Called on the engine's thread, if the engine breaks.
    std::function<void()> onFailure;
  };

  /// A completion in progress. What is unfinished when it is destroyed is cancelled.
  class Job {
  public:
    /// Throws Refusal if there is no room in the queue.
    Job(Dispatcher &dispatcher, std::shared_ptr<const Completion> completion);
    Job(const Job &) = delete;
    Job &operator=(const Job &) = delete;
    ~Job();

    /// The news since the last call, or none if there is none within `patience`.
    std::vector<Update> await(std::chrono::milliseconds patience);
    void cancel(size_t choice);

  private:
    Dispatcher &dispatcher;
    std::shared_ptr<Mailbox> mailbox;
  };

  struct Statistics {
    IngotEngineInfo engine;
    /// Waiting or running, whether or not the engine has them yet.
    size_t unfinishedChoices = 0;
    uint64_t steps = 0;
  };

  Dispatcher(const IngotModel &model, const IngotEngineOptions &options, Settings settings);
  ~Dispatcher();

  Statistics statistics() const;
  /// Why the engine broke; empty if it has not.
  std::string failure() const;

private:
  /// A choice, as one request of the engine.
  struct Task {
    std::shared_ptr<Mailbox> mailbox;
    size_t choice;
    /// It first scores its prompt, and a second request then continues that.
    bool isScoring;
  };

  void run();
  bool exchangeMail();
  void start(const Task &task);
  void handle(const IngotEvent &event);
  void post(const Task &task, Update::Kind kind, ScoredToken scored = {}, uint32_t reusedTokens = 0,
            std::string failure = "");
  IngotEngineInfo engineInfo() const;

  const Settings settings;
  const uint32_t vocabSize;

  // Only the engine's thread uses these.
  runner::Handle<IngotEngine> engine;
  std::map<uint64_t, Task> tasks;
  std::vector<std::pair<std::shared_ptr<Mailbox>, Update>> outgoing;
  uint64_t steps = 0;

  /// Guards what follows, and the mailboxes.
  mutable std::mutex mutex;
  std::condition_variable hasWork;
  std::vector<Task> arrivals;
  Statistics published;
  std::string brokenBy;
  bool closing = false;

  std::thread thread;
};

} // namespace ingot::serve
