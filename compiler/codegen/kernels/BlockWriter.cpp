#include "compiler/codegen/kernels/BlockWriter.h"

#include "compiler/codegen/kernels/Math.h"

namespace ingot::kernels {

using stage::Q8Block;

void BlockWriter::storeBlock(Emitter &k, Val values, Val row, Val column) {
  const auto [levels, scale] =
      quantizeValues(k, values, [&](Val sizes) { return acrossBlock(sizes, larger); });
  const auto [firstHalf, secondHalf] = sumHalves(levels);
  const Val block = row + column / Q8Block::Length * Q8Block::Bytes;
  (block + column % Q8Block::Length).store(levels.to(I8));
  oncePerBlock([&] {
    (block + Q8Block::Scale).store(scale);
    (block + Q8Block::Sum).store(storedSum(firstHalf + secondHalf, scale));
    (block + Q8Block::HalfSums).store(storedSum(firstHalf, scale));
    (block + (Q8Block::HalfSums + FloatBytes)).store(storedSum(secondHalf, scale));
  });
}

std::pair<Val, Val> BlockWriter::sumHalves(Val values) {
  constexpr int64_t Half = Q8Block::Length / 2;
  return {values.slice(0, Half).sum(), values.slice(Half, Half).sum()};
}

Val BlockWriter::storedSum(Val sum, Val) { return sum * Q8Block::SumFactor; }

} // namespace ingot::kernels
