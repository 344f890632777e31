// Arrays as safetensors and PyTorch files hold them, before anything is known about the model.
#pragma once

#include "compiler/frontend/files/ByteReader.h"
#include "runtime/support/Float16.h"

#include <map>
#include <optional>
#include <span>
#include <vector>

namespace ingot {

/// Every element lies within the file.
struct StoredArray {
  SharedFile file;
  std::string name;
  std::string type; ///< As safetensors spells it: "F32", "BF16", "I32", ...
  std::vector<int64_t> shape;
  std::vector<int64_t> strides; ///< In elements.
  const char *data = nullptr;

  std::optional<FloatType> floatType() const;
  /// One entry of its first axis.
  StoredArray at(int64_t index) const;
  /// With its axes in reverse order.
  StoredArray transposed() const;

  template <typename... Parts>
  [[noreturn]] void refuse(const Parts &...parts) const {
    fail(file->path().string(), ": tensor ", quote(name), " ", parts...);
  }
};

using StoredArrays = std::map<std::string, StoredArray, std::less<>>;

/// Bytes in an element of a type, or 0 for a type that we do not know.
size_t elementWidth(std::string_view type);

/// The product of the sizes, or the largest int64_t if that overflows.
int64_t elementCount(std::span<const int64_t> shape);

std::vector<int64_t> rowMajorStrides(std::span<const int64_t> shape);

/// Such as "[64, 160]".
std::string describeShape(std::span<const int64_t> shape);

} // namespace ingot
