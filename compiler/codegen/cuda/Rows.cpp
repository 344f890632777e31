// stage.rows. A block of threads takes a row, or some heads of it. A thread has one value at a
// time, and so a warp has a chunk.
#include "compiler/codegen/cuda/Kernel.h"
#include "compiler/codegen/cuda/Tuning.h"
#include "compiler/codegen/kernels/RowStage.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

static_assert(RowWalk::Chunk == WarpSize);

class BlockWalk final : public RowWalk {
public:
  BlockWalk(Kernel &k, stage::RowsOp op, int64_t slices, Val slice)
      : RowWalk(k, slices, slice), kernel(k), set(op.getRowSet()), row(k.firstRow()) {}

  Val position() override { return kernel.position(row); }

  Val address(Value memory) override {
    if (const auto rows = dyn_cast<stage::RowsType>(memory.getType()))
      return kernel.row(memory, rows.getSet() == set ? row : kernel.wantedRow(row));
    if (isa<stage::CacheType>(memory.getType()))
      return kernel.cachedHead(memory, row, position(), k.index(0));
    return kernel.address(memory);
  }

  Val acrossBlock(Val values, Combine combine) override {
    return kernel.acrossWarp(values, combine);
  }

  std::pair<Val, Val> sumHalves(Val values) override {
    const Val half = kernel.acrossWarp(values, add, 1, WarpSize / 2);
    return {half, kernel.acrossWarp(half, add, WarpSize / 2) - half};
  }

  Val storedSum(Val sum, Val scale) override { return sum.to(F32) * scale; }

  void oncePerBlock(function_ref<void()> body) override { k.when(lane().equals(0), body); }

private:
  Val lane() { return kernel.thread() % WarpSize; }

  void visit(Val begin, int64_t count, int64_t, Body body) override {
    k.loop(begin + kernel.thread(), begin + count, kernel.threads(),
           [&](Val column) { body({column, 0}); });
  }

  Val total(Val begin, int64_t count, Reduction reduction, const Values &values) override {
    const Val own =
        fold(begin + kernel.thread(), begin + count, kernel.threads(), reduction, values);
    return kernel.acrossBlock(own, reduction.combine);
  }

  /// A warp takes a run.
  Val totals(Val begin, int64_t runs, int64_t length, Reduction reduction, const Values &values,
             Finish finish) override {
    const Val results = kernel.shared(runs * FloatBytes);
    k.loop(kernel.thread() / WarpSize, runs, kernel.threads() / WarpSize, [&](Val run) {
      const Val first = begin + run * length;
      const Val own = fold(first + lane(), first + length, WarpSize, reduction, values);
      const Val result = finish(kernel.acrossWarp(own, reduction.combine));
      k.when(lane().equals(0), [&] { (results + run * FloatBytes).store(result); });
    });
    kernel.barrier();
    return results;
  }

  Val fold(Val begin, Val end, int64_t step, Reduction reduction, const Values &values) {
    const Var own(k.constant(F32, 0));
    k.loop(begin, end, step,
           [&](Val column) { own.set(reduction.add(own.get(), values({column, 0}))); });
    return own.get();
  }

  Kernel &kernel;
  stage::RowSet set;
  Val row;
};

} // namespace

void emitKernels(Kernel &k, stage::RowsOp op, int64_t leastRows) {
  const int64_t slices = slicesOf(op, /*mostWithoutCache=*/1);
  const int64_t widest =
      std::ranges::max(llvm::map_to_vector(stage::yieldedBy(op.getBody()), llm::widthOf));
  const Launch launch{
      .set = op.getRowSet(),
      .leastRows = leastRows,
      .blocksY = slices,
      .threads = std::min<int64_t>(llvm::alignTo(widest / slices, WarpSize), tuning().rowThreads)};
  k.kernel(leastRows == 1 ? "" : "rows", launch, [&] {
    BlockWalk walk(k, op, slices, k.blockY());
    RowStage(walk, op).store();
  });
}

Val computeInEveryBlock(Kernel &k, stage::RowsOp op, Value output) {
  BlockWalk walk(k, op, 1, k.index(0));
  RowStage rows(walk, op);
  const Val copy = k.shared(Kernel::stride(output));
  rows.store(output, copy);
  k.when(k.blockY().equals(0), [&] { rows.store(); });
  k.barrier();
  return copy;
}

} // namespace ingot::cuda
