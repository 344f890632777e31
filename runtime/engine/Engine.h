// The one generation loop. ingot.h describes requests and events as users see them.
#pragma once

#include "runtime/cache/PromptFile.h"
#include "runtime/engine/BatchBuilder.h"
#include "runtime/engine/ImageReader.h"
#include "runtime/engine/Scheduler.h"
#include "runtime/engine/SharedSampling.h"
#include "runtime/engine/Speculator.h"

#include <memory>

namespace ingot {

class Engine {
public:
  Engine(std::unique_ptr<Backend> backend, std::vector<int32_t> stopIds,
         const IngotEngineOptions &options, Drafters drafters = {});

  /// `grammar`, which may be null, stands for the handle in `options`.
  uint64_t submit(std::span<const int32_t> prompt, const IngotRequestOptions &options,
                  const Grammar *grammar = nullptr);
  uint64_t submit(const TextInput &input, const IngotRequestOptions &options,
                  const Grammar *grammar = nullptr);
  void cancel(uint64_t id);
  /// Running out of memory ends one request with an error, and is no failure of the step.
  void step();
  /// Of the kind INGOT_EVENT_NONE when the step has no more.
  IngotEvent nextEvent();

  IngotEngineInfo info() const;
  PromptFile promptFile(const char *path, uint64_t identity) {
    return {path, identity, *model, cache};
  }

private:
  struct QueuedEvent {
    IngotEvent event;
    /// Logits are fetched only when the event is read, since widening them takes a buffer.
    std::optional<size_t> wanted;
    bool showsHidden = false;
    std::vector<float> embedding;
    std::vector<float> scores;
  };

  Request makeRequest(const TextInput &input, const IngotRequestOptions &options) const;
  uint64_t add(Request request, uint64_t group);
  void run(std::span<Request *const> requests);
  void conclude(Request &request);
  void score(Request &request);
  void pool(Request &request);
  void generate(Request &request);
  std::optional<int32_t> choose(Request &request, size_t wanted);
  void report(const Request &request, uint32_t kind, size_t position, std::optional<size_t> wanted);
  void endForLackOfMemory(Request &request);
  void retire(Request &request);

  std::unique_ptr<Backend> model;
  ModelShape shape;
  std::vector<int32_t> stopIds;
  size_t batchRows;
  KvCache cache;
  /// It outlives the requests, which hold tracks of its drafters.
  Speculator speculator;
  Scheduler scheduler;
  ImageReader imageReader;
  Sampler sampler;
  SharedSampling sharedSampling;
  BatchBuilder batch;
  uint64_t lastId = 0;
  /// Has room for all that one step can report, so that no event is lost for lack of memory.
  std::vector<QueuedEvent> events;
  size_t eventsRead = 0;
  std::string outOfMemory;
};

} // namespace ingot
