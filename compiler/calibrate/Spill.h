#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace ingot::calibration {

/// Keeps bf16 values out of memory, in a temporary file that has no name and so outlives nothing.
class Spill {
public:
  Spill();
  Spill(const Spill &) = delete;
  Spill &operator=(const Spill &) = delete;
  ~Spill();

  /// The same values, mapped from the file for as long as this object lives.
  std::span<const uint16_t> keep(std::span<const uint16_t> values);

private:
  int descriptor = -1;
  uint64_t end = 0;
  std::vector<std::span<const uint16_t>> mappings;
};

} // namespace ingot::calibration
