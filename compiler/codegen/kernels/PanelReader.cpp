#include "compiler/codegen/kernels/PanelReader.h"

#include "compiler/codegen/kernels/Math.h"
#include "compiler/frontend/model/Types.h"

using namespace mlir;

namespace ingot::kernels {
namespace {

using Packing = stage::PanelLayout::Packing;

constexpr int64_t PanelRows = stage::PanelLayout::Rows;

bool holdsBytes(const stage::PanelLayout &layout) { return layout.heldBits == 8; }

/// levels[code], by one selection for each bit of the code.
Val selectLevel(Emitter &k, Val codes, ArrayRef<int> levels) {
  if (levels.size() == 1)
    return k.constant(I8, levels.front(), codes.lanes());
  const size_t half = levels.size() / 2;
  const Val low = selectLevel(k, codes, levels.take_front(half));
  return (codes & half).equals(0).select(low, selectLevel(k, codes, levels.drop_front(half)));
}

void loopInOrder(Emitter &k, int64_t count, Order order, function_ref<void(Val)> body) {
  if (order)
    order(count, body);
  else if (count == 1)
    body(k.index(0));
  else
    k.loop(0, count, 1, body);
}

} // namespace

std::pair<int64_t, int64_t> PanelReader::levelRange(const stage::PanelLayout &layout) {
  if (const ArrayRef<int> table = layout.quant.getLevels(); !table.empty())
    return {std::ranges::min(table), std::ranges::max(table)};
  const int64_t count = int64_t{1} << layout.quant.getBits();
  const int64_t lowest = holdsBytes(layout) ? -count / 2 : 0;
  return {lowest, lowest + count - 1};
}

Val PanelReader::field(Val block, Val number, int64_t bias) const {
  const Packing packing(layout.quant.getSubBits());
  const Val bundle =
      block + row + layout.unitBytes() + number / packing.count * (packing.lines * PanelRows);
  const Val within = number % packing.count;
  // x86 cannot shift bytes, so they are shifted four at a time.
  const Element word = lanes % 4 == 0 ? I32 : I8;
  const auto bitsAt = [&](Val position, int64_t count) {
    const Val bytes = (bundle + position / 8 * PanelRows).load(I8, lanes);
    return bytes.as(word).shiftRightUnsigned((position % 8).to(word)).as(I8) &
           static_cast<int8_t>((1 << count) - 1);
  };
  Val value = bitsAt(within * packing.lowBits, packing.lowBits);
  if (packing.highBits != 0) {
    const Val high =
        bitsAt(within * packing.highBits + packing.count * packing.lowBits, packing.highBits);
    value = value | (high.as(word) << packing.lowBits).as(I8);
  }
  return bias ? (value + static_cast<int8_t>(-bias)).to(I32) : value.zeroExtend(I32);
}

int64_t PanelReader::commonShift(const stage::PanelLayout &layout, int64_t levelShift) {
  const llm::QuantType quant = layout.quant;
  const int64_t middle = int64_t{1} << (quant.getBits() - 1);
  const int64_t toCode = (holdsBytes(layout) ? middle : 0) - levelShift;
  const bool isSymmetric = quant.getOffset() == llm::Offset::None && quant.getLevels().empty();
  return isSymmetric ? toCode - middle : toCode;
}

Val PanelReader::offsetsOf(Val block) const {
  return block + PanelRows * layout.scaleBytes + row * layout.offsetBytes;
}

Val PanelReader::zeroPoint(Val block, Val column) const {
  return layout.fields ? field(block, column / layout.quant.getGroup() * layout.fields + 1, 0)
                       : offsetsOf(block).load(I8, lanes).zeroExtend(I32);
}

PanelReader::Factors PanelReader::factors(Val block, Val column, double unit) const {
  const llm::QuantType quant = layout.quant;
  const auto format = std::get<QuantFormat>(formatOf(quant));
  const Val firstField = layout.fields ? column / quant.getGroup() * layout.fields : Val();
  Val scale = loadFloats(k, block + row * layout.scaleBytes, quant.getScale(), lanes);
  if (firstField)
    scale = scale * field(block, firstField, format.subScaleBias()).to(F32);

  if (quant.getOffset() == llm::Offset::ZeroPoint)
    return {.scale = scale,
            .shift = zeroPoint(block, column).to(F32) * (-format.zeroPointStep() * unit)};
  if (quant.getOffset() == llm::Offset::Float) {
    Val offset = loadFloats(k, offsetsOf(block), quant.getScale(), lanes);
    if (firstField)
      offset = offset * field(block, firstField + 1, 0).to(F32);
    return {.scale = scale, .offset = unit == 1 ? offset : offset * unit};
  }
  return {.scale = scale};
}

PanelReader::Affine PanelReader::affine(Val block, Val column) const {
  if (!layout.quant)
    return {};
  auto [scale, shift, offset] = factors(block, column);
  if (const int64_t common = commonShift(layout, /*levelShift=*/0))
    shift = shift ? shift + common : k.constant(F32, common);
  if (!shift || !k.hasFma())
    return {scale, offset, shift};
  return {scale, offset ? k.fma(scale, shift, offset) : scale * shift};
}

Val PanelReader::quad(Val lines, int64_t n, int64_t levelShift) const {
  const Packing packing(layout.heldBits);
  const int64_t within = n % packing.count;
  const auto line = [&](int64_t number) {
    const int64_t offset = layout.bytesFor(4 * (n - within)) + number * layout.lineBytes();
    return (lines + row * 4 + offset).load(I8, 4 * lanes);
  };
  if (holdsBytes(layout))
    return levelShift ? line(0) + static_cast<int8_t>(levelShift) : line(0);

  Val codes;
  for (const Packing::Part &part : packing.partsOf(within)) {
    if (part.bits == 0)
      continue;
    constexpr int64_t EachByte = 0x01010101;
    const Val words = line(part.line).as(I32);
    const int64_t rise = part.place - part.shift;
    const Val bits = (rise > 0 ? words << rise : words.shiftRightUnsigned(-rise)) &
                     ((((1 << part.bits) - 1) << part.place) * EachByte);
    codes = codes ? codes | bits : bits;
  }
  return levelsOf(codes.as(I8), levelShift);
}

Val PanelReader::levelsOf(Val codes, int64_t levelShift) const {
  const auto table = llvm::map_to_vector(layout.quant.getLevels(), [&](int level) {
    return llvm::SignExtend32<8>(level + levelShift);
  });
  if (table.empty())
    return codes;
  const Val levels = k.lookUp(codes, table);
  return levels ? levels : selectLevel(k, codes, table);
}

Val PanelReader::column(Val lines, int64_t n, const Affine &affine) const {
  if (layout.quant) {
    Val level = ((quad(lines, n / 4).as(I32) << (24 - 8 * (n % 4))) >> 24).to(F32);
    if (affine.shift)
      level = level + affine.shift;
    return affine.offset ? k.fma(level, affine.scale, affine.offset) : level * affine.scale;
  }
  const Val address = lines + row * layout.laneBytes + n / layout.bundleLength * layout.lineBytes();
  if (!layout.element.isBF16())
    return loadFloats(k, address, layout.element, lanes);
  const Val pairs = address.load(I32, lanes);
  return (n % 2 ? pairs & 0xffff0000 : pairs << 16).as(F32);
}

void forEachBlock(Emitter &k, const stage::PanelLayout &layout, Val panel,
                  function_ref<void(Val, Val, int64_t)> body, Order order) {
  const int64_t bytes = layout.blockBytes(layout.blockLength);
  loopInOrder(k, layout.fullBlocks(), order, [&](Val block) {
    body(panel + block * bytes, block * layout.blockLength, layout.blockLength);
  });
  if (const int64_t tail = layout.tailLength())
    body(panel + layout.fullBlocks() * bytes, k.index(layout.columns - tail), tail);
}

void forEachRun(Emitter &k, const stage::PanelLayout &layout, Val block, int64_t length,
                int64_t run, function_ref<void(Val, Val, int64_t)> body, Order order) {
  const Val lines = block + layout.headerBytes(length);
  const int64_t bytes = layout.bytesFor(run);
  const int64_t runs = length / run;
  if (runs > 0)
    loopInOrder(k, runs, order,
                [&](Val number) { body(lines + number * bytes, number * run, run); });
  if (length % run)
    body(lines + runs * bytes, k.index(runs * run), length % run);
}

} // namespace ingot::kernels
