#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ingot {

/// XXH3-64, which catches accidents and not malice.
uint64_t digestOf(std::string_view bytes);

using WideDigest = std::array<uint64_t, 2>;
/// XXH3-128, for what is looked up by its digest alone.
WideDigest wideDigestOf(std::string_view bytes, uint64_t seed);

} // namespace ingot
