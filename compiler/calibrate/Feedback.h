#pragma once

#include "compiler/calibrate/Inputs.h"
#include "compiler/format/QuantFormat.h"

namespace ingot::calibration {

/// Quantizes a row one weight at a time, and lets the weights that are still to come make up for
/// the errors so far: GPTQ. Costly groups go first, and in each group the costly columns. Groups
/// stay whole, so the kernels need no permutation. In that order a long row is cut into bands,
/// which make up only for their own errors: far less work, and a short text could not tell much
/// more.
///
/// `ingot diff` holds every calibrated export to two promises:
///
/// - each code is the nearest to its weight, or within three of the widest steps of it;
/// - on a group's levels, the nearest codes would have at most twice the RMS error that
///   compiler/transforms/quantize/Quantizer.h allows.
class Feedback {
public:
  /// Rows that are quantized at once.
  static constexpr int64_t Rows = 32;

  /// What the constructor takes.
  static std::string prepare(const Inputs &inputs, int64_t groupLength);
  /// Takes that from the front of `prepared`, whose bytes must outlive this object. A row has
  /// `size` weights.
  Feedback(std::string_view &prepared, int64_t size, int64_t groupLength);

  /// `weights` are at most `Rows` rows, and the format's groups have this object's length.
  QuantizedRows quantize(std::span<const float> weights, const QuantFormat &format) const;

  /// Turns, which are the places of columns in the order of quantizing.
  struct Turns {
    int64_t begin;
    int64_t end;
    int64_t count() const { return end - begin; }
  };
  struct Band : Turns {
    /// Whole groups, or parts of a long one.
    std::vector<Turns> runs;
    /// For each turn, the share that it takes over of the error of each turn before it; bf16.
    std::span<const uint16_t> shares;
  };

private:
  template <typename Search>
  class Rounder;

  int64_t groupLength;
  std::vector<Band> bands;
  // By turn.
  std::span<const int32_t> columns;
  /// Of the error that is left in a column when the later ones have made up for what they can.
  std::span<const float> costs;
};

} // namespace ingot::calibration
