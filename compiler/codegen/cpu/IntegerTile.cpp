#include "compiler/codegen/cpu/IntegerTile.h"

#include "compiler/codegen/cpu/DotProduct.h"
#include "compiler/codegen/cpu/PanelProduct.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

using stage::PanelLayout;
using stage::Q8Block;

int64_t levelShiftOf(const CpuTarget &target, const PanelLayout &layout) {
  const auto [lowest, highest] = PanelReader::levelRange(layout);
  return levelShift(target, lowest, highest);
}

/// `shift` times the sum of some activations, from that sum as a Q8Block holds it.
Val timesShift(Val heldSum, int64_t shift) {
  const int64_t common = std::gcd(shift, Q8Block::SumFactor);
  return (heldSum >> llvm::Log2_64(-Q8Block::SumFactor / common)) * (-shift / common);
}

} // namespace

IntegerPart PackedPart::read(Kernel &k, const PanelLayout &layout, Val firstRow,
                             int64_t vectors) const {
  const int64_t lanes = k.target.lanes();
  const int64_t shift = levelShiftOf(k.target, layout);
  const auto levels = [=, *this, &k, &layout](int64_t vector, int64_t quad) {
    return PanelReader(k, layout, firstRow + vector * lanes, lanes)
        .quad(lines, firstColumn / 4 + quad, shift);
  };
  // Sub-scales unpack fastest for many rows at once.
  const auto factors = [=, *this, &k, &layout] {
    return PanelReader(k, layout, firstRow, vectors * lanes)
        .factors(block, columnInBlock, 1. / Q8Block::SumFactor);
  };
  return {column, levels, factors, PanelReader::commonShift(layout, shift)};
}

void forEachPart(const PanelWalk &walk, const PanelLayout &layout,
                 function_ref<void(const PackedPart &)> body) {
  walk.forEachBlock([&](Val block, Val blockColumn, int64_t length) {
    // A short last piece is padded with zeros, as are the activations.
    walk.forEachRun(block, length, [&](Val lines, Val column, int64_t) {
      for (int64_t first = 0; first < layout.pieceLength; first += layout.partLength)
        body({block, column + first, blockColumn + column + first, lines, first});
    });
  });
}

IntegerTile::IntegerTile(Kernel &k, const PanelLayout &layout, int64_t tokens, int64_t vectors,
                         Val sums)
    : k(k), layout(layout), tokens(tokens), vectors(vectors), sums(sums) {
  // The float sums are held only if they have room beside as many integer ones.
  if (2 * tokens * vectors <= k.target.registers * 3 / 4)
    for (int64_t n = 0; n < tokens * vectors; ++n)
      held.emplace_back(slot(n).load(F32, k.target.lanes()));
}

int64_t IntegerTile::vectorsFor(const CpuTarget &target, int64_t tokens) {
  int64_t vectors = PanelLayout::Rows / target.lanes();
  while (vectors > 1 && vectors * tokens > target.registers / 2)
    vectors /= 2;
  return vectors;
}

Val IntegerTile::slot(size_t number) const {
  const auto [token, vector] = std::div(static_cast<int64_t>(number), vectors);
  return sums.get() + (token * PanelSumBytes + vector * k.target.lanes() * FloatBytes);
}

/// With VNNI, a group of 32 takes 8 dot products and 2 float multiplications on the same units, so
/// four fifths of their peak is the limit. One scale for more activations would save one of those,
/// but raises the loss of int4-quick on SmolLM2-135M: by 18% for 64 values, and by 58% for 192.
/// Giving some of the work to vpmaddubsw is slower on Zen 4, and Winograd's trick is no faster.
void IntegerTile::add(const IntegerPart &part, ArrayRef<Val> rows) const {
  const int64_t lanes = k.target.lanes();
  const Val block = part.column / Q8Block::Length * Q8Block::Bytes;
  Val values = block;
  Val total = block + Q8Block::Sum;
  if (layout.partLength < Q8Block::Length) {
    values = block + part.column % Q8Block::Length;
    total = block + Q8Block::HalfSums + part.column / layout.partLength % 2 * FloatBytes;
  }
  const auto [lowest, highest] = PanelReader::levelRange(layout);
  const int64_t shift = levelShiftOf(k.target, layout);
  const auto activations = [&](int64_t token) { return rows[token] + values; };
  // Without the pin, LLVM would work on the one number, and then broadcast that from a register.
  const auto heldSumOf = [&](int64_t token) {
    return k.pin((rows[token] + total).load(I32).splat(lanes));
  };
  const auto start = [&](int64_t token) {
    return part.commonShift != 0 ? timesShift(heldSumOf(token), part.commonShift) : Val();
  };
  // LLVM shares no load across the pin of a sum, so a line of high bits would be loaded for each
  // quad. Where the registers hold all levels, they are unpacked before the first sum.
  const int64_t quads = layout.partLength / 4;
  SmallVector<Val> unpacked;
  if (tokens == 1 && !llvm::isPowerOf2_64(layout.heldBits) &&
      vectors * quads <= k.target.registers / 2)
    for (int64_t n = 0; n < vectors * quads; ++n)
      unpacked.push_back(part.levels(n % vectors, n / vectors));
  const auto levels = [&](int64_t vector, int64_t quad) {
    return unpacked.empty() ? part.levels(vector, quad) : unpacked[quad * vectors + vector];
  };
  const SmallVector<Val> products = multiply(k, {.vectors = vectors,
                                                 .tokens = tokens,
                                                 .quads = quads,
                                                 .hasSignedLevels = lowest + shift < 0,
                                                 .highestLevel = highest + shift,
                                                 .levels = levels,
                                                 .activations = activations,
                                                 .start = start});

  const PanelReader::Factors factors = part.factors();
  for (int64_t token = 0; token < tokens; ++token) {
    const Val scale = (rows[token] + block + Q8Block::Scale).load(F32).splat(lanes);
    const Val heldSum = factors.shift || factors.offset ? heldSumOf(token).to(F32) : Val();
    for (int64_t vector = 0; vector < vectors; ++vector) {
      const auto own = [&](Val all) { return all.slice(vector * lanes, lanes); };
      const int64_t n = token * vectors + vector;
      // It is exact, and so the same whether a target shifts its levels or centers them.
      Val product = products[n].to(F32);
      if (factors.shift)
        product = k.fma(own(factors.shift), heldSum, product);
      Val sum = held.empty() ? slot(n).load(F32, lanes) : held[n].get();
      if (factors.offset)
        sum = k.fma(k.fma(own(factors.offset), heldSum, product * own(factors.scale)), scale, sum);
      else
        sum = k.fma(product * scale, own(factors.scale), sum);
      if (held.empty())
        slot(n).store(sum);
      else
        held[n].set(k.pin(sum));
    }
  }
}

void IntegerTile::finish() const {
  for (const auto [n, sum] : llvm::enumerate(held))
    slot(n).store(sum.get());
}

void IntegerTile::moveTo(Val others) const {
  finish();
  sums.set(others);
  for (const auto [n, sum] : llvm::enumerate(held))
    sum.set(slot(n).load(F32, k.target.lanes()));
}

} // namespace ingot::cpu
