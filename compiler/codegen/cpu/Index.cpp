// stage.index. A task is one row.
#include "compiler/codegen/cpu/FloatTile.h"
#include "compiler/codegen/cpu/SpanAttention.h"
#include "compiler/codegen/kernels/Choice.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

constexpr int64_t Span = stage::PartialsLayout::SpanPositions;

/// Scores the groups before the position `end`. Keys lie with their positions side by side, so it
/// is quickest to score all, and to keep each group's last.
void scoreGroups(Kernel &k, stage::IndexOp op, Val row, Val end) {
  const stage::CacheType cache = op.getCache().getType();
  const int64_t heads = stage::rowsOf(op.getQuery()).getWidth() / cache.getHeadDim();
  const int64_t group = op.getGroupAttr().getInt();
  const int64_t tile = FloatTile::mostScalars(k.target);
  const CachedHead keys{cache, Kernel::stride(op.getCache()), k.blockTable(k.sequence(row)),
                        k.address(op.getCache())};
  const Val ofHeads = k.scratch(heads * ScoreBytes);
  k.loop(0, end, Span, [&](Val first) {
    const Range range{first, end.min(first + Span)};
    for (int64_t head = 0; head < heads; head += tile)
      scoreKeys(k, keys, range, k.row(op.getQuery(), row) + head * cache.getHeadDim() * FloatBytes,
                std::min(tile, heads - head), ofHeads + head * ScoreBytes);
    k.loop(first + (group - 1), range.end, group, [&](Val last) {
      Val sum = k.constant(F32, 0);
      for (int64_t head = 0; head < heads; ++head)
        sum = sum + (ofHeads + (last - first) * FloatBytes + head * ScoreBytes).load(F32).max(0);
      (k.row(op.getScores(), row) + last / group * FloatBytes).store(sum);
    });
  });
}

} // namespace

Val countTasks(Kernel &k, stage::IndexOp) { return k.rowCount(); }

void emitTask(Kernel &k, stage::IndexOp op, Val task) {
  const int64_t group = op.getGroupAttr().getInt();
  const Val whole = (k.position(task) + 1) / group;
  const auto own = [](Val count) { return count; };
  const auto none = [&](Val) { return k.constant(I32, 0); };
  chooseGroups(k, {.member = k.index(0), .size = 1, .total = own, .before = none}, whole,
               stage::rowsOf(op.getOutput()).getWidth() - 1, k.row(op.getScores(), task),
               k.row(op.getOutput(), task), [&] { scoreGroups(k, op, task, whole * group); });
}

} // namespace ingot::cpu
