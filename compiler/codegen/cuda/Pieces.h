#pragma once

#include "compiler/codegen/cuda/Kernel.h"

namespace ingot::cuda {

/// Cuts a panel into pieces of equal length that can be reached by number, so that each thread can
/// take its own. No piece crosses from one block into the next.
class Pieces {
public:
  struct Piece {
    Val block;
    Val headerBytes;
    Val lines;
    /// Its first, in the block and in the matrix.
    Val inBlock;
    Val column;
    /// The column at which its weights end and any padding starts.
    Val end;
  };

  /// `length` is a whole number of bundles, and divides the padded length of every block.
  Pieces(const stage::PanelLayout &layout, int64_t length)
      : layout(layout), length(length), perBlock(piecesIn(layout.blockLength)) {}

  /// The longest that also divide `multiple`.
  static Pieces dividing(const stage::PanelLayout &layout, int64_t multiple) {
    const int64_t common =
        std::gcd(layout.padded(layout.blockLength), layout.padded(layout.tailLength()));
    return {layout, std::gcd(common, multiple)};
  }

  int64_t count() const { return layout.fullBlocks() * perBlock + piecesIn(layout.tailLength()); }
  bool hasPadding() const { return count() * length != layout.columns; }

  Piece at(Val panel, Val number) const {
    const Val blockNumber = number / perBlock;
    const Val within = number % perBlock;
    const Val block = panel + blockNumber * layout.blockBytes(layout.blockLength);
    Val header = number.emitter->index(layout.headerBytes(layout.blockLength));
    if (layout.fields != 0 && layout.tailLength() != 0)
      header = (blockNumber < layout.fullBlocks())
                   .select(header, layout.headerBytes(layout.tailLength()));
    return {.block = block,
            .headerBytes = header,
            .lines = block + header + within * layout.bytesFor(length),
            .inBlock = within * length,
            .column = blockNumber * layout.blockLength + within * length,
            .end = ((blockNumber + 1) * layout.blockLength).min(layout.columns)};
  }

  const stage::PanelLayout &layout;
  const int64_t length;

private:
  int64_t piecesIn(int64_t columns) const { return layout.padded(columns) / length; }

  int64_t perBlock;
};

} // namespace ingot::cuda
