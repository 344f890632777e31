// stage.index. A block takes one row, and each of its threads some groups.
#include "compiler/codegen/cuda/Stages.h"
#include "compiler/codegen/kernels/Choice.h"
#include "compiler/codegen/kernels/Math.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

using stage::CacheLayout;

constexpr int64_t Threads = 256;

Val scoreOf(Kernel &k, stage::IndexOp op, Val row, Val position) {
  const stage::CacheType cache = op.getCache().getType();
  const int64_t size = cache.getHeadDim();
  const int64_t bytes = CacheLayout(cache).elementBytes;
  const Val key = k.cachedHead(op.getCache(), row, position, k.index(0)) +
                  position % CacheLayout::BlockPositions * bytes;
  SmallVector<Var> products;
  for (int64_t first = 0; first < stage::rowsOf(op.getQuery()).getWidth(); first += size)
    products.emplace_back(k.constant(F32, 0));
  k.loop(0, size, 1, [&](Val column) {
    const Val own = loadCached(k, key + column * (CacheLayout::BlockPositions * bytes), cache, 0);
    const Val query = k.row(op.getQuery(), row) + column * FloatBytes;
    for (const auto [head, product] : llvm::enumerate(products))
      product.set(k.fma((query + head * size * FloatBytes).load(F32), own, product.get()));
  });
  Val sum = k.constant(F32, 0);
  for (const Var &product : products)
    sum = sum + product.get().max(0);
  return sum;
}

} // namespace

void emitKernels(Kernel &k, stage::IndexOp op) {
  const int64_t group = op.getGroupAttr().getInt();
  k.kernel("", {.threads = Threads}, [&] {
    const Val row = k.firstRow();
    const Val whole = (k.position(row) + 1) / group;
    const Val scores = k.row(op.getScores(), row);
    // Floats hold these counts exactly.
    const auto total = [&](Val count) {
      const Val sum = k.acrossBlock(count.to(F32), add);
      k.barrier();
      return sum.to(I32);
    };
    const auto before = [&](Val count) {
      const Val counts = k.shared(Threads * sizeof(int32_t));
      (counts + k.thread() * sizeof(int32_t)).store(count);
      k.barrier();
      const Var sum(k.constant(I32, 0));
      k.loop(0, k.thread(), 1,
             [&](Val other) { sum.set(sum.get() + (counts + other * sizeof(int32_t)).load(I32)); });
      return sum.get();
    };
    const auto score = [&] {
      k.loop(k.thread(), whole, Threads, [&](Val number) {
        (scores + number * FloatBytes).store(scoreOf(k, op, row, number * group + (group - 1)));
      });
      k.barrier();
    };
    chooseGroups(k, {.member = k.thread(), .size = Threads, .total = total, .before = before},
                 whole, stage::rowsOf(op.getOutput()).getWidth() - 1, scores,
                 k.row(op.getOutput(), row), score);
  });
}

} // namespace ingot::cuda
