// stage.rows. A thread takes up to 32 values at a time, whatever the target's vectors hold.
#include "compiler/codegen/cpu/Kernel.h"
#include "compiler/codegen/kernels/RowStage.h"

#include <numeric>

using namespace mlir;

namespace ingot::cpu {
namespace {

using stage::CacheLayout;

constexpr int64_t HeadsPerTask = 8;

int64_t rowsPerTask(stage::RowsOp op) {
  // Rows of one block share the cache lines of its keys, so one thread should write them.
  return op.getCache() ? CacheLayout::BlockPositions : 4;
}

class ThreadWalk final : public RowWalk {
public:
  ThreadWalk(Kernel &k, stage::RowsOp op, Val row, int64_t slices, Val slice)
      : RowWalk(k, slices, slice), kernel(k), set(op.getRowSet()), row(row) {}

  Val position() override { return kernel.position(row); }

  Val address(Value memory) override {
    if (const auto rows = dyn_cast<stage::RowsType>(memory.getType()))
      return kernel.row(memory, rows.getSet() == set ? row : kernel.wantedRow(row));
    if (!isa<stage::CacheType>(memory.getType()))
      return kernel.address(memory);
    const Val entry = kernel.blockTable(kernel.sequence(row)) +
                      position() / CacheLayout::BlockPositions * sizeof(int32_t);
    return kernel.row(memory, entry.load(I32).to(I64));
  }

  Val acrossChunk(Val values, Combine combine) override { return values.reduce(combine); }

  std::pair<Val, Val> sumHalves(Val values) override {
    return {values.slice(0, Chunk / 2).sum(), values.slice(Chunk / 2, Chunk / 2).sum()};
  }

  Val storedSum(Val sum, Val) override { return sum * stage::Q8Block::SumFactor; }

  void oncePerChunk(function_ref<void()> body) override { body(); }

private:
  void visit(Val begin, int64_t count, int64_t grain, Body body) override {
    const int64_t lanes = std::gcd(grain, Chunk);
    k.loop(begin, begin + count, lanes, [&](Val first) { body({first, lanes}); });
  }

  Val total(Val begin, int64_t count, Reduction reduction, const Values &values) override {
    return fold(begin, count, Chunk, reduction, values);
  }

  Val totals(Val begin, int64_t runs, int64_t length, Reduction reduction, const Values &values,
             Finish finish) override {
    const Val results = kernel.scratch(runs * FloatBytes);
    k.loop(0, runs, 1, [&](Val run) {
      const Val total =
          fold(begin + run * length, length, std::gcd(length, Chunk), reduction, values);
      (results + run * FloatBytes).store(finish(total));
    });
    return results;
  }

  Val fold(Val begin, int64_t count, int64_t lanes, Reduction reduction, const Values &values) {
    const Var sums(k.constant(F32, 0, lanes));
    const int64_t whole = count / lanes * lanes;
    visit(begin, whole, lanes, [&](Columns c) { sums.set(reduction.add(sums.get(), values(c))); });
    if (const Columns rest{begin + whole, lanes}; whole < count)
      sums.set(reduction.add(sums.get(), rest.zeroFrom(begin + count, values(rest))));
    return sums.get().reduce(reduction.combine);
  }

  Kernel &kernel;
  stage::RowSet set;
  Val row;
};

} // namespace

Val countTasks(Kernel &k, stage::RowsOp op) {
  return k.rowCount(op.getRowSet()).ceilDiv(rowsPerTask(op)) * slicesOf(op, HeadsPerTask);
}

void emitTask(Kernel &k, stage::RowsOp op, Val task) {
  const int64_t slices = slicesOf(op, HeadsPerTask);
  const Val first = task / slices * rowsPerTask(op);
  k.loop(first, (first + rowsPerTask(op)).min(k.rowCount(op.getRowSet())), 1, [&](Val row) {
    ThreadWalk walk(k, op, row, slices, task % slices);
    RowStage(walk, op).store();
  });
}

} // namespace ingot::cpu
