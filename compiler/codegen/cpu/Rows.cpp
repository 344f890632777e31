// stage.rows. A thread takes up to 32 values at a time, whatever the target's vectors hold.
#include "compiler/codegen/cpu/Kernel.h"
#include "compiler/codegen/kernels/RowStage.h"

#include <numeric>

using namespace mlir;

namespace ingot::cpu {
namespace {

using stage::CacheLayout;

constexpr int64_t LeastSliceColumns = 512;
/// The lines that hold their keys then stay in the first cache from row to row.
constexpr int64_t MostHeadsPerTask = 8;
/// So many values take about half a microsecond.
constexpr int64_t LeastTaskValues = 1024;
/// To share less than so many of those would not pay for the barrier.
constexpr int64_t LeastSharedTasks = 4;

/// A task is some rows, and some of their slices.
struct Cut {
  Cut(Kernel &k, stage::RowsOp op) : rows(k.rowCount(op.getRowSet())) {
    int64_t values = 0;
    for (const Value result : stage::yieldedBy(op.getBody()))
      values += llm::widthOf(result);
    slices = slicesOf(op, values / LeastSliceColumns);
    // A key is stored a value at a time, each in a cache line of its own.
    const Val affordable = rows * (op.getCache() ? 4 * values : values) / LeastTaskValues;
    const Val tasks = (affordable < LeastSharedTasks).select(1, affordable.min(k.workers()));
    if (op.getCache()) {
      // Rows of one block share the cache lines of its keys, so one thread should write them.
      const Val isOneSequence = k.sequence(k.index(0)).equals(k.sequence(rows.max(1) - 1));
      rowsPerTask = isOneSequence.select(CacheLayout::BlockPositions, rows * slices / tasks)
                        .min(CacheLayout::BlockPositions)
                        .max(1);
    } else {
      rowsPerTask = rows.ceilDiv(tasks).min(4).max(1);
    }
    rowTasks = rows.ceilDiv(rowsPerTask);
    sliceTasks = tasks.ceilDiv(rowTasks.max(1)).min(slices);
    if (op.getCache())
      sliceTasks = sliceTasks.max(slices / MostHeadsPerTask);
  }

  Val rows;
  int64_t slices;
  Val rowsPerTask;
  Val rowTasks;
  Val sliceTasks;
};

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
  const Cut cut(k, op);
  return cut.rowTasks * cut.sliceTasks;
}

void emitTasks(Kernel &k, stage::RowsOp op, Val begin, Val end) {
  const Cut cut(k, op);
  k.loop(begin, end, 1, [&](Val task) {
    const Val first = task / cut.sliceTasks * cut.rowsPerTask;
    const Val part = task % cut.sliceTasks;
    const Val firstSlice = part * cut.slices / cut.sliceTasks;
    const Val endSlice = (part + 1) * cut.slices / cut.sliceTasks;
    k.loop(first, (first + cut.rowsPerTask).min(cut.rows), 1, [&](Val row) {
      k.loop(firstSlice, endSlice, 1, [&](Val slice) {
        ThreadWalk walk(k, op, row, cut.slices, cut.slices == 1 ? k.index(0) : slice);
        RowStage(walk, op).store();
      });
    });
  });
}

} // namespace ingot::cpu
