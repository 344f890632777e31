#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace ingot {

/// Copies a C struct that begins with its 32-bit size and may come from another version: fields
/// that it lacks are zero, and those that this version does not know are left out.
template <typename Struct>
Struct readSized(const void *source) {
  uint32_t size = 0;
  std::memcpy(&size, source, sizeof size);
  Struct copy{};
  std::memcpy(&copy, source, std::min<size_t>(size, sizeof copy));
  return copy;
}

} // namespace ingot
