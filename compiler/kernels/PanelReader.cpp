#include "compiler/kernels/PanelReader.h"

#include "compiler/kernels/Math.h"

using namespace mlir;

namespace ingot::kernels {
namespace {

constexpr int64_t PanelRows = stage::PanelLayout::Rows;

bool holdsNibbles(const stage::PanelLayout &layout) { return layout.laneWeights == 8; }

/// levels[code], by one selection for each bit of the code.
Val selectLevel(Emitter &k, Val codes, ArrayRef<int> levels) {
  if (levels.size() == 1)
    return k.constant(I8, levels.front(), codes.lanes());
  const size_t half = levels.size() / 2;
  const Val low = selectLevel(k, codes, levels.take_front(half));
  return (codes & half).equals(0).select(low, selectLevel(k, codes, levels.drop_front(half)));
}

/// Counts 0, split, 1, split + 1, and so on.
void loopInStreams(Emitter &k, int64_t count, int64_t split, function_ref<void(Val)> body) {
  if (count == 1)
    body(k.index(0));
  else if (split == 0)
    k.loop(0, count, 1, body);
  else
    k.loop(0, split, 1, [&](Val first) { k.loop(first, count, split, body); });
}

} // namespace

bool PanelReader::hasSignedLevels(const stage::PanelLayout &layout) {
  return !holdsNibbles(layout) || !layout.quant.getLevels().empty();
}

PanelReader::Affine PanelReader::affine(Val group, int64_t levelShift) const {
  const llm::QuantType quant = layout.quant;
  if (!quant)
    return {};
  const Val scale = loadFloats(k, group + row * layout.scaleBytes, quant.getScale(), lanes);
  const Val offsets = group + PanelRows * layout.scaleBytes + row * layout.offsetBytes;
  const int64_t middle = int64_t{1} << (quant.getBits() - 1);
  // The code is the level plus this.
  const int64_t bias = (holdsNibbles(layout) ? 0 : middle) - levelShift;

  if (quant.getOffset() == llm::Offset::ZeroPoint) {
    const double step = quant.getBits() == 8 ? 1 : static_cast<double>(middle) / 64;
    const Val zero = offsets.load(I8, lanes).zeroExtend(I32).to(F32) * -step;
    return {scale, scale * (bias ? zero + bias : zero)};
  }
  if (quant.getOffset() == llm::Offset::Float) {
    const Val offset = loadFloats(k, offsets, quant.getScale(), lanes);
    return {scale, bias ? k.fma(scale, bias, offset) : offset};
  }
  const int64_t shift = quant.getLevels().empty() ? bias - middle : bias;
  return {scale, shift ? scale * shift : Val()};
}

Val PanelReader::quad(Val lines, int64_t n) const {
  const int64_t line = n * 4 / layout.laneWeights;
  const Val bytes = (lines + row * 4 + line * layout.lineBytes()).load(I8, 4 * lanes);
  if (!holdsNibbles(layout))
    return bytes;
  const Val codes = (bytes.as(I32).shiftRightUnsigned(n % 2 * 4) & 0x0f0f0f0f).as(I8);
  const ArrayRef<int> table = layout.quant.getLevels();
  if (table.empty())
    return codes;
  const Val levels = k.lookUp(codes, table);
  return levels ? levels : selectLevel(k, codes, table);
}

Val PanelReader::column(Val lines, int64_t n, const Affine &affine) const {
  if (layout.quant) {
    const Val level = ((quad(lines, n / 4).as(I32) << (24 - 8 * (n % 4))) >> 24).to(F32);
    return affine.offset ? k.fma(level, affine.scale, affine.offset) : level * affine.scale;
  }
  const Val address = lines + row * layout.laneBytes + n / layout.laneWeights * layout.lineBytes();
  if (!layout.element.isBF16())
    return loadFloats(k, address, layout.element, lanes);
  const Val pairs = address.load(I32, lanes);
  return (n % 2 ? pairs & 0xffff0000 : pairs << 16).as(F32);
}

void forEachGroup(Emitter &k, const stage::PanelLayout &layout, Val panel,
                  function_ref<void(Val, Val, int64_t)> body, int64_t split) {
  const int64_t bytes = layout.groupBytes(layout.groupLength);
  loopInStreams(k, layout.fullGroups(), split, [&](Val group) {
    body(panel + group * bytes, group * layout.groupLength, layout.groupLength);
  });
  if (const int64_t tail = layout.tailLength())
    body(panel + layout.fullGroups() * bytes, k.index(layout.columns - tail), tail);
}

void forEachRun(Emitter &k, const stage::PanelLayout &layout, Val group, int64_t length,
                int64_t run, function_ref<void(Val, Val, int64_t)> body, int64_t split) {
  const Val lines = group + layout.headerBytes();
  const int64_t bytes = run / layout.laneWeights * layout.lineBytes();
  const int64_t runs = length / run;
  if (runs > 0)
    loopInStreams(k, runs, split,
                  [&](Val number) { body(lines + number * bytes, number * run, run); });
  if (length % run)
    body(lines + runs * bytes, k.index(runs * run), length % run);
}

} // namespace ingot::kernels
