#pragma once

#include "compiler/codegen/cuda/Instructions.h"
#include "compiler/codegen/cuda/Pieces.h"

namespace ingot::cuda {

/// Whether they take this product: int8 activations, or 16-bit weights whose input has been rounded
/// to the same type. Anything else would lose bits.
bool fitsTensorCores(stage::MatmulOp op);

/// How a warp multiplies a panel by 8 rows of the input on tensor cores. A *step* is the 16 or 32
/// columns of one `mma.sync`, which share their scales. A *turn* is the steps that are loaded
/// together.
///
/// The panel is the left factor, as it lies in memory. For int4, member m of group g loads
///
///     | row 4g | row 4g + 1 | row 4g + 2 | row 4g + 3 |     16 bytes of the step's line m
///
/// which has the columns 8m to 8m + 7 of those rows, so the warp reads 512 adjacent bytes. The
/// first two rows are the upper and the lower of one tile, and the others of a second. The thread
/// ends with the sums of its four rows of the panel, for the rows 2m and 2m + 1 of the input.
class PanelSteps {
public:
  static constexpr int64_t InputRows = 8;
  /// The rows of the panel that a thread has.
  static constexpr int64_t Lanes = 4;

  /// A turn has at most `mostSteps`. Zero points are either taken from the levels, which pays for
  /// many rows, or applied to the sums of the input.
  PanelSteps(Kernel &k, mlir::Value matrix, int64_t mostSteps, bool prefersCentring);

  int64_t turns() const { return pieces.count() / piecesPerTurn; }
  int64_t stepsPerPiece() const { return pieces.length / depth; }
  int64_t stepsPerTurn() const { return piecesPerTurn * stepsPerPiece(); }
  /// Of the values of one row of the input.
  int64_t stepBytes() const { return layout.quant ? depth : depth * FloatBytes; }

  /// The bytes of a row of the input that a turn reads.
  Val turnOffset(Val turn) const;
  int64_t turnBytes() const;

  /// A piece of a panel, or a copy of it.
  struct Source {
    Val header;
    Val lines;
    int64_t lineStride;
    Val inBlock;
  };
  struct Weights {
    /// A word for each of the thread's rows, for each half of its quarter of the step.
    llvm::SmallVector<Val, 2> words;
    Val scale;
    Val offset;
  };
  Weights read(const Source &source, int64_t stepInPiece) const;

  struct Input {
    /// The thread's quarter of the step, in the row of its group.
    Val quarter;
    /// For the thread's rows of the result. With only one, the other's sums are left as they are.
    llvm::SmallVector<Val, 2> scales;
    llvm::SmallVector<Val, 2> sums;
  };
  /// Where a thread finds the bytes of a turn, in the row of its group and in its rows of the
  /// result.
  struct Rows {
    Val ofGroup;
    llvm::SmallVector<Val, 2> ofResults;
  };
  Input load(const Rows &rows, Val turn, const Operand &step) const;

  /// For each of the thread's two rows of the input, a vector of `Lanes`.
  using Sums = std::array<Var, 2>;
  static Sums zeros(Kernel &k);
  void multiply(const Weights &weights, const Input &input, const Sums &sums) const;

  /// Int8 steps add to so many sums in rotation, so that the next function gives the same bits.
  int64_t phases() const { return layout.quant ? std::min<int64_t>(stepsPerTurn(), 4) : 1; }
  /// A turn for a single row of int8, whose `bytes` are those of that turn. Each of `phases` steps
  /// takes two of the tile's 8 columns, with zeros in the others. So member m ends with the
  /// products of step m, and is alone in scaling them, into its own sum.
  void multiplyRow(Val panel, Val turn, Val bytes, const Sums &sums) const;
  /// Straight from global memory.
  llvm::SmallVector<Weights> readTurn(Val panel, Val turn) const;

  const stage::PanelLayout layout;
  const int64_t depth;
  const Pieces pieces;
  const int64_t piecesPerTurn;

private:
  class Lines;

  /// Where the bytes of a turn have a step's values and, if those are int8, their scale and sum.
  struct InputPlace {
    Val values;
    Val scale;
    Val sum;
  };
  InputPlace locate(Val bytes, Val turn, const Operand &step) const;
  bool needsSums() const;
  Val loadQuarter(Val values) const;
  /// The int8 sums that `addScaled` expects the products to be added to.
  std::array<Val, 2> startOfProducts() const;
  void addScaled(const Weights &weights, std::array<Val, 2> products, const Input &input,
                 const Sums &sums) const;
  Val codesOf(Lines &lines, int64_t firstQuad, int64_t spacing) const;
  std::array<Val, 2> multiplyWords(const Weights &weights, Val right,
                                   std::array<Val, 2> sums) const;

  Kernel &k;
  /// If the levels are centred, by what they and the zero points are multiplied to be integers.
  int64_t levelFactor = 0;
  int64_t zeroFactor = 1;
};

} // namespace ingot::cuda
