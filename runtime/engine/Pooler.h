#pragma once

#include "runtime/backend/Backend.h"

namespace ingot {

/// Fails unless the model gives hidden states.
void requireHiddenStates(const ModelShape &shape);
/// Fails unless it also says how to pool them.
void requireEmbeddings(const ModelShape &shape);

/// Makes one embedding of the hidden states of a text.
class Pooler {
public:
  explicit Pooler(const ModelShape &shape);

  /// The positions before this one do not count, so their cache may be reused.
  size_t firstPosition(size_t length) const;
  /// In the order of the positions.
  void add(std::span<const float> hidden);
  /// Empty if a value is not finite.
  std::vector<float> finish() const;

private:
  uint32_t pooling;
  bool normalizes;
  std::vector<double> pooled;
  size_t count = 0;
  bool isFinite = true;
};

} // namespace ingot
