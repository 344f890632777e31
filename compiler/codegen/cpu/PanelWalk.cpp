#include "compiler/codegen/cpu/PanelWalk.h"

#include "compiler/codegen/cpu/PanelProduct.h"
#include "compiler/codegen/kernels/PanelReader.h"

namespace ingot::cpu {
namespace {

using stage::CacheLine;
using stage::PanelLayout;

/// On Zen 3, two streams speed decoding up by 4 to 11%, and four by no more. Smaller panels lose.
constexpr int64_t LeastSplitBytes = 32768;
constexpr int64_t PageBytes = 4096;
/// Narrower matrices belong to models so small that the caches keep a useful part of them.
constexpr int64_t LeastUncachedColumns = 2048;

bool hasOneBlock(const PanelLayout &layout) { return layout.blockLength == layout.columns; }

/// What the streams take at a turn: a block, or a run if there is only one block.
int64_t turnBytes(const PanelLayout &layout, int64_t run) {
  return hasOneBlock(layout) ? layout.bytesFor(run) : layout.blockBytes(layout.blockLength);
}

/// Streams that take such long turns are no better than one, which must then be fetched far ahead.
bool hasLongTurns(const PanelLayout &layout) {
  return !hasOneBlock(layout) && layout.blockBytes(layout.blockLength) > PageBytes * 3 / 4;
}

/// The turns of the first half, or 0 if there are no halves.
int64_t splitOf(const PanelLayout &layout, int64_t run) {
  if (!hasHalves(layout))
    return 0;
  const int64_t turns = hasOneBlock(layout) ? layout.columns / run : layout.fullBlocks();
  // Streams that lie whole pages apart fight over cache sets, and stall at the same moments.
  const int64_t half = (turns + 1) / 2;
  for (int64_t split = half; split < std::min(turns, half + 16); ++split)
    if ((split * turnBytes(layout, run) + PageBytes / 4) % PageBytes >= PageBytes / 2)
      return split;
  return half;
}

} // namespace

bool hasHalves(const PanelLayout &layout) {
  return layout.panelBytes() >= LeastSplitBytes && !hasLongTurns(layout);
}

PanelWalk::PanelWalk(Kernel &k, const PanelLayout &layout, int64_t run, Val panel)
    : k(k), layout(layout), run(run),
      runBytes(layout.panelBytes() / llvm::divideCeilSigned(layout.columns, run)),
      split(splitOf(layout, run)), halfOffset(k.index(0)), panel(panel) {}

PanelWalk::PanelWalk(Kernel &k, const PanelLayout &layout, int64_t run, Val panel, Val firstPass,
                     Val passes)
    : PanelWalk(k, layout, run, panel) {
  this->passes = passes;
  share = k.index(runBytes).ceilDiv(passes);
  cursor.emplace(panel + (firstPass * layout.panelBytes() / passes + layout.panelBytes()));
}

void PanelWalk::forEachBlock(Body body) const {
  const auto inHalves = std::bind_front(&PanelWalk::loopInHalves, this);
  kernels::forEachBlock(k, layout, panel, body, split && !hasOneBlock(layout) ? inHalves : Order());
}

void PanelWalk::forEachRun(Val block, int64_t length, Body body) const {
  const auto fetchingBody = [&](Val lines, Val column, int64_t count) {
    // Each run fetches its share of the block's header too.
    if (cursor)
      prefetch(block + layout.headerBytes(length) + column / run * runBytes);
    body(lines, column, count);
  };
  const auto inHalves = std::bind_front(&PanelWalk::loopInHalves, this);
  kernels::forEachRun(k, layout, block, length, run, fetchingBody,
                      split && hasOneBlock(layout) ? inHalves : Order());
}

/// It ends in the first half's sums, which so get a short last block or run in either order.
void PanelWalk::loopInHalves(int64_t turns, llvm::function_ref<void(Val)> body) const {
  const Val alternates = canReadTwoStreams() ? passes.equals(1) : k.constant(Bool, 0);
  const Val stretch = alternates.select(k.index(1), split);
  k.loop(0, alternates.select(k.index(split), 1), 1, [&](Val round) {
    k.loop(round, 2 * split, split, [&](Val first) {
      k.loop(first, (first + stretch).min(turns), 1, body);
      halfOffset.set(halfOffset.get() ^ BlockSumBytes);
      if (onOtherHalf)
        onOtherHalf();
    });
  });
}

/// On Zen 3, 2 KiB ahead and more is slower than the target's distance. On Zen 5, 3 to 8 KiB are
/// alike. On Zen 4 no distance or kind of fetch gains over 3%, but four rows lose a tenth with
/// none.
void PanelWalk::prefetch(Val place) const {
  const auto ahead = [&] {
    const int64_t distance = hasLongTurns(layout) ? PageBytes : k.target.prefetchBytes();
    Val start = place + distance;
    if (canReadTwoStreams()) {
      // Past its end, a stream goes on in the next panel, and so skips the other stream.
      const int64_t first = split * turnBytes(layout, run);
      const Val here = place.bytesFrom(panel);
      const Val isFirst = here < first;
      const Val end = isFirst.select(k.index(first), layout.panelBytes());
      const Val other = isFirst.select(k.index(layout.panelBytes() - first), first);
      start = start + (here + distance > end).select(other, 0);
    }
    for (int64_t offset = 0; offset < runBytes; offset += CacheLine)
      (start + offset)
          .prefetch(k.target.bypassesCaches() && layout.columns >= LeastUncachedColumns);
  };
  k.when(passes.equals(1), ahead, [&] { fetchShare(k, *cursor, share); });
}

void fetchShare(Kernel &k, const Var &cursor, Val bytes) {
  const Val start = cursor.get();
  k.loop(0, bytes, CacheLine, [&](Val offset) { (start + offset).prefetch(); });
  cursor.set(start + bytes);
}

} // namespace ingot::cpu
