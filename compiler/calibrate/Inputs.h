#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace ingot::calibration {

/// What a matrix was multiplied by on the text, summed as H = sum of `x x^T` over its inputs x. An
/// error e in a row then moves that row's output by about `e^T H e`.
///
/// Each x counts by the root of its length and not by the square, so that the huge activations of a
/// first token do not decide everything. H is scaled to a mean of 1 on its diagonal.
class Inputs {
public:
  /// An input is some of these, as the kernels quantized it.
  struct Block {
    static constexpr int64_t Length = 32;

    std::array<int8_t, Length> codes;
    float scale;
  };

  using Runs = std::span<const std::span<const Block>>;

  static int64_t blocksIn(int64_t columns) { return (columns + Block::Length - 1) / Block::Length; }

  /// Each of `runs` is whole inputs. With none, or only zeros, H is the identity.
  Inputs(int64_t columns, Runs runs);

  /// Makes H the mean of itself and of another, diagonal one, which counts for `share`.
  void blend(std::span<const float> other, float share);

  /// H's diagonal.
  std::span<const float> energies() const { return diagonal; }
  bool isFinite() const;
  /// The energies that are left without the inputs' mean.
  std::vector<float> variances() const;
  /// One input as it counts in H, with each column times its factor.
  void read(int64_t number, std::span<const float> factors, std::span<float> values) const;
  int64_t count() const { return std::ssize(samples); }

private:
  struct Sample {
    const Block *blocks;
    /// What its values are multiplied by.
    float factor;
  };

  std::vector<Sample> samples;
  std::vector<float> diagonal;
  std::vector<float> sums;
};

} // namespace ingot::calibration
