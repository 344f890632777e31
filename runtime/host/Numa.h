#pragma once

#include <span>
#include <string_view>

namespace ingot {

/// Moves the pages of `memory` that are mapped so that its blocks of 2 MiB lie on these NUMA nodes
/// in turn, and returns how many blocks it asked to move. The system may decline.
///
/// A memory policy cannot do this: it does not move a file's pages that are cached already.
size_t interleave(std::string_view memory, std::span<const unsigned> nodes);

} // namespace ingot
