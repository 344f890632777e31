// What speculation asks of a source of guesses. The Speculator decides how many are worth making.
#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/cache/Sequence.h"
#include "runtime/engine/Sampler.h"
#include "runtime/engine/StepTimes.h"

#include <memory>

namespace ingot {

/// What a drafter knows of one running request. It must not outlive the drafter.
class Track {
public:
  virtual ~Track() = default;

  /// Takes in the text, which has only grown, learns from it how good `guesses` were, and clears
  /// them.
  virtual void update(std::span<const int32_t> text) = 0;
  /// The chance that the guess with this number, from 0, would be right if all before it are. It is
  /// 0 if there can be none.
  virtual float prospect(size_t number) const = 0;
  /// The rows that the drafter must read to make its next guess.
  virtual size_t backlog() const { return 1; }

  /// The tokens that may follow the text, and the chance of each if all before it are right.
  std::vector<int32_t> guesses;
  std::vector<float> chances;
};

/// Those of a request's rows in the model's latest step that have become part of its text.
struct StepRows {
  Backend &model;
  size_t first;
  size_t count;
  /// Of the first.
  size_t position;
  /// The index of the last among the wanted rows, if it is one.
  std::optional<size_t> lastWanted;
};

class Drafter {
public:
  virtual ~Drafter() = default;

  /// The value of IngotRequestOptions.speculate that asks for this drafter alone.
  virtual uint32_t kind() const = 0;
  /// `sampling` must outlive the track.
  virtual std::unique_ptr<Track> follow(const Sequence &text, const SamplingOptions &sampling) = 0;
  /// A drafter that needs more of the model than its tokens is shown every step of its tracks, with
  /// the text as that has left it.
  virtual bool readsSteps() const { return false; }
  virtual void read(Track & /*track*/, const Sequence & /*text*/, const StepRows & /*rows*/) {}
  /// Adds a guess to each of its own tracks that can have one. For a long backlog, one call may
  /// only shorten that.
  virtual void guess(std::span<Track *const> tracks) = 0;
  /// Of `guess`, by the rows that it reads; null if it takes next to no time.
  virtual const StepTimes *times() const { return nullptr; }
};

using Drafters = std::vector<std::unique_ptr<Drafter>>;

/// A request's part in speculation. It is dropped when the request gives up its pages.
struct Speculation {
  /// One for each drafter; null for those that the request does not use.
  std::vector<std::unique_ptr<Track>> tracks;
  /// Seconds that may be spent on a backlog, or on trying a drafter that has not paid so far.
  double savings = 0;
  /// Running means for a step: the tokens to expect, and its cost in steps without a draft.
  double meanTokens = 1;
  double meanCost = 1;
};

} // namespace ingot
