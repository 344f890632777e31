// The Mamba-2 block, which several families have in place of attention.
#pragma once

#include "compiler/frontend/model/ConfigJson.h"
#include "compiler/frontend/model/GgufKeys.h"
#include "compiler/frontend/model/ModelBuilder.h"
#include "compiler/frontend/model/TensorMap.h"

#include <cmath>

namespace ingot {

struct Mamba2 {
  /// Reads the sizes. The biases are then those that the file has.
  static Mamba2 read(const GgufKeys &keys);
  /// Reads the limits of the time step from this list, and refuses sizes that do not fit together.
  void complete(const JsonValue &stepLimits);

  /// `block` is what transformers has before the names of its tensors.
  void map(TensorMap &t, const std::string &block) const;
  ModelBuilder::Value forward(ModelBuilder &m, ModelBuilder::Value input) const;

  int64_t heads = 0;
  int64_t headDim = 0;
  /// Adjacent heads share their B and C, and are normed together.
  int64_t groups = 1;
  int64_t stateDim = 0;
  int64_t taps = 0;
  Activation activation = Activation::Silu;
  bool hasLinearBias = false;
  bool hasConvolutionBias = true;
  /// The limits of the time step, before its softplus.
  float leastDt = -INFINITY;
  float mostDt = INFINITY;
};

} // namespace ingot
