#include "compiler/cpu/PanelWalk.h"

#include "compiler/kernels/PanelReader.h"

namespace ingot::cpu {
namespace {

using stage::CacheLine;
using stage::PanelLayout;

/// A shorter stream gains nothing.
const int64_t LeastStreamBytes = getenv("LS") ? atoi(getenv("LS")) : 16384;
const int64_t MostStreams = getenv("MS") ? atoi(getenv("MS")) : 4;

bool hasOneGroup(const PanelLayout &layout) { return layout.groupLength == layout.columns; }

int64_t streamsOf(const PanelLayout &layout, int64_t run) {
  const int64_t turns = hasOneGroup(layout) ? layout.columns / run : layout.fullGroups();
  for (int64_t streams = MostStreams; streams > 1; --streams)
    if (turns % streams == 0 && layout.panelBytes() / streams >= LeastStreamBytes)
      return streams;
  return 1;
}

} // namespace

PanelWalk::PanelWalk(Kernel &k, const PanelLayout &layout, int64_t run, Val panel, Val firstPass,
                     Val passes)
    : k(k), layout(layout), run(run),
      runBytes(layout.panelBytes() / llvm::divideCeilSigned(layout.columns, run)),
      streams(streamsOf(layout, run)), panel(panel), passes(passes),
      share(k.index(runBytes).ceilDiv(passes)),
      cursor(panel + (firstPass * layout.panelBytes() / passes + layout.panelBytes())) {}

void PanelWalk::forEachGroup(Body body) const {
  kernels::forEachGroup(k, layout, panel, body, hasOneGroup(layout) ? 1 : streams);
}

void PanelWalk::forEachRun(Val group, int64_t length, Body body) const {
  const auto fetchingBody = [&](Val lines, Val column, int64_t count) {
    prefetch(lines);
    body(lines, column, count);
  };
  kernels::forEachRun(k, layout, group, length, run, fetchingBody, hasOneGroup(layout) ? streams : 1);
}

void PanelWalk::prefetch(Val lines) const {
  const auto ahead = [&] {
    // Past its end, a stream goes on in the next panel.
    const int64_t streamBytes = layout.panelBytes() / streams;
    const int64_t distance = getenv("SD") ? atoi(getenv("SD")) : k.target.prefetchBytes();
    const Val isPastEnd = lines.bytesFrom(panel) % streamBytes + distance > streamBytes;
    const Val start = lines + isPastEnd.select(k.index(distance + (streams - 1) * streamBytes), distance);
    for (int64_t offset = 0; offset < runBytes; offset += CacheLine)
      (start + offset).prefetch();
  };
  const auto next = [&] {
    const Val start = cursor.get();
    k.loop(0, share, CacheLine, [&](Val offset) { (start + offset).prefetch(); });
    cursor.set(start + share);
  };
  k.when(passes.equals(1), ahead, next);
}

} // namespace ingot::cpu
