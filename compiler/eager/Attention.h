#pragma once

#include "compiler/eager/Ops.h"

#include <functional>
#include <optional>

namespace ingot::eager {

/// What an `llm.index` has chosen for each row, in groups of so many positions.
struct Choice {
  /// Calls `visit(begin, end)` for each run of a row's positions before `limit`.
  void forEachRun(int64_t row, int64_t limit,
                  const std::function<void(int64_t, int64_t)> &visit) const;

  /// Null if attention sees all.
  const Rows *groups = nullptr;
  int64_t length = 0;
};

/// One `llm.attention`, with the keys and values of one sequence.
class Attention {
public:
  Attention(int64_t headDim, float scale, int64_t window, std::optional<Curve> softcap,
            std::vector<float> sinks = {})
      : headDim(headDim), scale(scale), window(window), softcap(std::move(softcap)),
        sinks(std::move(sinks)) {}

  /// The rows are at consecutive positions from `firstPosition`; any later ones are forgotten.
  /// Each sees up to its own, or else up to its `lastVisible`.
  Rows operator()(const Rows &query, const Rows &key, const Rows &value, int64_t firstPosition,
                  Workers &workers, std::span<const int32_t> lastVisible = {}, Choice choice = {});
  /// The same for positions that are stored already.
  Rows attend(const Rows &query, int64_t firstPosition, Workers &workers,
              std::span<const int32_t> lastVisible = {}, Choice choice = {});

  /// Each is [key head][position][headDim].
  struct Cache {
    std::vector<std::vector<float>> keys;
    std::vector<std::vector<float>> values;
  };
  /// An op that borrows has that of its lender.
  std::shared_ptr<Cache> cache = std::make_shared<Cache>();

  const int64_t headDim;
  const float scale;
  const int64_t window;
  const std::optional<Curve> softcap;
  /// For each query head, or empty.
  const std::vector<float> sinks;
  /// If it holds anything, each call also leaves here what the values' magnitudes would give.
  std::optional<Rows> magnitudes;
};

} // namespace ingot::eager
