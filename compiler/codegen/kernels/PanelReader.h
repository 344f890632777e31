#pragma once

#include "compiler/codegen/kernels/Emitter.h"
#include "dialects/stage/Layout.h"

namespace ingot::kernels {

/// Decodes `lanes` adjacent rows of a panel (stage::PanelLayout), from the row numbered `row`.
class PanelReader {
public:
  /// A weight is `scale * (level + shift) + offset`. A null one is 0. With FMA the shift is always
  /// null, and part of the offset; without, that would round two terms that nearly cancel.
  struct Affine {
    Val scale;
    Val offset;
    Val shift;
  };

  /// The same with its factors apart: `scale * (level + commonShift + shift) + offset`. The shift
  /// is that of a zero point. A null one, as a null offset, is 0.
  struct Factors {
    Val scale;
    Val shift;
    Val offset;
  };

  PanelReader(Emitter &k, const stage::PanelLayout &layout, Val row, int64_t lanes)
      : k(k), layout(layout), row(row), lanes(lanes) {}

  /// The lowest and the highest level of a quantized matrix.
  static std::pair<int64_t, int64_t> levelRange(const stage::PanelLayout &layout);
  /// What all rows add to their levels, once `levelShift` has been added to those.
  static int64_t commonShift(const stage::PanelLayout &layout, int64_t levelShift);

  /// Of the group that has this column of a block.
  /// The shift and the offset are multiplied by `unit`, a power of two or its negative.
  Factors factors(Val block, Val column, double unit = 1) const;
  /// As it is stored, in steps of the format, as i32.
  Val zeroPoint(Val block, Val column) const;
  /// Null for a float matrix.
  Affine affine(Val block, Val column) const;
  /// The levels of columns 4n to 4n + 3, counted from the bundle at `lines`, plus `levelShift`:
  /// four bytes in each lane.
  Val quad(Val lines, int64_t n, int64_t levelShift = 0) const;
  /// Likewise, for codes that have been unpacked, a byte each.
  Val levelsOf(Val codes, int64_t levelShift = 0) const;
  /// The weights of column n, counted from the bundle at `lines`.
  Val column(Val lines, int64_t n, const Affine &affine) const;

private:
  /// A sub-scale or its offset, by its number in the block and less `bias`, as i32.
  Val field(Val block, Val number, int64_t bias) const;
  Val offsetsOf(Val block) const;

  Emitter &k;
  const stage::PanelLayout &layout;
  Val row;
  int64_t lanes;
};

/// Emits a loop that calls `body` with each number below `count`, in an order of its own.
using Order = llvm::function_ref<void(int64_t count, llvm::function_ref<void(Val)> body)>;

/// Calls `body` with each block of a panel: its address, its first column, and its length. The full
/// blocks come in `order`, if there is one, and a shorter block last.
void forEachBlock(Emitter &k, const stage::PanelLayout &layout, Val panel,
                  llvm::function_ref<void(Val, Val, int64_t)> body, Order order = nullptr);

/// Cuts a block of `length` columns into runs of `run`, a whole number of bundles, and a shorter
/// last one. Calls `body` with the address of a run's lines, its first column in the block, and its
/// length. `order` is that of the whole runs.
void forEachRun(Emitter &k, const stage::PanelLayout &layout, Val block, int64_t length,
                int64_t run, llvm::function_ref<void(Val, Val, int64_t)> body,
                Order order = nullptr);

} // namespace ingot::kernels
