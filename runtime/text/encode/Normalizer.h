#pragma once

#include "runtime/text/encode/MarkedText.h"

#include <cstdint>

namespace ingot {

/// Applies those of a blob's options that rewrite a text before it is split, and its character map.
MarkedText normalize(MarkedText text, uint32_t options, std::string_view characterMap);

} // namespace ingot
