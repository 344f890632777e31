#pragma once

#include "runtime/cache/Sequence.h"
#include "runtime/engine/Drafter.h"
#include "runtime/engine/ImageRows.h"
#include "runtime/engine/Pooler.h"
#include "runtime/engine/Sampler.h"
#include "runtime/grammar/Matcher.h"
#include "runtime/include/ingot.h"

namespace ingot {

/// A request, from its submission to its last event.
struct Request {
  bool has(uint32_t flag) const { return (flags & flag) != 0; }
  bool generates() const { return !has(INGOT_REQUEST_SCORE | PooledRequests); }
  bool hasEnded() const { return ending.finish_reason != 0; }
  /// The first position whose logits are still needed. The cache keeps none, so it must be fed.
  size_t firstLogits() const { return generates() ? sequence.tokens.size() - 1 : scored; }

  uint64_t id;
  uint32_t flags;
  SamplingOptions sampling;
  /// It ends when it has this many tokens, the prompt included, for this reason.
  size_t finalLength;
  uint32_t finalReason;
  /// As in IngotRequestOptions.
  uint32_t speculate = INGOT_SPECULATE_OFF;
  Speculation speculation;
  std::unique_ptr<Matcher> matcher;
  std::optional<Pooler> pooler;
  /// Of its tokens; empty if all are 0.
  std::vector<int32_t> tokenTypes;
  /// Their tokens have ids below 0.
  ImageRows images;
  /// Holds only tokens while the request waits.
  Sequence sequence;
  /// Its last event, filled in as it goes, and the wanted row whose logits go with that.
  IngotEvent ending;
  std::optional<size_t> endingLogits;
  /// What the pooler has made: an embedding, or scores.
  std::vector<float> pooled;
  bool wasPreempted = false;
  /// Counts the requests that started before it.
  uint64_t startNumber = 0;
  /// The positions that it is done with, if it does not generate.
  size_t scored = 0;

  // Its share of the current batch: rows of its own tokens, and then the draft's.
  bool awaitsImage = false;
  size_t rows = 0;
  std::vector<int32_t> draft;
  size_t firstWanted = 0;
  /// The token that follows its own rows, if that has been sampled already.
  std::optional<int32_t> drawn;
};

} // namespace ingot
