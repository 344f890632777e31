#pragma once

#include "compiler/format/Description.h"

namespace ingot {

/// An op by the name that recipes match. Types that it does not have are empty.
struct OpEntry {
  std::string name;
  std::string weights;
  std::string input = "fp32"; ///< "int8" for quantized activations, and "int32" for ids.
  std::string output = "fp32";
  std::string kvCache;
  uint64_t bytes = 0; ///< Of its weights. Both ops that share a tied matrix count it.
};

/// The model's ops in the order of their stages. A rounding is no entry of its own here: it shows
/// in the types of the op that it serves.
std::vector<OpEntry> listOps(const Description &description);

} // namespace ingot
