#pragma once

#include "runtime/support/OutputFile.h"

#include <functional>
#include <vector>

namespace ingot {

/// A part of the file that is computed when its turn comes.
struct Piece {
  uint64_t offset;
  uint64_t bytes;
  /// Finds its bytes zeroed.
  std::function<void(char *)> fill;
};

/// Fills the pieces on every core and writes them, with offsets counted from `base`, holding only a
/// slab of the file at a time. Of several failures, the first in the file is the one thrown.
void writePieces(std::vector<Piece> pieces, const OutputFile &file, uint64_t base,
                 const std::function<void(uint64_t bytes)> &onWritten);

} // namespace ingot
