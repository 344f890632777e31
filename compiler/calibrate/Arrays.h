// Arrays of numbers as the bytes of a saved step, which only the build that wrote it reads.
#pragma once

#include <span>
#include <string_view>

namespace ingot::calibration {

template <typename Range>
std::string_view bytesOf(const Range &values) {
  return {reinterpret_cast<const char *>(std::data(values)), std::span(values).size_bytes()};
}

/// Removes `count` values from the front of `bytes`.
template <typename Value>
std::span<const Value> takeFront(std::string_view &bytes, size_t count) {
  const std::span values(reinterpret_cast<const Value *>(bytes.data()), count);
  bytes.remove_prefix(values.size_bytes());
  return values;
}

} // namespace ingot::calibration
