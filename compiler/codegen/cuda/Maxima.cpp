// A block finds the largest logit in a part of a row, so that a greedy token needs no copy of all.
#include "compiler/codegen/cuda/Passes.h"
#include "compiler/codegen/cuda/Stages.h"
#include "compiler/codegen/kernels/Math.h"
#include "runtime/include/ingot_abi.h"

using namespace mlir;

namespace ingot::cuda {

void emitMaxima(Kernel &k, Value logits) {
  constexpr int64_t MostParts = 32;
  constexpr int64_t MostThreads = 512;
  static_assert(stage::MaxRows * MostParts * sizeof(IngotGpuMaximum) <= GpuReservedBytes / 2);
  const stage::RowsType type = stage::rowsOf(logits);
  const int64_t width = type.getWidth();
  const int64_t threads = std::min<int64_t>(MostThreads, llvm::alignTo(width, WarpSize));
  const int64_t length = llvm::alignTo(llvm::divideCeil(width, MostParts), threads);
  const Launch launch{.set = type.getSet(),
                      .blocksY = llvm::divideCeilSigned(width, length),
                      .threads = threads,
                      .flags = INGOT_LAUNCH_FINDS_MAXIMA};
  k.kernel("", launch, [&] {
    const Var best(k.constant(F32, -std::numeric_limits<double>::infinity()));
    const Var place(k.constant(I32, 0));
    // Zero times a logit is NaN unless that is finite.
    const Var zero(k.constant(F32, 0));
    k.loop(0, length, threads, [&](Val first) {
      const Val column = (k.blockY() * length + first + k.thread()).min(width - 1);
      const Val address =
          k.row(logits, k.firstRow()) + column * (type.getElement().getIntOrFloatBitWidth() / 8);
      const Val value = loadFloats(k, address, type.getElement(), 0);
      place.set((value > best.get()).select(column.to(I32), place.get()));
      best.set(best.get().max(value));
      zero.set(k.fma(value, 0, zero.get()));
    });
    const Val largest = k.acrossBlock(best.get(), larger);
    const Val candidate = best.get().equals(largest).select(place.get(), INT32_MAX);
    const Val column = k.acrossBlock(candidate.as(F32),
                                     [](Val a, Val b) { return a.as(I32).min(b.as(I32)).as(F32); });
    const Val value = largest + k.acrossBlock(zero.get(), add);
    k.when(k.thread().equals(0), [&] {
      (k.maxima() + (k.firstRow() * launch.blocksY + k.blockY()) * sizeof(IngotGpuMaximum))
          .store(k.pack({value, column}));
    });
  });
}

} // namespace ingot::cuda
