#include "dialects/stage/Layout.h"

using namespace mlir;

namespace ingot::stage {
namespace {

int64_t roundUp(int64_t value, int64_t multiple) {
  return llvm::divideCeilSigned(value, multiple) * multiple;
}

int64_t bytesOf(Type type) { return type.getIntOrFloatBitWidth() / 8; }

} // namespace

PanelLayout::PanelLayout(Type matrix)
    : rows(cast<ShapedType>(matrix).getDimSize(0)), columns(cast<ShapedType>(matrix).getDimSize(1)),
      element(cast<ShapedType>(matrix).getElementType()), quant(dyn_cast<llm::QuantType>(element)),
      blockLength(columns) {
  if (!quant) {
    heldBits = element.getIntOrFloatBitWidth();
    partLength = pieceLength = bundleLength = element.isBF16() ? 2 : 1;
    laneBytes = bundleLength * bytesOf(element);
    return;
  }
  if (quant.getSharers() != 0)
    blockLength = std::min(columns, quant.getSharers());
  heldBits = llm::heldBitsOf(quant);
  bundleLength = laneBytes * Packing(heldBits).count;
  if (quant.getSubBits() != 0)
    fields = quant.getOffset() == llm::Offset::None ? 1 : 2;
  scaleBytes = bytesOf(quant.getScale());
  if (quant.getOffset() == llm::Offset::Float)
    offsetBytes = scaleBytes;
  else if (quant.getOffset() == llm::Offset::ZeroPoint && fields == 0)
    offsetBytes = 1;
  pieceLength = bundleLength;
  if (llm::takesInt8Activations(quant))
    pieceLength = quant.getSharers() % Q8Block::Length == 0 ? Q8Block::Length : Q8Block::Length / 2;
  partLength = fields == 0 ? pieceLength : std::min(pieceLength, quant.getGroup());
}

int64_t PanelLayout::padded(int64_t length) const { return roundUp(length, pieceLength); }

int64_t PanelLayout::headerBytes(int64_t length) const {
  if (fields == 0)
    return unitBytes();
  const Packing packing(quant.getSubBits());
  const int64_t count = fields * llvm::divideCeilSigned(padded(length), quant.getGroup());
  return unitBytes() + llvm::divideCeilSigned(count, packing.count) * packing.lines * Rows;
}

int64_t PanelLayout::panelBytes() const {
  return fullBlocks() * blockBytes(blockLength) + (tailLength() ? blockBytes(tailLength()) : 0);
}

int64_t matrixBytes(Operation *function) {
  int64_t bytes = 0;
  function->walk([&](llm::WeightOp weight) {
    if (cast<ShapedType>(weight.getType()).getRank() == 2)
      bytes += PanelLayout(weight.getType()).bytes();
  });
  return bytes;
}

int64_t rowBytes(RowsType type) {
  const int64_t padded = roundUp(type.getWidth(), PanelLayout::Rows);
  return isa<llm::Q8Type>(type.getElement()) ? padded / Q8Block::Length * Q8Block::Bytes
                                             : padded * bytesOf(type.getElement());
}

int64_t rowStride(RowsType type) {
  // An odd number of cache lines spreads the rows of a tile over all sets of the cache.
  return (llvm::divideCeilSigned(rowBytes(type), CacheLine) | 1) * CacheLine;
}

CacheLayout::CacheLayout(CacheType type)
    : hasScales(isa<llm::Q8Type>(type.getElement())),
      elementBytes(hasScales ? 1 : bytesOf(type.getElement())),
      keyBytes(type.getHeadDim() * BlockPositions * elementBytes),
      keyScales((type.getLatent() ? 1 : 2) * keyBytes),
      valueScales(keyScales + (type.getLatent() ? 0 : BlockPositions * 4)),
      headBytes(hasScales ? valueScales + BlockPositions * 4 : keyScales),
      layerBytes(type.getHeads() * headBytes) {}

PartialsLayout::PartialsLayout(PartialsType type)
    : maximumOffset(type.getHeadDim() * 4), sumOffset(maximumOffset + 4),
      partialBytes(roundUp(sumOffset + 4, CacheLine)),
      totalBytes(llvm::divideCeilSigned(type.getPositions(), SpanPositions) * MaxRows *
                 type.getHeads() * partialBytes) {}

} // namespace ingot::stage
