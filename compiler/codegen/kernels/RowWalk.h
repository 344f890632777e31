// How a back end goes along a row. All else of a row stage is the same on a CPU and on a GPU.
#pragma once

#include "compiler/codegen/kernels/BlockWriter.h"
#include "dialects/stage/Layout.h"

namespace ingot::kernels {

/// Adjacent columns of a row: a vector of them, or with 0 lanes a single one.
/// `first` is a multiple of the lanes, which are a power of two.
struct Columns {
  Val first;
  int64_t lanes;

  Columns from(Val other) const { return {other, lanes}; }
  /// Of a row of f32.
  Val load(Val row) const { return (row + first * FloatBytes).load(F32, lanes); }
  /// `values`, with zeros from the column `end` on.
  Val zeroFrom(const Operand &end, Val values) const;
};

/// Emits the code for some columns of a value. Those past the end of the row may be anything.
using Values = std::function<Val(Columns)>;

/// The values of a row of `width`, where `piece` takes only columns within one run of that length.
Values inRuns(int64_t width, int64_t length, Values piece);

/// Folds a run of values into one float, from 0.
struct Reduction {
  Val (*add)(Val total, Val value);
  Val (*combine)(Val total, Val other);

  static const Reduction Sum;
  static const Reduction SumOfSquares;
  static const Reduction LargestSize;
};

/// One team's part of one row of a `stage.rows`. The team is a thread on a CPU, and a block of
/// threads on a GPU. Each value is cut into `slices` of equal width, and the team takes one.
class RowWalk : public BlockWriter {
public:
  /// Rows in memory are padded to a multiple of this, and a walk takes at most so many at a time.
  static constexpr int64_t Chunk = stage::Q8Block::Length;

  using Body = llvm::function_ref<void(Columns)>;
  using Finish = llvm::function_ref<Val(Val total)>;

  RowWalk(Emitter &k, int64_t slices, Val slice) : k(k), slices(slices), slice(slice) {}

  virtual Val position() = 0;
  /// The row of a buffer, a whole vector, or the cache's block that holds the row's position.
  virtual Val address(mlir::Value memory) = 0;

  /// Visits the team's slice of a row. No visit crosses a multiple of `grain`, which divides it.
  void forEach(int64_t width, int64_t grain, Body body);
  /// Gives each column what `finish` makes of the total of its run.
  Values reduce(int64_t width, int64_t length, Reduction reduction, const Values &values,
                Finish finish);

  Emitter &k;

protected:
  virtual void visit(Val begin, int64_t count, int64_t grain, Body body) = 0;
  /// `begin` is a multiple of a chunk.
  virtual Val total(Val begin, int64_t count, Reduction reduction, const Values &values) = 0;
  /// The address of a finished total for each of `runs` runs.
  virtual Val totals(Val begin, int64_t runs, int64_t length, Reduction reduction,
                     const Values &values, Finish finish) = 0;

private:
  int64_t slices;
  Val slice;
};

} // namespace ingot::kernels
