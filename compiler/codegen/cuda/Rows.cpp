// stage.rows. A block of threads takes a row, or some heads of it, and a thread a few adjacent
// values at a time.
#include "compiler/codegen/cuda/Stages.h"
#include "compiler/codegen/cuda/WarpWriter.h"
#include "compiler/codegen/kernels/RowStage.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

static_assert(RowWalk::Chunk == WarpSize);

class BlockWalk final : public WarpWriter<RowWalk> {
public:
  BlockWalk(Kernel &k, stage::RowsOp op, int64_t slices, Val slice)
      : WarpWriter(k, /*spacing=*/1, k, slices, slice), set(op.getRowSet()), row(k.firstRow()) {}

  Val position() override { return kernel.position(row); }

  Val address(Value memory) override {
    if (const auto rows = dyn_cast<stage::RowsType>(memory.getType()))
      return kernel.row(memory, rows.getSet() == set ? row : kernel.wantedRow(row));
    if (isa<stage::CacheType>(memory.getType()))
      return kernel.cachedHead(memory, row, position(), k.index(0));
    return kernel.address(memory);
  }

private:
  /// Calls `body` with the columns of the thread that has this `number` among `threads`. Those are
  /// vectors if that leaves no thread idle, and no warp partly so.
  void share(Val begin, int64_t count, int64_t grain, Val number, int64_t threads, Body body) {
    const int64_t lanes = lanesFor(count, grain, threads);
    const int64_t width = std::max<int64_t>(lanes, 1);
    // From 0, so that LLVM sees how often it runs.
    k.loop(0, count, threads * width, [&](Val first) {
      const Val own = first + number * width;
      if (count % (threads * width) == 0)
        body({begin + own, lanes});
      else
        k.when(own < count, [&] { body({begin + own, lanes}); });
    });
  }

  static int64_t lanesFor(int64_t count, int64_t grain, int64_t threads) {
    for (int64_t lanes = tuning().rowLanes; lanes > 1; lanes /= 2)
      if (grain % lanes == 0 && count % (lanes * WarpSize) == 0 && count >= lanes * threads)
        return lanes;
    return 0;
  }

  void visit(Val begin, int64_t count, int64_t grain, Body body) override {
    share(begin, count, grain, kernel.thread(), kernel.threads(), body);
  }

  Val total(Val begin, int64_t count, Reduction reduction, const Values &values) override {
    return kernel.acrossBlock(
        fold(begin, count, kernel.thread(), kernel.threads(), reduction, values),
        reduction.combine);
  }

  /// A warp takes a run.
  Val totals(Val begin, int64_t runs, int64_t length, Reduction reduction, const Values &values,
             Finish finish) override {
    const Val results = kernel.shared(runs * FloatBytes);
    k.loop(kernel.warp(), runs, kernel.threads() / WarpSize, [&](Val run) {
      const Val own =
          fold(begin + run * length, length, kernel.lane(), WarpSize, reduction, values);
      const Val result = finish(kernel.acrossWarp(own, reduction.combine));
      k.when(kernel.lane().equals(0), [&] { (results + run * FloatBytes).store(result); });
    });
    kernel.barrier();
    return results;
  }

  Val fold(Val begin, int64_t count, Val number, int64_t threads, Reduction reduction,
           const Values &values) {
    const int64_t lanes = lanesFor(count, Chunk, threads);
    const Var own(k.constant(F32, 0, lanes));
    share(begin, count, Chunk, number, threads,
          [&](Columns columns) { own.set(reduction.add(own.get(), values(columns))); });
    return lanes ? own.get().reduce(reduction.combine) : own.get();
  }

  stage::RowSet set;
  Val row;
};

} // namespace

RowPlan RowPlan::after(stage::RowsOp op, ValueRange results, int64_t slices, int64_t threads) {
  bool isAligned = canCut(op, slices);
  for (const auto [argument, memory] : llvm::zip_equal(op.getBody().getArguments(), op.getInputs()))
    if (llvm::is_contained(results, memory))
      isAligned &= llvm::none_of(argument.getUses(), [](OpOperand &use) {
        return !isa<stage::YieldOp>(use.getOwner()) && stage::isReadFromMemory(use);
      });
  return {op, isAligned ? slices : 1, threads};
}

void RowPlan::compute(Kernel &k, Val slice) const {
  BlockWalk walk(k, op, slices, slices == 1 ? k.index(0) : slice);
  RowStage(walk, op).store();
}

void RowPlan::emitKernel(Kernel &k, StringRef suffix, int64_t leastRows) const {
  k.kernel(suffix,
           {.set = stage::RowsOp(op).getRowSet(),
            .leastRows = leastRows,
            .blocksY = slices,
            .threads = threads},
           [&] { compute(k, k.blockY()); });
}

void emitKernels(Kernel &k, stage::RowsOp op) {
  const int64_t slices = slicesOf(op, /*mostWithoutCache=*/1);
  const int64_t widest =
      std::ranges::max(llvm::map_to_vector(stage::yieldedBy(op.getBody()), llm::widthOf));
  RowPlan{op, slices,
          std::min<int64_t>(llvm::alignTo(widest / slices, WarpSize), tuning().rowThreads)}
      .emitKernel(k, "", 1);
}

} // namespace ingot::cuda
