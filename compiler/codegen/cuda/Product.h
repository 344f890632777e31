// The ways in which a block of threads multiplies some panels by some rows of the input.
#pragma once

#include "compiler/codegen/cuda/Kernel.h"
#include "compiler/codegen/kernels/RowWalk.h"

namespace ingot::cuda {

/// What a block has to multiply for one output. Its rows of the input are numbered by *slots*.
struct ProductJob {
  /// One, or a gated pair.
  llvm::SmallVector<mlir::Value> matrices;
  /// The address of the block's first panel in each.
  llvm::SmallVector<Val> firstPanels;
  /// Neither is 0.
  Val panelCount;
  Val slotCount;
  /// The address of the input in a slot.
  std::function<Val(Val slot)> input;

  /// Some columns of a result, counted from the block's first. Whole warps come here, in which
  /// threads with lanes `spacing` apart have the 32 columns of a panel. Several threads may bring
  /// the same results for the last slot.
  std::function<void(Val slot, Columns columns, int64_t spacing, llvm::ArrayRef<Val> sums)> use;
};

class Product {
public:
  virtual ~Product() = default;
  /// Every thread of the block takes part.
  virtual void multiply(Kernel &k, const ProductJob &job) const = 0;

  /// The most that a block takes.
  int64_t slots = 1;
  int64_t panels = 1;
  int64_t threads = WarpSize;
  int64_t residentBlocks = 1;
};

/// For a few rows, whose speed is that of memory: the warps share out the columns of one panel. It
/// takes any format, and adds in the same order for any `slots` up to InvariantRows.
std::unique_ptr<Product> splitProduct(stage::MatmulOp op, int64_t slots);

/// For many rows and a product that `fitsTensorCores`: each warp has a tile of the result.
std::unique_ptr<Product> tileProduct(int64_t warpRows, int64_t rowWarps);

} // namespace ingot::cuda
