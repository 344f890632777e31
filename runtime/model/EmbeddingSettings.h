#pragma once

#include "runtime/include/ingot_abi.h"

#include <cstdint>
#include <string>
#include <vector>

namespace ingot {

/// How a text becomes one vector. IngotManifest describes the fields.
struct EmbeddingSettings {
  uint32_t pooling = INGOT_POOLING_LAST;
  bool normalizes = true;
  bool lacksHead = false;
  std::string prefix;
  std::vector<int32_t> suffix;
};

} // namespace ingot
