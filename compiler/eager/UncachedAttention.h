#pragma once

#include "compiler/eager/Scan.h"

namespace ingot::eager {

/// `llm.uncached_attention`, for texts that start at position 0.
class UncachedAttention final : public Scan {
public:
  enum Operand : uint8_t { Query, Key, Value };

  struct Settings {
    int64_t headDim;
    float scale;
    bool isCausal;
    int64_t window;
    /// May be empty.
    std::vector<float> bias;
  };

  explicit UncachedAttention(Settings settings) : settings(std::move(settings)) {}

  Operands gradient(const Rows &slope, const Operands &operands, Workers &workers) const override;

private:
  class Block;

  Rows advance(const Operands &operands, int64_t firstPosition, Rows *bound,
               Workers &workers) override;

  Settings settings;
};

} // namespace ingot::eager
