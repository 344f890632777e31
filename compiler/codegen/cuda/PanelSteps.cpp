#include "compiler/codegen/cuda/PanelSteps.h"

#include "compiler/codegen/kernels/Math.h"
#include "compiler/codegen/kernels/PanelReader.h"
#include "compiler/frontend/model/Types.h"

#include <map>

using namespace mlir;

namespace ingot::cuda {
namespace {

using stage::PanelLayout;
using stage::Q8Block;
/// A number for each member of a group.
using ByMember = std::array<int64_t, 4>;

constexpr int64_t FloatDepth = 16;
constexpr int64_t EachByte = 0x01010101;

/// As i32. The numbers fit in a byte.
Val ownOf(Kernel &k, ByMember numbers) {
  if (llvm::all_equal(numbers))
    return k.constant(I32, numbers[0]);
  int64_t bytes = 0;
  for (const auto [member, number] : llvm::enumerate(numbers))
    bytes |= number << (8 * member);
  return k.constant(I32, bytes).shiftRightUnsigned(memberOf(k).to(I32) * 8) & 0xff;
}

} // namespace

bool fitsTensorCores(stage::MatmulOp op) {
  const stage::RowsType input = op.getPartInput();
  if (!input.getElement().isF32())
    return true;
  return input.getWidth() % FloatDepth == 0 && llvm::all_of(op.getWeights(), [&](Value matrix) {
           return llm::elementOf(matrix) == input.getRounded();
         });
}

/// Loads the lanes of a thread's rows, in a line that differs by member, and none of them twice.
class PanelSteps::Lines {
public:
  Lines(Kernel &k, const Source &source, int64_t laneBytes)
      : k(k), source(source), bytes(Lanes * laneBytes) {}

  Val load(ByMember lines) {
    Val &words = loaded[lines];
    if (words)
      return words;
    // The part that all share becomes an offset in the instruction.
    const int64_t first = std::ranges::min(lines);
    for (int64_t &line : lines)
      line -= first;
    const Val own = ownOf(k, lines).zeroExtend(I64) * source.lineStride + groupOf(k) * bytes;
    const Val address = source.lines + own + first * source.lineStride;
    return words = address.load(I32, bytes / 4);
  }

  Val load(int64_t first, int64_t spacing) {
    return load({first, first + spacing, first + 2 * spacing, first + 3 * spacing});
  }

private:
  Kernel &k;
  const Source &source;
  int64_t bytes;
  std::map<ByMember, Val> loaded;
};

PanelSteps::PanelSteps(Kernel &k, Value matrix, int64_t mostSteps, bool prefersCentring)
    : layout(matrix.getType()), depth(layout.quant ? layout.partLength : FloatDepth),
      pieces(Pieces::dividing(layout, std::max(mostSteps * depth, layout.pieceLength))),
      piecesPerTurn(std::gcd(pieces.count(), mostSteps * depth / pieces.length)), k(k) {
  if (!prefersCentring || layout.heldBits >= 8 || !layout.quant.getLevels().empty() ||
      layout.quant.getOffset() == llm::Offset::Float)
    return;
  const double step = layout.quant.getOffset() == llm::Offset::ZeroPoint
                          ? std::get<QuantFormat>(formatOf(layout.quant)).zeroPointStep()
                          : 1;
  const auto factor = static_cast<int64_t>(std::max(1.0, 1 / step));
  if (factor << layout.quant.getBits() > -INT8_MIN)
    return;
  levelFactor = factor;
  zeroFactor = static_cast<int64_t>(std::max(1.0, step));
}

bool PanelSteps::needsSums() const {
  return layout.quant && levelFactor == 0 &&
         (layout.quant.getOffset() != llm::Offset::None ||
          PanelReader::commonShift(layout, 0) != 0);
}

Val PanelSteps::turnOffset(Val turn) const {
  const int64_t length = stepsPerTurn() * depth;
  const bool isHalfBlock = layout.quant && length < Q8Block::Length;
  return (isHalfBlock ? turn / 2 : turn) * turnBytes();
}

int64_t PanelSteps::turnBytes() const {
  const int64_t length = stepsPerTurn() * depth;
  return layout.quant ? llvm::divideCeilSigned(length, Q8Block::Length) * Q8Block::Bytes
                      : length * FloatBytes;
}

PanelSteps::InputPlace PanelSteps::locate(Val bytes, Val turn, const Operand &step) const {
  if (!layout.quant)
    return {.values = bytes + k.index(step) * stepBytes()};
  const Val column = turn * (stepsPerTurn() * depth) % Q8Block::Length + k.index(step) * depth;
  const Val block = bytes + column / Q8Block::Length * Q8Block::Bytes;
  return {.values = block + column % Q8Block::Length,
          .scale = block + Q8Block::Scale,
          .sum = depth == Q8Block::Length
                     ? block + Q8Block::Sum
                     : block + Q8Block::HalfSums + column / depth % 2 * FloatBytes};
}

/// Member m gets the four columns of the quad `firstQuad` + m * `spacing`, a byte for each.
Val PanelSteps::codesOf(Lines &lines, int64_t firstQuad, int64_t spacing) const {
  if (layout.heldBits == 8)
    return lines.load(firstQuad, spacing);
  const PanelLayout::Packing packing(layout.heldBits);
  Val codes;
  for (const size_t number : {0, 1}) {
    ByMember line{};
    ByMember shift{};
    ByMember mask{};
    ByMember place{};
    for (size_t member = 0; member < line.size(); ++member) {
      const auto quad = static_cast<int64_t>(firstQuad + member * spacing);
      const PanelLayout::Packing::Part part = packing.partsOf(quad % packing.count).at(number);
      line[member] = quad / packing.count * packing.lines + part.line;
      shift[member] = part.shift;
      mask[member] = (1 << part.bits) - 1;
      place[member] = part.place;
    }
    if (mask == ByMember{})
      continue;
    const Val bits =
        (lines.load(line).shiftRightUnsigned(ownOf(k, shift)) & (ownOf(k, mask) * EachByte))
        << ownOf(k, place);
    codes = codes ? codes | bits : bits;
  }
  return codes;
}

PanelSteps::Weights PanelSteps::read(const Source &source, int64_t stepInPiece) const {
  Lines lines(k, source, layout.laneBytes);
  Weights weights;
  if (!layout.quant) {
    const int64_t first = stepInPiece * depth / layout.bundleLength;
    for (const int64_t half : {0, 1})
      weights.words.push_back(
          layout.element.isBF16()
              ? lines.load(first + half, 2)
              : lines.load(first + 2 * half, 4)
                    .as(I16)
                    .shuffle(lines.load(first + 2 * half + 1, 4).as(I16), {0, 4, 1, 5, 2, 6, 3, 7})
                    .as(I32));
    return weights;
  }

  const PanelReader reader(k, layout, groupOf(k) * Lanes, Lanes);
  const Val column = source.inBlock + stepInPiece * depth;
  const int64_t halves = depth / 16;
  for (int64_t half = 0; half < halves; ++half) {
    const Val codes = codesOf(lines, stepInPiece * depth / 4 + half, halves);
    weights.words.push_back(layout.heldBits == 8 ? codes : reader.levelsOf(codes.as(I8)).as(I32));
  }
  if (levelFactor == 0) {
    const PanelReader::Affine affine = reader.affine(source.header, column);
    weights.scale = affine.scale;
    weights.offset = affine.offset;
    return weights;
  }
  // With 128 more in each byte, none borrows from the next.
  constexpr int64_t Signs = 0x80 * EachByte;
  Val addend = k.constant(I32, Signs + PanelReader::commonShift(layout, 0) * EachByte, Lanes);
  if (layout.quant.getOffset() == llm::Offset::ZeroPoint)
    addend = addend + reader.zeroPoint(source.header, column) * (-zeroFactor * EachByte);
  for (Val &words : weights.words)
    words = (words * levelFactor + addend) ^ Signs;
  weights.scale = reader.factors(source.header, column).scale * (1.0 / levelFactor);
  return weights;
}

Val PanelSteps::loadQuarter(Val values) const {
  const int64_t bytes = stepBytes() / 4;
  const Val words = (values + memberOf(k) * bytes).load(I32, bytes / 4);
  if (layout.quant)
    return words;
  // These were rounded before, so neither way loses a bit.
  if (layout.element.isF16())
    return words.as(F32).to(F16).as(I32);
  return k.pack(2, [&](int64_t pair) {
    return k.intrinsic("nvvm.prmt", k.type(I32),
                       {words[2 * pair], words[2 * pair + 1], k.constant(I32, 0x7632)});
  });
}

PanelSteps::Input PanelSteps::load(const Rows &rows, Val turn, const Operand &step) const {
  Input input{loadQuarter(locate(rows.ofGroup, turn, step).values)};
  if (!layout.quant)
    return input;
  for (const Val row : rows.ofResults) {
    const InputPlace place = locate(row, turn, step);
    // The sum of a whole block follows its scale.
    const bool isOneLoad = needsSums() && depth == Q8Block::Length;
    const Val floats = place.scale.load(F32, isOneLoad ? 2 : 1);
    input.scales.push_back(floats[0]);
    if (needsSums())
      input.sums.push_back(isOneLoad ? floats[1] : place.sum.load(F32));
  }
  return input;
}

PanelSteps::Sums PanelSteps::zeros(Kernel &k) {
  return {Var(k.constant(F32, 0, Lanes)), Var(k.constant(F32, 0, Lanes))};
}

std::array<Val, 2> PanelSteps::multiplyWords(const Weights &weights, Val right,
                                             std::array<Val, 2> sums) const {
  Factor factor = Factor::Int8;
  if (!layout.quant)
    factor = layout.element.isF16() ? Factor::Half : Factor::Bfloat;
  const auto tile = [&](int64_t row) {
    const auto wordsOf = [&](int64_t own) {
      return k.pack(std::ssize(weights.words),
                    [&](int64_t half) { return weights.words[half][own]; });
    };
    return multiplyTiles(k, factor, wordsOf(row), wordsOf(row + 1), right,
                         sums[0].shuffle(sums[1], {row, Lanes + row, row + 1, Lanes + row + 1}));
  };
  const Val first = tile(0);
  const Val second = tile(2);
  return {first.shuffle(second, {0, 2, 4, 6}), first.shuffle(second, {1, 3, 5, 7})};
}

void PanelSteps::multiply(const Weights &weights, const Input &input, const Sums &sums) const {
  if (!layout.quant) {
    const auto results = multiplyWords(weights, input.quarter, {sums[0].get(), sums[1].get()});
    sums[0].set(results[0]);
    sums[1].set(results[1]);
    return;
  }
  addScaled(weights, multiplyWords(weights, input.quarter, startOfProducts()), input, sums);
}

/// An integer sum that starts from the bits of RoundingShift ends as the bits of a float, which is
/// that much too large. One fma takes that away and scales, exactly, if the scale has bits to
/// spare.
std::array<Val, 2> PanelSteps::startOfProducts() const {
  const Val start = k.constant(F32, layout.quant.getScale().isF32() ? 0 : RoundingShift, Lanes);
  return {start.as(I32), start.as(I32)};
}

void PanelSteps::addScaled(const Weights &weights, std::array<Val, 2> products, const Input &input,
                           const Sums &sums) const {
  for (size_t row = 0; row < input.scales.size(); ++row) {
    const Val scaled =
        layout.quant.getScale().isF32()
            ? products.at(row).to(F32) * weights.scale
            : k.fma(products.at(row).as(F32), weights.scale, weights.scale * -RoundingShift);
    Val sum = sums.at(row).get();
    if (weights.offset)
      sum = k.fma(weights.offset, input.sums[row], sum);
    sums.at(row).set(k.fma(scaled, input.scales[row], sum));
  }
}

SmallVector<PanelSteps::Weights> PanelSteps::readTurn(Val panel, Val turn) const {
  SmallVector<Weights> weights;
  for (int64_t number = 0; number < piecesPerTurn; ++number) {
    const Pieces::Piece piece = pieces.at(panel, turn * piecesPerTurn + number);
    for (int64_t step = 0; step < stepsPerPiece(); ++step)
      weights.push_back(read({piece.block, piece.lines, layout.lineBytes(), piece.inBlock}, step));
  }
  return weights;
}

void PanelSteps::multiplyRow(Val panel, Val turn, Val bytes, const Sums &sums) const {
  // Of these, only the words are used.
  const SmallVector<Weights> weights = readTurn(panel, turn);
  const PanelReader reader(k, layout, groupOf(k) * Lanes, Lanes);
  const Val phaseOfColumn = groupOf(k) / 2 % phases();
  for (int64_t first = 0; first < stepsPerTurn(); first += phases()) {
    const Val own = memberOf(k) % phases() + first;
    const Pieces::Piece piece = pieces.at(panel, turn * piecesPerTurn + own / stepsPerPiece());
    const PanelReader::Affine affine =
        reader.affine(piece.block, piece.inBlock + own % stepsPerPiece() * depth);
    const Input input = load({bytes, {bytes}}, turn, own);
    const Val quarter = loadQuarter(locate(bytes, turn, phaseOfColumn + first).values);
    std::array<Val, 2> products = startOfProducts();
    for (int64_t phase = 0; phase < phases(); ++phase)
      products = multiplyWords(weights[first + phase],
                               phaseOfColumn.equals(phase).select(quarter, 0), products);
    addScaled({.scale = affine.scale, .offset = affine.offset}, products, input, sums);
  }
}

} // namespace ingot::cuda
