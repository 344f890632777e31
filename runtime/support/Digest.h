#pragma once

#include <cstdint>
#include <string_view>

namespace ingot {

/// XXH3-64, which catches accidents and not malice.
uint64_t digestOf(std::string_view bytes);

} // namespace ingot
