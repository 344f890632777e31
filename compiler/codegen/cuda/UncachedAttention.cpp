// llm.uncached_attention. Keys and values are read where the linears left them.
#include "compiler/codegen/cuda/Attention.h"
#include "compiler/codegen/cuda/Stages.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

class UncachedAttention final : public Attention {
public:
  UncachedAttention(Kernel &k, llm::UncachedAttentionOp op, stage::ScanOp scan, int64_t size)
      : Attention(k, scan.getInputFor(op.getQuery()), scan.getOutput(),
                  {.size = size,
                   .element = F32,
                   .keyStride = Kernel::stride(scan.getInputFor(op.getKey())),
                   .valueStride = Kernel::stride(scan.getInputFor(op.getValue()))},
                  llm::widthOf(op.getKey()) / size, op.getScale().convertToDouble()),
        op(op), scan(scan) {}

private:
  Range visibleFrom(Val row, Range run) override {
    const int64_t window = op.getWindowAttr().getInt();
    const Val position = row - run.begin;
    const Val length = run.end - run.begin;
    const Val begin = window != 0 ? (position - (window - 1)).max(0) : k.index(0);
    if (op.getMask() == llm::Mask::Causal)
      return {begin, position + 1};
    return {begin, window != 0 ? (position + window).min(length) : length};
  }

  KeyBlock blockAt(Val, Range run, Val keyHead, Range written) override {
    const Val row = run.begin + written.begin;
    return {.written = written,
            .keys = headAt(scan.getInputFor(op.getKey()), row, keyHead),
            .values = headAt(scan.getInputFor(op.getValue()), row, keyHead)};
  }

  Val finishScores(Val row, Range run, Val head, Val positions, Val scores) override {
    if (!op.getBias())
      return scores;
    const int64_t entries = llm::widthOf(op.getBias()) / heads;
    const Val biases = k.address(scan.getInputFor(op.getBias())) + head * (entries * FloatBytes);
    const Val places =
        (positions + (run.begin - row + entries / 2).to(I32)).max(0).min(entries - 1);
    return scores + k.pack(scores.lanes(), [&](int64_t n) {
      return (biases + places[n].zeroExtend(I64) * FloatBytes).load(F32);
    });
  }

  llm::UncachedAttentionOp op;
  stage::ScanOp scan;
};

} // namespace

void emitKernels(Kernel &k, llm::UncachedAttentionOp op) {
  UncachedAttention(k, op, cast<stage::ScanOp>(op->getParentOp()), op.getHeadDimAttr().getInt())
      .emitTiles(/*leastRows=*/1);
}

} // namespace ingot::cuda
