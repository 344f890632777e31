#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot::eager {

/// A value of the `llm` dialect, widened to f32. A vector is one row.
struct Rows {
  Rows() = default;
  Rows(int64_t count, int64_t width) : count(count), width(width), values(count * width) {}

  std::span<float> operator[](int64_t row) { return std::span(values).subspan(row * width, width); }
  std::span<const float> operator[](int64_t row) const {
    return std::span(values).subspan(row * width, width);
  }

  int64_t count = 0;
  int64_t width = 0;
  std::vector<float> values;
};

/// An `llm.weight`, which is never held whole.
class Weight {
public:
  /// Rows are best read in multiples of this.
  static constexpr int64_t SlabRows = 32;

  Weight(int64_t rows, int64_t columns) : rows(rows), columns(columns) {}
  virtual ~Weight() = default;

  /// Writes count * columns values. Several threads may read different slabs at once.
  virtual void read(int64_t firstRow, int64_t count, std::span<float> values) const = 0;

  const int64_t rows;
  const int64_t columns;
};

} // namespace ingot::eager
