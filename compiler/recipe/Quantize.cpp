#include "compiler/recipe/Passes.h"
#include "compiler/recipe/Rounding.h"

#include <set>

using namespace mlir;

namespace ingot {
#define GEN_PASS_DEF_QUANTIZEPASS
#include "compiler/recipe/Passes.h.inc"

namespace {

/// Gives each tensor one `llm.weight` for each type in which it is read.
class Weights {
public:
  void retype(OpOperand &operand, llm::QuantType element) {
    auto weight = operand.get().getDefiningOp<llm::WeightOp>();
    const Type type = cast<RankedTensorType>(weight.getType()).clone(element);
    Value &retyped = known[{weight.getLabelAttr(), type}];
    if (!retyped) {
      OpBuilder builder(weight);
      retyped = llm::WeightOp::create(builder, weight.getLoc(), type, weight.getLabel());
    }
    operand.set(retyped);
  }

private:
  DenseMap<std::pair<Attribute, Type>, Value> known;
};

struct Quantize : impl::QuantizePassBase<Quantize> {
  using QuantizePassBase::QuantizePassBase;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    const llm::QuantType table = quantType(embeddingBits, embeddingGroup, llm::Offset::None);
    const llm::QuantType matrix =
        quantType(linearBits, linearGroup, zeroPoint ? llm::Offset::ZeroPoint : llm::Offset::None);
    if ((embeddingBits != 0 && !table) || (linearBits != 0 && !matrix)) {
      signalPassFailure();
      return;
    }
    if (!function.getBody().hasOneBlock())
      return;

    Weights weights;
    for (llm::EmbeddingOp lookup : function.getOps<llm::EmbeddingOp>())
      if (table && lookup.getLabel() == "embedding" &&
          lookup.getTable().getDefiningOp<llm::WeightOp>())
        weights.retype(lookup.getTableMutable(), table);

    bool usesInt8 = false;
    std::set<int64_t> awkwardGroups;
    for (llm::LinearOp linear : function.getOps<llm::LinearOp>()) {
      auto weight = linear.getWeight().getDefiningOp<llm::WeightOp>();
      if (!weight || isa<llm::Q8Type>(llm::elementOf(linear.getInput())))
        continue;
      const bool claimed = matrix && (linear.getLabel() == "head" ? claimHead : claimBody);
      if (claimed)
        weights.retype(linear.getWeightMutable(), matrix);
      const auto element = dyn_cast<llm::QuantType>(llm::elementOf(linear.getWeight()));
      if (!element)
        continue;
      const bool wantsInt8 = !(claimed ? floatActivations : carriedFloatActivations);
      const bool int8 = wantsInt8 && llm::takesInt8Activations(element);
      usesInt8 |= int8;
      if (wantsInt8 && !int8)
        awkwardGroups.insert(element.getGroup());
      rewireInput(linear, /*dropOrder=*/claimed && weight.getCarried(), int8);
    }
    eraseUnused(function);

    // Through the location, since a remark on the op would print the whole function after it.
    if (usesInt8)
      emitRemark(function.getLoc())
          << "quantized linears take int8 activations; \"activations\": \"float\" in the recipe "
             "is more exact and slower";
    for (const int64_t group : awkwardGroups)
      emitRemark(function.getLoc()) << "groups of " << group
                                    << " take float activations, which is slower; int8 activations "
                                       "need a group size that is a multiple of 16";
  }

  /// Null for 0 bits, and after an error.
  llm::QuantType quantType(unsigned bits, int64_t group, llm::Offset offset) {
    if (bits == 0)
      return {};
    Builder builder(&getContext());
    // A whole row has so few scales that their width costs nothing.
    const Type scale = group == 0 ? builder.getF32Type() : builder.getF16Type();
    return llm::QuantType::getChecked([&] { return emitError(getOperation().getLoc()); },
                                      &getContext(), bits, group, scale, offset, ArrayRef<int>());
  }

  static void rewireInput(llm::LinearOp linear, bool dropOrder, bool int8) {
    Value input = linear.getInput();
    const Type element = int8 ? llm::Q8Type::get(linear.getContext()) : llm::elementOf(input);
    if (auto narrowed = input.getDefiningOp<llm::CastOp>())
      input = narrowed.getInput();
    if (auto permute = input.getDefiningOp<llm::PermuteOp>(); permute && dropOrder)
      input = permute.getInput();
    if (element.isF32())
      linear.getInputMutable().set(input);
    else if (llm::elementOf(input).isF32())
      readRounded(linear.getInputMutable(), input, element);
  }

  static void eraseUnused(func::FuncOp function) {
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(function.front())))
      if (isa<llm::WeightOp, llm::CastOp, llm::PermuteOp>(op) && op.use_empty())
        op.erase();
  }
};

} // namespace

void addQuantizePass(OpPassManager &passes, const Recipe &recipe) {
  QuantizePassOptions options;
  options.carriedFloatActivations = recipe.activations == Activations::Float;
  if (const auto &rule = recipe.embedding) {
    options.embeddingBits = rule->bits;
    options.embeddingGroup = rule->groupSize;
  }
  if (const auto &rule = recipe.linear) {
    options.linearBits = rule->bits;
    options.linearGroup = rule->groupSize;
    options.zeroPoint = rule->zeroPoint;
    options.claimHead = rule->claims != Linears::Body;
    options.claimBody = rule->claims != Linears::Head;
    options.floatActivations = rule->activations == Activations::Float;
  }
  passes.addPass(createQuantizePass(options));
}

} // namespace ingot
