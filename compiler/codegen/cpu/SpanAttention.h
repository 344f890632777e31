#pragma once

#include "compiler/codegen/cpu/Kernel.h"

namespace ingot::cpu {

/// One head of one sequence in the cache.
struct CachedHead {
  stage::CacheType type;
  int64_t blockStride;
  Val table;
  /// Its address in block 0.
  Val base;
  /// Only for a latent cache: scratch memory for the values of a span, as [position][headDim].
  Val spanValues;
};

/// Positions from `begin` up to `end`.
struct Range {
  Val begin;
  Val end;
  /// If it is there, an i32 with a bit for each block of the span. The others are passed over.
  Val blocks;
};

/// The scores of one query over a span, by position within it. The odd line keeps the scores of a
/// tile in different sets of the cache.
constexpr int64_t ScoreBytes = stage::PartialsLayout::SpanPositions * FloatBytes + stage::CacheLine;

// In these, ranges lie within one span.

/// Scores `count` adjacent queries against each block that `range` touches.
void scoreKeys(Kernel &k, const CachedHead &head, Range range, Val queries, int64_t count,
               Val scores);

/// Applies `llm.softcap` to one query's scores, in each block that `range` touches.
void capScores(Kernel &k, Range range, Val scores, const llvm::APFloat &cap);

/// Hides those of one query's scores that it has not chosen. `masks` has an i32 for each block of
/// the span, with a bit for each position.
void hideScores(Kernel &k, Range range, Val masks, Val scores);

/// Turns one query's scores into weights, exp(score - largest) within `visible` and 0 in the rest
/// of the blocks that `range` touches. Returns the largest score and the sum of the weights.
std::pair<Val, Val> weighScores(Kernel &k, Range range, Range visible, Val scores);

/// Fills `spanValues` for each block that `range` touches, from the keys.
void unpackValues(Kernel &k, const CachedHead &head, Range range);

/// Sums the values in `range` by the weights of `count` queries, into rows `stride` apart.
/// It may change the weights. Meanwhile it fetches the keys of the next span, of the blocks before
/// position `horizon`.
void sumValues(Kernel &k, const CachedHead &head, Range range, Val horizon, Val weights,
               int64_t count, Val sums, int64_t stride);

} // namespace ingot::cpu
