#include "compiler/calibrate/Mixes.h"

#include "dialects/llm/Llm.h"

#include <map>

using namespace mlir;

namespace ingot::calibration {
namespace {

/// The bits of a weight in a K-quant, and in what stands for that if a row is no multiple of 256.
using Bits = std::array<double, 2>;
constexpr Bits Q3K = {3.4375, 4.5};
constexpr Bits Q4K = {4.5, 5.5};
constexpr Bits Q5K = {5.5, 6};
constexpr Bits Q6K = {6.5625, 8.5};

bool followsAttention(Operation *linear) {
  Operation *source = linear->getOperand(0).getDefiningOp();
  while (isa_and_present<llm::CastOp, llm::QuantizeOp, llm::PermuteOp>(source))
    source = source->getOperand(0).getDefiningOp();
  return isa_and_present<llm::AttentionOp, llm::UncachedAttentionOp>(source);
}

Bits bitsOf(Operation *reader, Calibration::Mix mix, int64_t layers) {
  const std::optional<llm::Role> role = llm::roleOf(reader);
  const int64_t layer = llm::layerOf(reader).value_or(0);
  if (role == llm::Role::Head)
    return Q6K;
  if (role == llm::Role::Router || role == llm::Role::Readout)
    return {32, 32};
  if (mix == Calibration::Mix::Q4KM) {
    const bool isWide =
        layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
    return isWide && (role == llm::Role::Value || role == llm::Role::Down) ? Q6K : Q4K;
  }
  if (role == llm::Role::Value)
    return layer < 2 ? Q5K : Q4K;
  if (role == llm::Role::Down)
    return layer < layers / 16 ? Q5K : Q4K;
  return followsAttention(reader) ? Q4K : Q3K;
}

} // namespace

int64_t bytesInMix(Calibration::Mix mix, func::FuncOp function, int64_t layers) {
  std::map<StringRef, double> tensorBits;
  for (Operation &op : function.front()) {
    llm::WeightOp matrix = llm::matrixOf(&op);
    if (!matrix)
      continue;
    const auto weights = static_cast<double>(cast<ShapedType>(matrix.getType()).getNumElements());
    // A tied matrix counts once, as the head.
    double &bits = tensorBits[matrix.getLabel()];
    bits = std::max(bits, bitsOf(&op, mix, layers).at(llm::widthOf(matrix) % 256 != 0) * weights);
  }
  return static_cast<int64_t>(llvm::sum_of(llvm::make_second_range(tensorBits)) / 8);
}

} // namespace ingot::calibration
