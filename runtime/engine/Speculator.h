// Decides which drafter guesses for a request, and how far. docs/speculation.md has the reasoning.
#pragma once

#include "runtime/cache/KvCache.h"
#include "runtime/engine/Request.h"

namespace ingot {

class Speculator {
public:
  explicit Speculator(Drafters drafters) : drafters(std::move(drafters)) {}

  /// Fails unless a request may ask for this kind of speculation.
  void verify(uint32_t kind) const;
  /// Gives drafts to the requests of a step, which have their own rows. Drafts get only the rows
  /// and pages that nothing else wants.
  void addDrafts(std::span<Request *const> requests, size_t batchRows, KvCache &cache);
  /// Comes after a step, for a request that goes on.
  void show(Request &request, const StepRows &rows);
  /// Of a step in which every row wants logits.
  void recordStep(size_t rows, double seconds) { stepTimes.record(rows, seconds); }

private:
  class Prices;

  /// One request's draft in the making.
  struct Job {
    Request *request;
    size_t limit;
    /// The one that it has chosen, or none once its draft is complete.
    const Drafter *drafter = nullptr;
    Track *track = nullptr;
    /// The chance that all of the draft so far is right.
    double survival = 1;
    double tokens = 1;
    double cost = 1;
  };

  /// Null if the request does not use this drafter.
  Track *trackOf(Request &request, size_t drafter);
  void chooseDrafter(Job &job);
  void runDrafter(Drafter &drafter);
  bool takeGuess(Job &job);
  Prices pricesFor(const Job &job, const Drafter &drafter) const;

  Drafters drafters;
  StepTimes stepTimes;

  // Of the current step.
  std::vector<Job> jobs;
  std::vector<Track *> guessing;
  size_t ownRows = 0;
  size_t draftRows = 0;
  size_t spareRows = 0;
};

} // namespace ingot
