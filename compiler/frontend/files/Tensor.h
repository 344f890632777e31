#pragma once

#include "compiler/format/QuantFormat.h"

#include <memory>

namespace ingot {

/// How a checkpoint's file holds a quantized matrix.
struct Storage {
  std::string name;         ///< Such as "Q4_K" or "NF4". Empty for plain floats.
  double bitsPerWeight = 0; ///< Scales included.
};

/// Reads rows on demand, usually from a mapped file; any number of threads may do so at once.
class Tensor {
public:
  virtual ~Tensor() = default;

  /// Writes count * columns values, dequantized if need be, in the model's own order of columns.
  virtual void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const = 0;
  /// Only for a quantized format. Columns come in `inputOrder`.
  virtual QuantizedRows readQuantized(int64_t firstRow, int64_t count) const;

  int64_t rows = 0;
  int64_t columns = 0;
  WeightFormat format;
  /// The values are computed in f32, and `format` is only the type to round them to by default.
  bool isFinerThanFormat = false;
  /// Its input must go through `llm.hadamard`.
  bool takesRotatedInput = false;
  /// The name of a vector that multiplies its input before that, or empty.
  std::string inputScales;
  /// Of the scales that its columns were divided by.
  uint64_t inputScalesDigest = 0;
  Storage storage;
  /// Quantized column j multiplies input inputOrder[j]. Empty unless groups are scattered.
  std::vector<int32_t> inputOrder;
};

using SharedTensor = std::shared_ptr<const Tensor>;

} // namespace ingot
