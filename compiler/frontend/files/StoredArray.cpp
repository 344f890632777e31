#include "compiler/frontend/files/StoredArray.h"

#include <algorithm>
#include <limits>

namespace ingot {

std::optional<FloatType> StoredArray::floatType() const {
  if (type == "F32")
    return FloatType::F32;
  if (type == "F16")
    return FloatType::F16;
  if (type == "BF16")
    return FloatType::BF16;
  return std::nullopt;
}

StoredArray StoredArray::at(int64_t index) const {
  StoredArray result = *this;
  result.data += index * strides.front() * static_cast<int64_t>(elementWidth(type));
  result.shape.erase(result.shape.begin());
  result.strides.erase(result.strides.begin());
  return result;
}

StoredArray StoredArray::transposed() const {
  StoredArray result = *this;
  std::ranges::reverse(result.shape);
  std::ranges::reverse(result.strides);
  return result;
}

size_t elementWidth(std::string_view type) {
  if (type == "F64" || type == "I64" || type == "U64" || type == "C64")
    return 8;
  if (type == "F32" || type == "I32" || type == "U32")
    return 4;
  if (type == "F16" || type == "BF16" || type == "I16" || type == "U16")
    return 2;
  return type == "I8" || type == "U8" || type == "BOOL" || type.starts_with("F8_") ? 1 : 0;
}

int64_t elementCount(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t size : shape)
    if (__builtin_mul_overflow(count, size, &count))
      return std::numeric_limits<int64_t>::max();
  return count;
}

std::vector<int64_t> rowMajorStrides(std::span<const int64_t> shape) {
  std::vector<int64_t> strides(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis)
    strides[axis] = elementCount(shape.subspan(axis + 1));
  return strides;
}

std::string describeShape(std::span<const int64_t> shape) { return "[" + listed(shape) + "]"; }

} // namespace ingot
