#include "compiler/codegen/cpu/FloatTile.h"

using namespace mlir;

namespace ingot::cpu {

FloatTile::FloatTile(Kernel &k, int64_t scalars, int64_t vectors, int64_t lanes)
    : k(k), scalars(scalars), vectors(vectors), lanes(lanes) {
  for (int64_t i = 0; i < scalars * vectors; ++i)
    sums.emplace_back(k.constant(F32, 0, lanes));
}

int64_t FloatTile::mostScalars(const CpuTarget &target) { return target.lanes() == 16 ? 12 : 6; }

int64_t FloatTile::vectorsFor(const CpuTarget &target, int64_t scalars, int64_t available,
                              int64_t extra) {
  // The shorter side of the tile stays in registers while the longer one passes through one.
  for (int64_t count = available; count > 1; --count)
    if (available % count == 0 &&
        count * (scalars + extra) + std::min(count, scalars) + 1 <= target.registers)
      return count;
  return 1;
}

void FloatTile::accumulate(function_ref<Val(int64_t)> scalar, function_ref<Val(int64_t)> vector,
                           function_ref<Val(Val, Val, Val)> multiplyAdd) {
  SmallVector<Val> broadcasts(scalars);
  SmallVector<Val> loaded(vectors);
  for (int64_t n = 0; n < scalars * vectors; ++n) {
    const int64_t i = vectors <= scalars ? n / vectors : n % scalars;
    const int64_t j = vectors <= scalars ? n % vectors : n / scalars;
    if (!loaded[j])
      loaded[j] = vector(j);
    if (!broadcasts[i])
      broadcasts[i] = scalar(i).splat(lanes);
    const Var &sum = sums[i * vectors + j];
    const Val next = multiplyAdd ? multiplyAdd(loaded[j], broadcasts[i], sum.get())
                                 : k.fma(loaded[j], broadcasts[i], sum.get());
    sum.set(lanes == k.target.lanes() ? k.pin(next) : next);
  }
}

void FloatTile::scale(function_ref<Val(int64_t)> vector) const {
  for (int64_t n = 0; n < scalars * vectors; ++n)
    sums[n].set(sums[n].get() * vector(n % vectors));
}

void FloatTile::store(Val address, int64_t stride) const {
  for (int64_t i = 0; i < scalars; ++i)
    for (int64_t j = 0; j < vectors; ++j)
      (address + (i * stride + j * lanes * FloatBytes)).store(sums[i * vectors + j].get());
}

void FloatTile::load(Val address, int64_t stride) const {
  for (int64_t i = 0; i < scalars; ++i)
    for (int64_t j = 0; j < vectors; ++j)
      sums[i * vectors + j].set((address + (i * stride + j * lanes * FloatBytes)).load(F32, lanes));
}

} // namespace ingot::cpu
