// stage.attend and stage.merge. In a step of few rows, a tile is some query heads of one row. The
// teams of several blocks take its positions in turn. Each block merges its teams' partials in
// shared memory, and the last block to finish merges those of the blocks.
#include "compiler/codegen/cuda/Attention.h"
#include "compiler/codegen/cuda/Passes.h"
#include "compiler/codegen/cuda/Stages.h"
#include "compiler/codegen/kernels/Choice.h"
#include "compiler/codegen/kernels/Math.h"
#include "runtime/support/Limits.h"

#include <numeric>

using namespace mlir;

namespace ingot::cuda {
namespace {

using stage::CacheLayout;
using stage::PartialsLayout;

constexpr int64_t MostTileHeads = 16;
/// Of a head that one warp takes, where a team has more warps than the tuning asks for.
constexpr int64_t MostColumns = 128;
// There is a counter for each row, and then one for each of its tiles.
static_assert(FewRows * (1 + limits::MaxHeads) * sizeof(int32_t) <= GpuReservedBytes / 2);

HeadFormat formatOf(stage::CacheType cache) {
  const CacheLayout layout(cache);
  const int64_t columnBytes = CacheLayout::BlockPositions * layout.elementBytes;
  const Element floats = cache.getElement().isF32() ? F32 : F16;
  return {.size = cache.getHeadDim(),
          .element = layout.hasScales ? I8 : floats,
          .keysByColumn = true,
          .valuesByColumn = cache.getLatent(),
          .keyStride = columnBytes,
          .valueStride =
              cache.getLatent() ? columnBytes : cache.getHeadDim() * layout.elementBytes};
}

/// Some columns of one head's attention over some positions.
struct Partial {
  Val totals;
  Val maximum;
  Val weightSum;
};

class CachedAttention final : public Attention {
public:
  CachedAttention(Kernel &k, stage::AttendOp op, stage::RowsOp joined)
      : Attention(k, op.getQuery(), op.getOutput(), formatOf(op.getCache().getType()),
                  op.getCache().getType().getHeads(), op.getScale().convertToDouble()),
        op(op), cache(op.getCache().getType()), partials(op.getPartials().getType()),
        tileHeads(headsWithin(MostTileHeads)), tiles(heads / tileHeads),
        shape(format, tileHeads,
              format.size > tuning().spanWarps * tuning().spanColumns ? MostColumns
                                                                      : tuning().spanColumns),
        teams(std::clamp<int64_t>(MostDeclaredBytes / (tileHeads * partials.partialBytes), 1,
                                  std::max<int64_t>(tuning().spanWarps / shape.warps, 1))),
        threads(teams * shape.warps * WarpSize),
        mostBlocks(std::min(tuning().spanBlocks,
                            llvm::divideCeilSigned(op.getPartials().getType().getPositions(),
                                                   PartialsLayout::SpanPositions))) {
    if (joined)
      sequel = RowPlan::after(joined, op.getOutput(), tiles, threads);
  }

  void emit() {
    const Launch launch{.set = stage::rowsOf(query).getSet(),
                        .mostRows = FewRows,
                        .blocksY = tiles,
                        .blocksZ = mostBlocks,
                        .threads = threads,
                        .startsEarly = true};
    k.kernel("few", launch, [&] { attendToRow(k.firstRow()); });
    emitTiles(FewRows + 1);
    if (sequel)
      sequel->emitKernel(k, "rows", FewRows + 1);
  }

private:
  Val rowOfStep(Val row) {
    return stage::rowsOf(query).getSet() == stage::RowSet::All ? row : k.wantedRow(row);
  }

  Range visibleFrom(Val row, Range) override {
    const int64_t window = op.getWindowAttr().getInt();
    const Val position = k.position(rowOfStep(row));
    return {window != 0 ? (position - (window - 1)).max(0) : k.index(0),
            (op.getLooksAhead() ? k.lastVisible(rowOfStep(row)) : position) + 1};
  }

  KeyBlock blockAt(Val row, Range, Val keyHead, Range written) override {
    const Val keys = k.cachedHead(op.getCache(), rowOfStep(row), written.begin, keyHead);
    return {.written = written,
            .keys = keys,
            .values = format.valuesByColumn ? keys : keys + cache.keyBytes,
            .keyScales = cache.hasScales ? keys + cache.keyScales : Val(),
            .valueScales = cache.hasScales ? keys + cache.valueScales : Val()};
  }

  Val finishScores(Val row, Range, Val, Val positions, Val scores) override {
    if (const std::optional<APFloat> cap = op.getSoftcap())
      scores = softcap(k, scores, *cap);
    const Value chosen = op.getChosen();
    if (!chosen)
      return scores;
    return hideUnchosen(k, scores,
                        chosenPositions(k, k.row(chosen, row), stage::rowsOf(chosen).getWidth(),
                                        op.getGroupAttr().getInt(), positions[0].zeroExtend(I64),
                                        positions.lanes()));
  }

  Val divisor(Val weightSum, Val maximum, Val head) override {
    return withSink(k, weightSum, maximum, op.getSinks() ? k.address(op.getSinks()) : Val(), head);
  }

  /// How the work is cut depends only on the row's position, and so do the bits.
  void attendToRow(Val row) {
    const Range visible = visibleFrom(row, {});
    const Val begin = visible.begin / KeyBlock::Positions * KeyBlock::Positions;
    const Val blocks = (visible.end - begin).ceilDiv(tuning().spanPositions).min(mostBlocks);
    k.when(k.blockZ() < blocks, [&] {
      const Val ofTeams = k.workspace(teams * tileHeads * partials.partialBytes);
      attendInTeams(row, visible, begin + k.blockZ() * (teams * KeyBlock::Positions), blocks,
                    ofTeams);
      k.mayRelease(Release::AfterLoop);
      k.barrier();
      const auto ofBlock = [&](Val block, Val head) {
        return k.address(op.getPartials()) +
               ((block * k.rowCount() + row) * heads + k.blockY() * tileHeads + head) *
                   partials.partialBytes;
      };
      forEachPart([&](Val head, Val column, int64_t lanes) {
        const Partial own = merge(teams, k.index(teams), column, lanes, [&](Val team) {
          return ofTeams + (team * tileHeads + head) * partials.partialBytes;
        });
        k.when(
            blocks > 1, [&] { storePartial(ofBlock(k.blockZ(), head), column, own); },
            [&] { storeResult(row, head, column, own); });
      });
      const Var isComplete(blocks.equals(1).zeroExtend(I32));
      if (mostBlocks > 1)
        k.when(blocks > 1, [&] {
          k.whenLast(row * tiles + k.blockY() + FewRows, blocks, [&] {
            forEachPart([&](Val head, Val column, int64_t lanes) {
              storeResult(row, head, column,
                          merge(mostBlocks, blocks, column, lanes,
                                [&](Val block) { return ofBlock(block, head); }));
            });
            isComplete.set(k.constant(I32, 1));
          });
        });
      if (sequel)
        k.when(isComplete.get() > 0, [&] { finishRow(row); });
    });
  }

  /// Leaves a partial for each team and head at `target`.
  void attendInTeams(Val row, Range visible, Val begin, Val blocks, Val target) {
    const Val team = k.warp() / shape.warps;
    const Val first = begin + team * KeyBlock::Positions;
    const Val spacing = blocks * (teams * KeyBlock::Positions);
    const Val firstHead = k.blockY() * tileHeads;
    const auto prefetchAt = [&](Val position) {
      k.when((k.thread() % (shape.warps * WarpSize)).equals(0) & (position < visible.end), [&] {
        prefetch(k, blockAt(row, {}, firstHead / group, {position}).keys, k.index(cache.headBytes));
      });
    };
    prefetchAt(first);
    prefetchAt(first + spacing);
    k.awaitInputs();

    const auto headOf = [&](int64_t half) { return groupOf(k) + half * 8; };
    const auto queries = llvm::map_to_vector(llvm::seq(shape.halves), [&](int64_t half) {
      return Query{row, firstHead + headOf(half).min(tileHeads - 1), visible};
    });
    QueryTile tile = startTile(shape, queries);
    // Teams that meet at barriers must all take as many turns.
    const Val left = (visible.end - (shape.warps == 1 ? first : begin)).max(0);
    k.loop(0, left.to(I32).ceilDiv(spacing.to(I32)).zeroExtend(I64), 1, [&](Val turn) {
      prefetchAt(first + (turn + 2) * spacing);
      // A team whose block lies past the end takes the last one again, and sees none of it.
      const Val position = first + turn * spacing;
      SmallVector<Query> own = queries;
      for (Query &each : own)
        each.visible.end = (position < visible.end).select(visible.end, 0);
      const Val last = (visible.end - 1) / KeyBlock::Positions * KeyBlock::Positions;
      addBlock(tile, own, {}, position.min(last), visible.end);
    });
    for (int64_t half = 0; half < shape.halves; ++half) {
      const Val weightSum = tile.weightSum(half);
      const Val own = target + (team * tileHeads + headOf(half)) * partials.partialBytes;
      k.when(headOf(half) < tileHeads, [&] {
        tile.forEachTotal(half, [&](Val column, Val totals) {
          storePartial(own, column, {totals, tile.maximum(half), weightSum});
        });
      });
    }
  }

  /// Shares out the columns of the tile's heads among the threads.
  void forEachPart(function_ref<void(Val head, Val column, int64_t lanes)> body) {
    const int64_t lanes = std::gcd(format.size, tileHeads * format.size > threads ? 2 : 1);
    k.loop(k.thread() * lanes, tileHeads * format.size, threads * lanes,
           [&](Val place) { body(place / format.size, place % format.size, lanes); });
  }

  void storePartial(Val target, Val column, const Partial &partial) {
    (target + column * FloatBytes).store(partial.totals);
    k.when(column.equals(0), [&] {
      (target + partials.maximumOffset).store(partial.maximum);
      (target + partials.sumOffset).store(partial.weightSum);
    });
  }

  /// Of `count` partials. The code is written out for the `most`, so that all loads start at once.
  Partial merge(int64_t most, Val count, Val column, int64_t lanes,
                function_ref<Val(Val)> partialAt) {
    SmallVector<Partial> all;
    for (int64_t number = 0; number < most; ++number) {
      const Val source = partialAt((count - 1).min(number));
      all.push_back({(source + column * FloatBytes).load(F32, lanes),
                     (source + partials.maximumOffset).load(F32),
                     (source + partials.sumOffset).load(F32)});
    }
    Partial merged{k.constant(F32, 0, lanes), all.front().maximum, k.constant(F32, 0)};
    for (const Partial &each : all)
      merged.maximum = merged.maximum.max(each.maximum);
    for (const auto [number, each] : llvm::enumerate(all)) {
      const Val share = (count > number).select(exp(k, each.maximum - merged.maximum), 0);
      merged.totals = k.fma(each.totals, share, merged.totals);
      merged.weightSum = k.fma(each.weightSum, share, merged.weightSum);
    }
    return merged;
  }

  void storeResult(Val row, Val headInTile, Val column, const Partial &whole) {
    const Val head = k.blockY() * tileHeads + headInTile;
    (headAt(output, row, head) + column * FloatBytes)
        .store(whole.totals / divisor(whole.weightSum, whole.maximum, head));
  }

  /// In the block that has completed a tile.
  void finishRow(Val row) {
    const RowPlan &plan = sequel.value();
    if (plan.slices == tiles) {
      k.barrier();
      plan.compute(k, k.blockY());
    } else {
      k.whenLast(row, tiles, [&] { plan.compute(k, k.index(0)); });
    }
  }

  stage::AttendOp op;
  CacheLayout cache;
  PartialsLayout partials;
  int64_t tileHeads;
  int64_t tiles;
  TeamShape shape;
  int64_t teams;
  int64_t threads;
  int64_t mostBlocks;
  std::optional<RowPlan> sequel;
};

} // namespace

void emitKernels(Kernel &k, stage::AttendOp op, stage::RowsOp joined) {
  CachedAttention(k, op, joined).emit();
}

} // namespace ingot::cuda
