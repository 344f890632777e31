#pragma once

#include "compiler/codegen/kernels/Emitter.h"
#include "dialects/stage/Layout.h"

namespace ingot::kernels {

/// Decodes `lanes` adjacent rows of a panel (stage::PanelLayout), from the row numbered `row`.
class PanelReader {
public:
  /// A weight is `scale * level + offset`. The offset is null where it is always 0.
  struct Affine {
    Val scale;
    Val offset;
  };

  /// The same with its factors apart: `scale * (level + shift) + offset`. The shift is a vector for
  /// a zero point, and otherwise one number for all rows. A null one, as a null offset, is 0.
  struct Factors {
    Val scale;
    Val shift;
    Val offset;
  };

  PanelReader(Emitter &k, const stage::PanelLayout &layout, Val row, int64_t lanes)
      : k(k), layout(layout), row(row), lanes(lanes) {}

  /// The lowest and the highest level of a quantized matrix.
  static std::pair<int64_t, int64_t> levelRange(const stage::PanelLayout &layout);

  /// Of the group that has this column of a block, for levels to which `levelShift` has been added.
  Factors factors(Val block, Val column, int64_t levelShift) const;
  /// Null for a float matrix.
  Affine affine(Val block, Val column) const;
  /// The levels of columns 4n to 4n + 3, counted from the bundle at `lines`, plus `levelShift`:
  /// four bytes in each lane.
  Val quad(Val lines, int64_t n, int64_t levelShift = 0) const;
  /// The weights of column n, counted from the bundle at `lines`.
  Val column(Val lines, int64_t n, const Affine &affine) const;

private:
  /// A sub-scale or its offset, by its number in the block and less `bias`.
  Val field(Val block, Val number, int64_t bias) const;

  Emitter &k;
  const stage::PanelLayout &layout;
  Val row;
  int64_t lanes;
};

/// Calls `body` with each block of a panel: its address, its first column, and its length. Unless
/// `split` is 0, the full blocks from that number on take turns with those before it.
void forEachBlock(Emitter &k, const stage::PanelLayout &layout, Val panel,
                  llvm::function_ref<void(Val, Val, int64_t)> body, int64_t split = 0);

/// Cuts a block of `length` columns into runs of `run`, a whole number of bundles, and a shorter
/// last one. Calls `body` with the address of a run's lines, its first column in the block, and its
/// length. `split` orders the whole runs as it does blocks.
void forEachRun(Emitter &k, const stage::PanelLayout &layout, Val block, int64_t length,
                int64_t run, llvm::function_ref<void(Val, Val, int64_t)> body, int64_t split = 0);

} // namespace ingot::kernels
