#include "dialects/llm/Passes.h"
#include "dialects/llm/SharedCaches.h"

using namespace mlir;

namespace ingot::llm {
#define GEN_PASS_DEF_HOISTROWSELECTION
#include "dialects/llm/Passes.h.inc"

namespace {

/// The operands that have a row for each row of the result, and any weights.
MutableArrayRef<OpOperand> ownOperands(Operation *op) {
  return isa<AttentionOp>(op) ? op->getOpOperands().take_front() : op->getOpOperands();
}

bool treatsRowsApart(Operation *op) {
  if (readsEarlierCache(op))
    return true;
  // Tokens and positions cannot be selected.
  const auto isIntegers = [](Value operand) { return elementOf(operand).isInteger(); };
  return isa<LlmDialect>(op->getDialect()) && !isa<WeightOp, InputOp, AcrossRows>(op) &&
         llvm::none_of(op->getOperands(), isIntegers);
}

struct HoistRowSelection : impl::HoistRowSelectionBase<HoistRowSelection> {
  void runOnOperation() override {
    for (const SelectRowsOp select : llvm::to_vector(getOperation().getOps<SelectRowsOp>()))
      hoist(select);
  }

  static void hoist(SelectRowsOp select) {
    // The ops that feed nothing but the selection. Users come before their operands here.
    SetVector<Operation *> narrowed;
    narrowed.insert(select);
    const auto isNarrowed = [&](Operation *op) { return narrowed.contains(op); };
    for (Operation *op = select->getPrevNode(); op; op = op->getPrevNode())
      if (treatsRowsApart(op) && !op->use_empty() && llvm::all_of(op->getUsers(), isNarrowed))
        narrowed.insert(op);

    SetVector<Value> inputs;
    for (Operation *op : narrowed)
      for (const OpOperand &use : ownOperands(op))
        if (Operation *source = use.get().getDefiningOp();
            source && !isa<WeightOp>(source) && !isNarrowed(source))
          inputs.insert(use.get());
    // Only f32 rows can be selected, and an argument of the function has no label to go by.
    const auto takesRowArgument = [&](Operation *op) {
      return llvm::any_of(ownOperands(op), [&](const OpOperand &use) {
        return isa<BlockArgument>(use.get()) && use.get() != select.getRows();
      });
    };
    if (narrowed.size() == 1 || llvm::any_of(narrowed, takesRowArgument) ||
        !llvm::all_of(inputs, [](Value input) { return elementOf(input).isF32(); }))
      return;

    OpBuilder builder(select);
    for (Value input : inputs) {
      builder.setInsertionPointAfterValue(input);
      const Value selected = SelectRowsOp::create(
          builder, input.getLoc(), input.getType(),
          (labelOf(input.getDefiningOp()) + ".wanted").str(), input, select.getRows());
      input.replaceUsesWithIf(selected, [&](OpOperand &use) {
        return isNarrowed(use.getOwner()) &&
               use.getOperandNumber() < ownOperands(use.getOwner()).size();
      });
    }
    select.replaceAllUsesWith(select.getInput());
    select.erase();
  }
};

} // namespace
} // namespace ingot::llm
