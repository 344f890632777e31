#include "compiler/codegen/cuda/Attention.h"

#include "runtime/include/ingot_abi.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

constexpr int64_t TeamQueries = 16;
constexpr int64_t MostTeams = 4;
/// Each needs nearly all the registers that a thread can have.
constexpr int64_t MostWarps = 8;

/// In a launch by runs, the tiles of run j that starts at row f are the blocks from f / rows + j
/// on. No two runs then share a block, and few blocks are left over. Returns the block's run, and
/// its first row, which may lie past that.
std::pair<Range, Val> locateTile(Kernel &k, int64_t rows) {
  const auto firstBlockOf = [&](Val number) { return k.run(number).begin / rows + number; };
  const Var low(k.index(0));
  const Var count(k.runCount());
  const Val bits = k.intrinsic("ctlz", k.type(I32), {k.runCount().to(I32), k.constant(Bool, 0)});
  k.loop(bits.zeroExtend(I64), 32, 1, [&](Val) {
    const Val half = count.get() / 2;
    const Val middle = low.get() + half;
    low.set((firstBlockOf(middle) > k.blockX()).select(low.get(), middle));
    count.set(count.get() - half);
  });
  const Range run = k.run(low.get());
  return {run, run.begin + (k.blockX() - firstBlockOf(low.get())) * rows};
}

} // namespace

int64_t Attention::headsWithin(int64_t most) const {
  int64_t count = std::min(most, group);
  while (group % count != 0)
    --count;
  return count;
}

QueryTile Attention::startTile(const TeamShape &shape, ArrayRef<Query> queries) {
  const auto addresses = llvm::map_to_vector(
      queries, [&](const Query &own) { return headAt(query, own.row, own.head); });
  return {k, format, shape, addresses, scale};
}

void Attention::addBlock(QueryTile &tile, ArrayRef<Query> queries, Range run, Val position,
                         Val end) {
  const KeyBlock block = blockAt(queries.front().row, run, queries.front().head / group,
                                 {position, end.min(position + KeyBlock::Positions)});
  tile.add(block, [&](int64_t half, Val positions, Val scores) {
    const Query &own = queries[half];
    const Val isVisible =
        (positions > (own.visible.begin - 1).to(I32)) & (positions < own.visible.end.to(I32));
    return isVisible.select(finishScores(own.row, run, own.head, positions, scores),
                            -std::numeric_limits<double>::infinity());
  });
}

void Attention::emitTiles(int64_t leastRows) {
  const TeamShape shape(format, TeamQueries, tuning().queryColumns);
  const int64_t teams = std::clamp<int64_t>(MostWarps / shape.warps, 1, MostTeams);
  const int64_t tileHeads = headsWithin(teams * TeamQueries);
  const int64_t tileRows = teams * TeamQueries / tileHeads;
  const Launch launch{.set = stage::rowsOf(query).getSet(),
                      .leastRows = leastRows,
                      .rowsPerBlock = tileRows,
                      .blocksY = heads / tileHeads,
                      .threads = teams * shape.warps * WarpSize,
                      .flags = INGOT_LAUNCH_BY_RUNS};
  k.kernel("many", launch, [&] {
    const std::pair<Range, Val> place = locateTile(k, tileRows);
    const Range run = place.first;
    const Val end = run.end.min(place.second + tileRows);
    // Queries go by row and then by head.
    const auto rowOf = [&](const Operand &number) {
      return place.second + k.index(number) / tileHeads;
    };
    const Val firstQuery = k.warp() / shape.warps * TeamQueries;
    // Teams that meet at barriers must all take the same blocks.
    const bool isAlone = shape.warps == 1;
    const Val firstRow = isAlone ? rowOf(firstQuery) : place.second;
    k.when(firstRow < end, [&] {
      const Val lastRow = isAlone ? rowOf(firstQuery + (TeamQueries - 1)).min(end - 1) : end - 1;
      const auto numberOf = [&](int64_t half) { return firstQuery + groupOf(k) + half * 8; };
      const auto queries = llvm::map_to_vector(llvm::seq(shape.halves), [&](int64_t half) {
        const Val row = rowOf(numberOf(half)).min(end - 1);
        return Query{row, k.blockY() * tileHeads + numberOf(half) % tileHeads,
                     visibleFrom(row, run)};
      });
      QueryTile tile = startTile(shape, queries);
      const Val begin =
          visibleFrom(firstRow, run).begin / KeyBlock::Positions * KeyBlock::Positions;
      const Val horizon = visibleFrom(lastRow, run).end;
      k.loop(begin, horizon, KeyBlock::Positions,
             [&](Val position) { addBlock(tile, queries, run, position, horizon); });
      for (int64_t half = 0; half < shape.halves; ++half) {
        const Query &own = queries[half];
        const Val share =
            k.constant(F32, 1) / divisor(tile.weightSum(half), tile.maximum(half), own.head);
        k.when(rowOf(numberOf(half)) < end, [&] {
          tile.forEachTotal(half, [&](Val column, Val totals) {
            (headAt(output, own.row, own.head) + column * FloatBytes).store(totals * share);
          });
        });
      }
    });
  });
}

} // namespace ingot::cuda
