#include "compiler/codegen/cuda/QueryTile.h"

#include "compiler/codegen/kernels/Math.h"

#include <numeric>

using namespace mlir;

namespace ingot::cuda {
namespace {

/// Of one product of tiles, and the quarter of those that a thread supplies.
constexpr int64_t Terms = 16;
constexpr int64_t Quarter = Terms / 4;
constexpr int64_t TileWidth = 8;
/// The tiles of a block's scores. Column n of tile j is the position 4n + j.
constexpr int64_t ScoreTiles = KeyBlock::Positions / TileWidth;
constexpr int64_t OwnPositions = KeyBlock::Positions / 4;
/// Queries and weights are scaled to just below this power of two, where f16 loses least of them.
constexpr int64_t HalfExponent = 14;

Element bitsOf(Element element) {
  if (element == F32)
    return I32;
  return element == F16 ? I16 : I8;
}

} // namespace

TeamShape::TeamShape(const HeadFormat &head, int64_t queries, int64_t mostColumns)
    : halves(queries > TileWidth ? 2 : 1),
      // Queries of TF32 take twice the registers.
      warps(llvm::divideCeilSigned(
          head.size, head.element == F16 ? mostColumns : std::min<int64_t>(mostColumns, 64))),
      columns(llvm::divideCeilSigned(head.size, warps * Terms) * Terms) {}

QueryTile::QueryTile(Kernel &k, const HeadFormat &head, const TeamShape &shape,
                     ArrayRef<Val> queries, double scale)
    : k(k), head(head), shape(shape), factor(head.element == F16 ? Factor::Half : Factor::Tf32),
      elementBytes(k.type(head.element).getIntOrFloatBitWidth() / 8),
      run(std::gcd(std::gcd(head.size, shape.columns / TileWidth),
                   std::min(TileWidth, LoadBytes / elementBytes))),
      firstColumn(k.warp() % shape.warps * shape.columns) {
  loadQueries(queries, scale);
  for (int64_t half = 0; half < shape.halves; ++half) {
    // Finite, so that a query that has seen no key yet gives no NaN.
    maxima.emplace_back(k.constant(F32, -std::numeric_limits<float>::max()));
    weightSums.emplace_back(k.constant(F32, 0));
  }
  for (int64_t column = 0; column < shape.columns; column += TileWidth)
    totals.emplace_back(k.constant(F32, 0, 4));
}

QueryTile::Split QueryTile::split(Val floats) {
  if (factor == Factor::Half) {
    const Val high = floats.to(F16);
    return {high.as(I32), (floats - high.to(F32)).to(F16).as(I32)};
  }
  const Val high = roundToTf32(k, floats);
  return {high, roundToTf32(k, floats - high.as(F32))};
}

QueryTile::Split QueryTile::fromStored(Val stored) {
  if (head.element == F32)
    return split(stored.as(F32));
  return {head.element == F16 ? stored.as(I32) : stored.to(I32).to(F32).as(I32)};
}

/// Tensor cores truncate each sum, so the products of low parts may have one of their own.
void QueryTile::multiply(const Left &left, const Split &right, Val &large, Val &small) {
  for (int64_t first = 0; first < right.high.lanes(); first += 2) {
    const auto addTo = [&](Val &sums, Val upper, Val lower, Val other) {
      sums = multiplyTiles(k, factor, upper.slice(first, 2), lower.slice(first, 2),
                           other.slice(first, 2), sums);
    };
    const Val lower = left.size() == 2 ? left[1].high : left[0].low;
    if (left.size() == 2)
      addTo(small, left[0].low, left[1].low, right.high);
    if (right.low)
      addTo(small, left[0].high, lower, right.low);
    addTo(large, left[0].high, lower, right.high);
  }
}

/// `place` is that of the column among the thread's two.
Val QueryTile::resultOf(Val sums, int64_t half, int64_t place) const {
  return shape.halves == 2 ? sums[2 * half + place] : sums[place] + sums[2 + place];
}

/// The bits of some columns of a position. Past the end of the head, they are earlier ones.
Val QueryTile::load(Val line, Val first, int64_t count) {
  const bool isPadded = shape.warps * shape.columns != head.size;
  if (head.size % count == 0)
    return (line + (isPadded ? first.min(head.size - count) : first) * elementBytes)
        .load(bitsOf(head.element), count);
  return k.pack(count, [&](int64_t n) { return load(line, first + n, 1)[0]; });
}

/// The order of the terms is free, and is chosen so that a warp's loads of keys are adjacent.
Val QueryTile::columnOf(int64_t step, int64_t term) {
  return head.keysByColumn ? firstColumn + memberOf(k) + (step * Terms + term * 4)
                           : firstColumn + memberOf(k) * Quarter + (step * Terms + term);
}

void QueryTile::loadQueries(ArrayRef<Val> addresses, double scale) {
  const bool isPadded = shape.warps * shape.columns != head.size;
  queries.resize(shape.columns / Terms);
  for (const Val address : addresses) {
    Val all = k.pack(shape.columns / 4, [&](int64_t n) {
      const Val column = columnOf(n / Quarter, n % Quarter);
      if (!isPadded)
        return (address + column * FloatBytes).load(F32);
      const Val value = (address + column.min(head.size - 1) * FloatBytes).load(F32);
      return (column < head.size).select(value, 0);
    });
    Val undo = k.constant(F32, scale);
    if (factor == Factor::Half) {
      constexpr int64_t Bias = 127;
      constexpr int64_t MantissaBits = 23;
      const Val largest = k.acrossWarp(sizeOf(all).reduce(larger), larger, 1, 4);
      const Val exponent = (largest >> MantissaBits).max(HalfExponent) - (HalfExponent - 1);
      all = all * ((-exponent + 2 * Bias) << MantissaBits).as(F32);
      undo = undo * (exponent << MantissaBits).as(F32);
    }
    scoreFactors.push_back(undo);
    for (const auto [step, left] : llvm::enumerate(queries))
      left.push_back(split(all.slice(static_cast<int64_t>(step) * Quarter, Quarter)));
  }
}

/// For each half, a vector of the thread's positions.
SmallVector<Val> QueryTile::score(const KeyBlock &block) {
  const bool isPadded = shape.warps * shape.columns != head.size;
  const Val lastSlot = block.written.end - block.written.begin - 1;
  const Val firstSlot = groupOf(k) * ScoreTiles;
  // TF32 takes up to three times as many products, whose truncations would add up.
  const bool addsApart = factor == Factor::Tf32;
  SmallVector<Val> large(ScoreTiles, k.constant(F32, 0, 4));
  SmallVector<Val> small = large;
  for (int64_t step = 0; step < std::ssize(queries); ++step) {
    const auto lines = llvm::map_to_vector(llvm::seq(Quarter), [&](int64_t n) {
      if (!head.keysByColumn)
        return load(block.keys + (firstSlot + n).min(lastSlot) * head.keyStride, columnOf(step, 0),
                    Quarter);
      const Val column = isPadded ? columnOf(step, n).min(head.size - 1) : columnOf(step, n);
      return (block.keys + firstSlot * elementBytes + column * head.keyStride)
          .load(bitsOf(head.element), ScoreTiles);
    });
    for (int64_t tile = 0; tile < ScoreTiles; ++tile) {
      const Val keys = head.keysByColumn
                           ? k.pack(Quarter, [&](int64_t term) { return lines[term][tile]; })
                           : lines[tile];
      multiply(queries[step], fromStored(keys), large[tile], (addsApart ? small : large)[tile]);
    }
  }
  if (addsApart)
    for (const auto [sums, rest] : llvm::zip_equal(large, small))
      sums = sums + rest;
  return llvm::map_to_vector(llvm::seq(shape.halves), [&](int64_t half) {
    return k.pack(OwnPositions, [&](int64_t n) {
      return resultOf(large[n % ScoreTiles], half, n / ScoreTiles);
    }) * scoreFactors[half];
  });
}

void QueryTile::addAcrossTeam(MutableArrayRef<Val> scores) {
  constexpr int64_t Bytes = OwnPositions * FloatBytes;
  const int64_t halfBytes = k.threads() * Bytes;
  const Val all = k.shared(shape.halves * halfBytes);
  for (const auto [half, own] : llvm::enumerate(scores))
    (all + k.thread() * Bytes + half * halfBytes).store(own);
  k.barrier();
  const Val first = all + (k.warp() / shape.warps * (shape.warps * WarpSize) + k.lane()) * Bytes;
  for (const auto [half, sum] : llvm::enumerate(scores)) {
    for (int64_t warp = 0; warp < shape.warps; ++warp) {
      const Val part =
          (first + (half * halfBytes + warp * WarpSize * Bytes)).load(F32, OwnPositions);
      sum = warp == 0 ? part : sum + part;
    }
  }
  k.barrier();
}

void QueryTile::add(const KeyBlock &block, Adjust adjust) {
  SmallVector<Val> scores = score(block);
  if (shape.warps > 1)
    addAcrossTeam(scores);
  const Val firstSlot = memberOf(k) * OwnPositions;
  const Val positions = k.laneNumbers(OwnPositions) + (block.written.begin + firstSlot).to(I32);
  const auto scalesAt = [&](Val all) {
    return (all + firstSlot * FloatBytes).load(F32, OwnPositions);
  };
  SmallVector<Val> weights;
  SmallVector<Val> shares;
  for (int64_t half = 0; half < shape.halves; ++half) {
    const Val own = adjust(
        half, positions, block.keyScales ? scores[half] * scalesAt(block.keyScales) : scores[half]);
    const Val before = maxima[half].get();
    const Val largest = before.max(k.acrossWarp(own.reduce(larger), larger, 1, 4));
    maxima[half].set(largest);
    shares.push_back(exp(k, before - largest));
    Val weight = exp(k, own - largest);
    weightSums[half].set(k.fma(weightSums[half].get(), shares.back(), weight.sum()));
    if (block.valueScales)
      weight =
          (positions < block.written.end.to(I32)).select(weight * scalesAt(block.valueScales), 0);
    weights.push_back(factor == Factor::Half ? weight * (1 << HalfExponent) : weight);
  }
  const Val share = k.pack({shares.front(), shares.front(), shares.back(), shares.back()});
  for (const Var &total : totals)
    total.set(total.get() * share);
  addValues(block, weights);
}

/// In each 8 runs of columns, column n of tile r is the column r of run n.
void QueryTile::addValues(const KeyBlock &block, ArrayRef<Val> weights) {
  const Val lastSlot = block.written.end - block.written.begin - 1;
  const Element bits = bitsOf(head.element);
  for (int64_t first = 0; first < OwnPositions; first += Quarter) {
    const Left left =
        llvm::map_to_vector<2>(weights, [&](Val own) { return split(own.slice(first, Quarter)); });
    const Val slot = memberOf(k) * OwnPositions + first;
    // A weight of 0 would not hide the NaN in a slot that has not been written.
    const Val isWritten = k.laneNumbers(Quarter) < (lastSlot - slot + 1).to(I32);
    for (int64_t tile = 0; tile < std::ssize(totals); tile += run) {
      const Val column = firstColumn + groupOf(k) * run + tile * TileWidth;
      SmallVector<Val> lines;
      for (int64_t n = 0; n < Quarter && !head.valuesByColumn; ++n)
        lines.push_back(
            load(block.values + (slot + n).min(lastSlot) * head.valueStride, column, run));
      for (int64_t place = 0; place < run; ++place) {
        const Val values =
            head.valuesByColumn
                ? isWritten.select((block.values + slot * elementBytes +
                                    (column + place).min(head.size - 1) * head.valueStride)
                                       .load(bits, Quarter),
                                   0)
                : k.pack(Quarter, [&](int64_t n) { return lines[n][place]; });
        Val sums = totals[tile + place].get();
        multiply(left, fromStored(values), sums, sums);
        totals[tile + place].set(sums);
      }
    }
  }
}

Val QueryTile::weightSum(int64_t half) {
  return k.acrossWarp(weightSums[half].get(), kernels::add, 1, 4);
}

void QueryTile::forEachTotal(int64_t half, function_ref<void(Val, Val)> use) {
  const double undo = factor == Factor::Half ? 1.0 / (1 << HalfExponent) : 1;
  for (int64_t tile = 0; tile < std::ssize(totals); tile += run) {
    for (const int64_t place : {0, 1}) {
      const Val column = firstColumn + (memberOf(k) * 2 + place) * run + tile * TileWidth;
      const Val own =
          k.pack(run, [&](int64_t n) { return resultOf(totals[tile + n].get(), half, place); });
      k.when(column < head.size, [&] { use(column, own * undo); });
    }
  }
}

} // namespace ingot::cuda
