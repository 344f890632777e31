// Float tensors in mapped files, and views that rearrange tensors without copying them.
#pragma once

#include "compiler/frontend/files/StoredArray.h"
#include "compiler/frontend/files/Tensor.h"

namespace ingot {

/// Refuses an array that is not a vector or matrix of f32, f16 or bf16.
SharedTensor floatTensor(const StoredArray &array);

/// An f32 tensor in memory. A vector has one row.
SharedTensor tensorOf(std::vector<float> values, int64_t rows = 1);

/// A tensor under its format's name, with the file to blame for it.
struct FoundTensor {
  SharedTensor tensor; ///< Null while it is only an `array`, which nothing may need.
  std::string file;
  StoredArray array;

  SharedTensor open() const { return tensor ? tensor : floatTensor(array); }
};
using FoundTensors = std::map<std::string, FoundTensor, std::less<>>;

/// A tensor that stores only codes and scales.
class QuantizedTensor : public Tensor {
public:
  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const final;
};

/// Calls `visit(first, length)` for each stretch of `order` that counts up by one.
template <typename Visit>
void forEachRunOf(std::span<const int64_t> order, const Visit &visit) {
  for (int64_t begin = 0, end = 1; begin < std::ssize(order); begin = end++) {
    while (end < std::ssize(order) && order[end] == order[end - 1] + 1)
      ++end;
    visit(begin, end - begin);
  }
}

/// Row i of the result is row order[i] of the matrix.
SharedTensor selectRows(SharedTensor matrix, std::vector<int64_t> order);

/// So many adjacent rows.
SharedTensor rowRange(SharedTensor matrix, int64_t first, int64_t count);

/// Element i of the result is element order[i] of the vector.
SharedTensor selectElements(SharedTensor vector, std::vector<int64_t> order);

/// Transposes each of so many matrices, which lie one below the other. The result is of floats.
SharedTensor transposeEach(SharedTensor matrices, int64_t count);

enum class Axis : uint8_t { Rows, Columns };

/// The format that holds the values of both exactly. Quantized formats may differ in the type of
/// their scales and in whether they store a zero point, which a reader decides for each matrix.
std::optional<WeightFormat> commonFormat(const WeightFormat &first, const WeightFormat &second);

/// Joins matrices of one shape that have a common format. Side by side, they must be of floats.
/// Below each other, the last may have fewer rows.
SharedTensor join(std::vector<SharedTensor> parts, Axis axis);

std::vector<float> readAll(const Tensor &tensor);

/// Whether both have the same shape, format and values.
bool areEqual(const Tensor &first, const Tensor &second);

} // namespace ingot
