#pragma once

#include "compiler/calibrate/Curvature.h"
#include "compiler/calibrate/Trial.h"

namespace ingot::calibration {

/// Quantizes a row one weight at a time, and lets the weights that are still to come make up for
/// the errors so far: GPTQ. Costly groups go first, and in each group the costly columns. Groups
/// stay whole, so the kernels need no permutation. A group is rounded on several grids, and keeps
/// the one that leaves the least cost.
///
/// `ingot diff` holds every calibrated export to two promises:
///
/// - each code is the nearest to its weight, or within three of the widest steps of it;
/// - on a group's levels, the nearest codes would have at most twice the RMS error that
///   compiler/transforms/quantize/Quantizer.h allows.
class Feedback {
public:
  static constexpr int64_t Rows = TrialRows;

  /// What the constructor takes. Unless `inputScales` is empty, the weights are those for inputs
  /// that are multiplied by it and rotated.
  static std::string prepare(Curvature curvature, std::span<const float> inputScales,
                             int64_t groupLength);
  /// Takes that from the front of `prepared`, whose bytes must outlive this object. A row has
  /// `size` weights.
  Feedback(std::string_view &prepared, int64_t size, int64_t groupLength);

  /// `weights` are at most `Rows` rows, and the format's groups have this object's length.
  QuantizedRows quantize(std::span<const float> weights, const QuantFormat &format) const;

private:
  template <typename Search>
  class Rounder;

  /// The columns that are both in one group and in one run of a rotation.
  struct Part {
    std::span<const int32_t> columns;
    /// As a Trial has it.
    std::span<const float> factor;
    /// For each of the curvature's directions, its values in these columns.
    std::span<const float> directions;
    /// For each column, how far it should move for the errors so far in those directions.
    std::span<const float> moves;
  };

  int64_t size;
  int64_t groupLength;
  int64_t rank;
  /// In the order of rounding.
  std::vector<Part> parts;
};

} // namespace ingot::calibration
