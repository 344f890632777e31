#pragma once

#include "compiler/eager/Ops.h"

#include <optional>

namespace ingot::eager {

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
                  Workers &workers, std::span<const int32_t> lastVisible = {});

  const int64_t headDim;
  const float scale;
  const int64_t window;
  const std::optional<Curve> softcap;
  /// For each query head, or empty.
  const std::vector<float> sinks;
  /// If it holds anything, each call also leaves here what the values' magnitudes would give.
  std::optional<Rows> magnitudes;

private:
  /// [key head][position][headDim]
  std::vector<std::vector<float>> keys;
  std::vector<std::vector<float>> values;
};

} // namespace ingot::eager
