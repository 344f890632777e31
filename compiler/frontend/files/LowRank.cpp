#include "compiler/frontend/files/LowRank.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ingot {
namespace {

/// So many rows, and so many of the right factor's, stay in a core's cache together.
constexpr int64_t SlabRows = 32;
constexpr int64_t SlabRanks = 4;

void addMultiples(float *__restrict row, const float *__restrict right,
                  const std::array<float, SlabRanks> multiples, int64_t columns) {
  for (int64_t column = 0; column < columns; ++column) {
    float sum = 0;
    for (int64_t k = 0; k < SlabRanks; ++k)
      sum += multiples[k] * right[k * columns + column];
    row[column] += sum;
  }
}

class WithLowRank final : public Tensor {
public:
  WithLowRank(SharedTensor base, SharedTensor left, SharedTensor right, float factor,
              FloatType type)
      : Tensor(*base), base(std::move(base)), left(std::move(left)), right(std::move(right)),
        factor(factor) {
    format = type;
    isFinerThanFormat = true;
    inputOrder.clear();
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    for (int64_t row = 0; row < count; row += SlabRows)
      readSlab(firstRow + row, std::min(SlabRows, count - row), values.subspan(row * columns));
  }

private:
  void readSlab(int64_t firstRow, int64_t count, std::span<float> values) const {
    const int64_t rank = right->rows;
    std::vector<float> lefts(count * rank);
    std::vector<float> rights(SlabRanks * columns);
    base->readFloats(firstRow, count, values.first(count * columns));
    left->readFloats(firstRow, count, lefts);
    for (int64_t first = 0; first < rank; first += SlabRanks) {
      const int64_t ranks = std::min(SlabRanks, rank - first);
      right->readFloats(first, ranks, rights);
      for (int64_t row = 0; row < count; ++row) {
        std::array<float, SlabRanks> multiples{};
        for (int64_t k = 0; k < ranks; ++k)
          multiples[k] = factor * lefts[row * rank + first + k];
        addMultiples(&values[row * columns], rights.data(), multiples, columns);
      }
    }
  }

  SharedTensor base;
  SharedTensor left;
  SharedTensor right;
  float factor;
};

class WithLengths final : public Tensor {
public:
  WithLengths(SharedTensor matrix, const Tensor &lengths, Axis axis)
      : Tensor(*matrix), matrix(std::move(matrix)), lengths(readAll(lengths)) {
    isFinerThanFormat = true;
    if (axis == Axis::Columns)
      measureColumns();
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    matrix->readFloats(firstRow, count, values);
    for (int64_t row = 0; row < count; ++row) {
      const std::span<float> line = values.subspan(row * columns, columns);
      if (!columnFactors.empty()) {
        std::ranges::transform(line, columnFactors, line.begin(), std::multiplies());
        continue;
      }
      double squares = 0;
      for (const double value : line)
        squares += value * value;
      const auto factor = static_cast<float>(lengths[firstRow + row] / std::sqrt(squares));
      for (float &value : line)
        value *= factor;
    }
  }

private:
  void measureColumns() {
    std::vector<double> squares(columns);
    std::vector<float> slab(SlabRows * columns);
    for (int64_t first = 0; first < rows; first += SlabRows) {
      const int64_t count = std::min(SlabRows, rows - first);
      matrix->readFloats(first, count, slab);
      for (int64_t start = 0; start < count * columns; start += columns)
        for (int64_t column = 0; column < columns; ++column)
          squares[column] += static_cast<double>(slab[start + column]) * slab[start + column];
    }
    for (int64_t column = 0; column < columns; ++column)
      columnFactors.push_back(static_cast<float>(lengths[column] / std::sqrt(squares[column])));
  }

  SharedTensor matrix;
  std::vector<float> lengths;
  std::vector<float> columnFactors; ///< Empty if the lengths are those of rows.
};

} // namespace

SharedTensor addLowRank(SharedTensor base, SharedTensor left, SharedTensor right, float factor,
                        FloatType type) {
  return std::make_shared<WithLowRank>(std::move(base), std::move(left), std::move(right), factor,
                                       type);
}

SharedTensor withLengths(SharedTensor matrix, const Tensor &lengths, Axis of) {
  return std::make_shared<WithLengths>(std::move(matrix), lengths, of);
}

} // namespace ingot
