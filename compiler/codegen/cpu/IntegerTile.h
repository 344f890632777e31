// Quantized weights times int8 activations: the arithmetic, wherever the levels come from.
#pragma once

#include "compiler/codegen/cpu/PanelWalk.h"
#include "compiler/codegen/kernels/PanelReader.h"

namespace ingot::cpu {

/// The columns of a panel that share a scale (`PanelLayout::partLength`), for some vectors of rows.
struct IntegerPart {
  Val column;
  /// The four levels in each lane of a vector, by vector and run of four columns.
  std::function<Val(int64_t vector, int64_t quad)> levels;
  /// With a lane for each of the rows. They are read last, when registers are free. The shift
  /// and the offset are those for the sum of activations as a Q8Block holds it.
  std::function<PanelReader::Factors()> factors;
  /// What all rows add to their levels.
  int64_t commonShift;
};

/// Where a part lies in the panel.
struct PackedPart {
  Val block;
  Val columnInBlock;
  Val column;
  /// Of the part's piece, and the column among them at which the part starts.
  Val lines;
  int64_t firstColumn;

  IntegerPart read(Kernel &k, const stage::PanelLayout &layout, Val firstRow,
                   int64_t vectors) const;
};

/// Calls `body` with each part of a panel, in the one order in which all tiles sum them.
void forEachPart(const PanelWalk &walk, const stage::PanelLayout &layout,
                 llvm::function_ref<void(const PackedPart &)> body);

/// The float sums of some tokens, for some vectors of a panel's rows. Every tile of every
/// target with FMA gives the same bits.
class IntegerTile {
public:
  /// `sums` is the address of the first token's, for the first of the rows.
  IntegerTile(Kernel &k, const stage::PanelLayout &layout, int64_t tokens, int64_t vectors,
              Val sums);

  /// The most vectors whose integer sums fill at most half of the registers.
  static int64_t vectorsFor(const CpuTarget &target, int64_t tokens);

  /// `rows` has the address of each token's activations.
  void add(const IntegerPart &part, llvm::ArrayRef<Val> rows) const;
  /// Leaves the sums in memory.
  void finish() const;
  /// Does so, and goes on with those at another address.
  void moveTo(Val others) const;

private:
  /// Sums are numbered by token, and then by vector.
  Val slot(size_t number) const;

  Kernel &k;
  const stage::PanelLayout &layout;
  int64_t tokens;
  int64_t vectors;
  Var sums;
  /// Empty if the sums stay in memory.
  std::vector<Var> held;
};

} // namespace ingot::cpu
