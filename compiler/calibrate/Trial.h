// Calibration's inner loops, which work on the same few columns of many rows.
#pragma once

#include "compiler/format/QuantFormat.h"
#include "compiler/transforms/quantize/Lanes.h"

namespace ingot::calibration {

/// Rows that are quantized at once.
constexpr int64_t TrialRows = 32;
constexpr int64_t MostTrialColumns = 32;

/// A value for each of those rows.
struct alignas(64) Column : std::array<lanes::Lanes, TrialRows / lanes::Width> {};

/// The levels `scale * (code - zero)`, or `scale` times those of a table.
struct Grids {
  Column scale;
  Column zero;
};

/// Columns that are rounded in turn, from the last to the first.
struct Trial {
  const QuantFormat &format;
  std::span<const Column> weights;
  /// What they should come to, to make up for the errors of other columns.
  std::span<const Column> aims;
  /// A square matrix R, upper triangular. Missing the aims by m costs `|R m|^2`.
  std::span<const float> factor;
  /// The most that a weight is moved before it is rounded, at a scale of 1.
  float reach;
};

struct Outcome {
  Column cost;
  /// The sum of the squares of the weights' own errors.
  Column squares;
};

/// Adds to `outcome`, and writes what each weight is rounded to.
void run(const Trial &trial, const Grids &grids, Outcome &outcome, std::span<Column> held);

/// `sums[i] += matrix[i][j] * columns[j]`, for all i and j. At these sizes BLAS spends most of its
/// time on copies.
void addProduct(std::span<const float> matrix, std::span<const Column> columns,
                std::span<Column> sums);

} // namespace ingot::calibration
