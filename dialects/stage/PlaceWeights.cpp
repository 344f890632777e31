#include "dialects/stage/Layout.h"
#include "dialects/stage/Passes.h"

using namespace mlir;

namespace ingot::stage {
#define GEN_PASS_DEF_PLACEWEIGHTS
#include "dialects/stage/Passes.h.inc"

namespace {

struct PlaceWeights : impl::PlaceWeightsBase<PlaceWeights> {
  using PlaceWeightsBase::PlaceWeightsBase;

  void runOnOperation() override {
    end = 0;
    placed.clear();
    const auto entries = getOperation().getOps<func::FuncOp>();
    const int64_t expertBytes = expertsFirst ? placeExperts() : 0;
    llvm::for_each(entries, [&](func::FuncOp entry) { placeStreamed(entry); });
    const int64_t streamed = end;
    for (func::FuncOp entry : entries)
      for (WeightOp weight : entry.getOps<WeightOp>())
        append(weight);
    Builder builder(&getContext());
    for (const func::FuncOp entry : entries) {
      entry->setAttr(WeightBytes, builder.getI64IntegerAttr(end));
      entry->setAttr(LookupBytes, builder.getI64IntegerAttr(end - streamed));
      if (expertBytes != 0)
        entry->setAttr(ExpertBytes, builder.getI64IntegerAttr(expertBytes));
    }
  }

  /// Returns their bytes, or 0 if some stage reads one of them without a route.
  int64_t placeExperts() {
    getOperation().walk([&](MatmulOp matmul) {
      if (!matmul.getRoute())
        return;
      interleavePairs(matmul);
      llvm::for_each(matmul.getWeights(), [&](Value matrix) { append(matrix); });
    });
    const auto hasRoute = [](Operation *user) {
      auto matmul = dyn_cast<MatmulOp>(user);
      return matmul && matmul.getRoute();
    };
    const WalkResult shared = getOperation().walk([&](WeightOp weight) {
      return placed.contains(contentsOf(weight)) && !llvm::all_of(weight->getUsers(), hasRoute)
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    });
    return shared.wasInterrupted() ? 0 : end;
  }

  void interleavePairs(MatmulOp matmul) {
    for (size_t output = 0; output < matmul.getOutputs().size(); ++output)
      if (const auto products = matmul.getProductsOf(output); products.size() == 2)
        interleave(matmul.getWeights()[products[0]], matmul.getWeights()[products[1]]);
  }

  void placeStreamed(func::FuncOp entry) {
    for (Stage stage : entry.getOps<Stage>()) {
      stage->walk([&](MatmulOp matmul) { interleavePairs(matmul); });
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
