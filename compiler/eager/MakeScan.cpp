#include "compiler/eager/MakeScan.h"

#include "compiler/eager/Recurrence.h"
#include "compiler/eager/UncachedAttention.h"

#include "compiler/eager/ErrorModel.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ingot::eager {

namespace {

class RunningMean final : public Scan {
  Rows advance(const Operands &operands, int64_t firstPosition, Rows *bound, Workers &) override {
    putAt(inputs, operands.front(), firstPosition);
    Rows result = zerosLike(operands.front());
    sums = {Rows(1, inputs.width), Rows(1, inputs.width)};
    for (int64_t column = 0; column < inputs.width; ++column) {
      double sum = 0;
      double error = 0;
      for (int64_t position = 0; position < inputs.count; ++position) {
        sum += inputs[position][column];
        error += Unit * (std::abs(sum) + error);
        const auto count = static_cast<double>(position + 1);
        if (position < firstPosition)
          continue;
        result[position - firstPosition][column] = static_cast<float>(sum / count);
        if (bound)
          (*bound)[position - firstPosition][column] = static_cast<float>(3 * error / count);
      }
      sums.values[0][column] = static_cast<float>(sum);
      sums.bound[0][column] = static_cast<float>(2 * error);
    }
    return result;
  }

  ExpectedState exchangeState(const Rows &) override { return sums; }

  Operands gradient(const Rows &slope, const Operands &, Workers &) const override {
    Rows input = zerosLike(slope);
    for (int64_t column = 0; column < slope.width; ++column) {
      float later = 0;
      for (int64_t row = slope.count - 1; row >= 0; --row)
        input[row][column] = later += slope[row][column] / static_cast<float>(row + 1);
    }
    return {input};
  }

  Rows inputs;
  ExpectedState sums;
};

} // namespace

std::unique_ptr<Scan> makeScan(Operation *op, function_ref<std::vector<float>(Value)> vectorOf) {
  return TypeSwitch<Operation *, std::unique_ptr<Scan>>(op)
      .Case([&](llm::ConvolveOp own) {
        return std::make_unique<Convolution>(vectorOf(own.getTaps()));
      })
      .Case([&](llm::DeltaRuleOp own) {
        return std::make_unique<DeltaRule>(llm::widthOf(own.getKey()), own.getKeyDimAttr().getInt(),
                                           llm::widthOf(own), vectorOf(own.getRates()),
                                           own.getTiled(), own.getAdditive());
      })
      .Case([](llm::RunningMeanOp) { return std::make_unique<RunningMean>(); })
      .Case([&](llm::UncachedAttentionOp own) {
        return std::make_unique<UncachedAttention>(UncachedAttention::Settings{
            .headDim = own.getHeadDimAttr().getInt(),
            .scale = own.getScale().convertToFloat(),
            .isCausal = own.getMask() == llm::Mask::Causal,
            .window = own.getWindowAttr().getInt(),
            .bias = own.getBias() ? vectorOf(own.getBias()) : std::vector<float>()});
      })
      .Default([](Operation *) { return nullptr; });
}

} // namespace ingot::eager
