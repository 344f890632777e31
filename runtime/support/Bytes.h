// Reading values out of bytes that a file or another version laid out.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace ingot {

/// A little-endian value at any alignment.
template <typename T>
T load(const void *address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

/// Whether `size` bytes from `offset` on lie within `total`, however large each is.
constexpr bool fits(uint64_t offset, uint64_t size, uint64_t total) {
  return offset <= total && size <= total - offset;
}

/// Copies a C struct that begins with its 32-bit size and may come from another version: fields
/// that it lacks are zero, and those that this version does not know are left out.
template <typename Struct>
Struct readSized(const void *source) {

  Struct copy{};
  std::memcpy(&copy, source, std::min<size_t>(load<uint32_t>(source), sizeof copy));
  return copy;
}

} // namespace ingot
