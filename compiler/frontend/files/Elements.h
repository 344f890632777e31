// Single elements of the arrays that quantizers store: codes, scales and zero points.
#pragma once

#include "compiler/frontend/files/StoredArray.h"

namespace ingot {

/// An array as a matrix. A vector is one column, and a scalar one element.
class Elements {
public:
  /// Refuses an array that is empty or has more than two axes.
  explicit Elements(StoredArray stored);

  template <typename T>
  T at(int64_t row, int64_t column = 0) const {
    return load<T>(array.data + row * rowStride + column * columnStride);
  }

  /// Whether `real` can read it: floats of 8, 16 or 32 bits.
  bool isReal() const { return decode != nullptr; }
  float real(int64_t row, int64_t column = 0) const {
    return decode(array.data + row * rowStride + column * columnStride);
  }

  int64_t bytes() const;
  /// Refuses another type or size. The type "floats" stands for any that `real` reads.
  void expect(std::string_view type, int64_t height, int64_t width = 1) const;

  StoredArray array;
  int64_t rows = 1;
  int64_t columns = 1;

private:
  int64_t rowStride = 0; ///< In bytes, like columnStride.
  int64_t columnStride = 0;
  float (*decode)(const char *) = nullptr;
};

} // namespace ingot
