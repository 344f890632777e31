#include "dialects/stage/Layout.h"
#include "dialects/stage/Passes.h"

using namespace mlir;

namespace ingot::stage {
#define GEN_PASS_DEF_PLACEWEIGHTS
#include "dialects/stage/Passes.h.inc"

namespace {

struct PlaceWeights : impl::PlaceWeightsBase<PlaceWeights> {
  void runOnOperation() override {
    end = 0;
    placed.clear();
    const auto entries = getOperation().getOps<func::FuncOp>();
    llvm::for_each(entries, [&](func::FuncOp entry) { placeStreamed(entry); });
    const int64_t streamed = end;
    for (func::FuncOp entry : entries)
      for (WeightOp weight : entry.getOps<WeightOp>())
        append(weight);
    Builder builder(&getContext());
    for (const func::FuncOp entry : entries) {
      entry->setAttr(WeightBytes, builder.getI64IntegerAttr(end));
      entry->setAttr(LookupBytes, builder.getI64IntegerAttr(end - streamed));
    }
  }

  void placeStreamed(func::FuncOp entry) {
    for (Stage stage : entry.getOps<Stage>()) {
      stage->walk([&](MatmulOp matmul) {
        for (size_t output = 0; output < matmul.getOutputs().size(); ++output)
          if (const auto products = matmul.getProductsOf(output); products.size() == 2)
            interleave(matmul.getWeights()[products[0]], matmul.getWeights()[products[1]]);
      });
      if (!isa<EmbedOp>(stage))
        llvm::for_each(memoryOf(stage), [&](Value memory) { append(memory); });
    }
  }

  /// All that decides the bytes of a weight or a constant.
  static Attribute contentsOf(Value value) {
    auto weight = value.getDefiningOp<WeightOp>();
    if (!weight)
      return value.getDefiningOp<ConstantOp>().getValues();
    Builder builder(value.getContext());
    return builder.getArrayAttr(
        {weight.getLabelAttr(), TypeAttr::get(value.getType()),
         builder.getBoolAttr(weight.getCarried()),
         builder.getIndexAttr(static_cast<int64_t>(weight.getFirstRow())),
         builder.getIndexAttr(static_cast<int64_t>(weight.getFirstColumn()))});
  }

  int64_t reserve(int64_t bytes) {
    return std::exchange(end, static_cast<int64_t>(llvm::alignTo(end + bytes, CacheLine)));
  }

  void interleave(Value first, Value second) {
    if (contentsOf(first) == contentsOf(second) || placed.contains(contentsOf(first)) ||
        placed.contains(contentsOf(second)))
      return;
    const PanelLayout layout(first.getType());
    const int64_t stride = layout.panelBytes() + PanelLayout(second.getType()).panelBytes();
    const int64_t offset = reserve(layout.panels() * stride);
    placed[contentsOf(first)] = {.offset = offset, .stride = stride};
    placed[contentsOf(second)] = {.offset = offset + layout.panelBytes(), .stride = stride};
  }

  void append(Value value) {
    if (!isa_and_present<WeightOp, ConstantOp>(value.getDefiningOp()))
      return;
    const auto [entry, isNew] = placed.try_emplace(contentsOf(value));
    if (isNew && cast<ShapedType>(value.getType()).getRank() == 1) {
      // Kernels read a bias a whole panel at a time.
      const auto length = llvm::alignTo(llm::widthOf(value), PanelLayout::Rows);
      entry->second = {.offset = reserve(static_cast<int64_t>(length) * 4), .stride = 0};
    } else if (isNew) {
      const PanelLayout layout(value.getType());
      entry->second = {.offset = reserve(layout.bytes()), .stride = layout.panelBytes()};
    }
    place(value, entry->second);
  }

  int64_t end = 0;
  DenseMap<Attribute, Placement> placed;
};

} // namespace
} // namespace ingot::stage
