// The thread that owns one model's engine, and the way that connections' threads talk to it.
#pragma once

#include "runner/Api.h"
#include "runner/request/Completion.h"
#include "runner/request/RequestMemory.h"
#include "runner/request/Response.h"

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <thread>

namespace ingot::serve {

class Dispatcher {
  struct Mailbox;

public:
  struct Settings {
    /// Places in the queue. An unfinished choice takes one, up to a limit for each request.
    size_t places;
    /// For every request.
    uint32_t flags;
    uint32_t speculate;
    /// If it is set, it is called on the engine's thread when the engine breaks.
    std::function<void()> onFailure;
  };

  /// A completion in progress. What is unfinished when it is destroyed is cancelled.
  class Job {
  public:
    /// Throws Refusal if there is no room in the queue or in the account.
    Job(Dispatcher &dispatcher, std::shared_ptr<const Completion> completion,
        std::shared_ptr<Account> account);
    Job(const Job &) = delete;
    Job &operator=(const Job &) = delete;
    ~Job();

    /// The news since the last call, or none if there is none within `patience`. Throws what
    /// made the job fail.
    std::list<Update> await(std::chrono::milliseconds patience);
    void cancel(size_t choice);

    /// Of the news so far.
    const Usage &usage() const { return counted; }
    /// One for each choice, once all have ended, if they asked for embeddings or scores.
    std::vector<std::vector<float>> takePooled();

  private:
    Dispatcher &dispatcher;
    std::shared_ptr<Mailbox> mailbox;
    size_t engineBytes = 0;
    Usage counted;
  };

  struct Statistics {
    IngotEngineInfo engine;
    /// Waiting or running, whether or not the engine has them yet.
    size_t unfinishedChoices = 0;
    uint64_t steps = 0;
  };

  Dispatcher(const IngotModel &model, const IngotEngineOptions &options, Settings settings);
  ~Dispatcher();

  size_t places() const { return settings.places; }
  Statistics statistics() const;
  /// Throws what broke the engine, if anything has.
  void checkEngine() const;
  bool isBroken() const;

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
  void countPlaces();
  /// If `work` throws, the task's job fails and the others go on.
  template <typename Work>
  void onBehalfOf(const Task &task, Work work);
  void start(const Task &task);
  void handle(const Task &task, const IngotEvent &event);
  void post(const Task &task, Update::Kind kind, ScoredToken scored = {},
            uint32_t reusedTokens = 0);
  IngotEngineInfo engineInfo() const;

  const Settings settings;
  const IngotModelInfo modelInfo;

  // Only the engine's thread uses these.
  runner::Handle<IngotEngine> engine;
  std::map<uint64_t, Task> tasks;
  /// Those with news of this step.
  std::vector<std::shared_ptr<Mailbox>> outgoing;
  uint64_t steps = 0;

  /// Guards what follows, and the mailboxes.
  mutable std::mutex mutex;
  std::condition_variable hasWork;
  std::list<Task> arrivals;
  size_t takenPlaces = 0;
  uint64_t jobs = 0;
  Statistics published;
  std::exception_ptr brokenBy;
  bool closing = false;

  std::thread thread;
};

} // namespace ingot::serve
