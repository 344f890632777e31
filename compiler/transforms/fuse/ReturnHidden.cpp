#include "compiler/transforms/fuse/Passes.h"
#include "dialects/llm/Llm.h"

using namespace mlir;

namespace ingot {
#define GEN_PASS_DEF_RETURNHIDDEN
#include "compiler/transforms/fuse/Passes.h.inc"

namespace {

struct ReturnHidden : impl::ReturnHiddenBase<ReturnHidden> {
  void runOnOperation() override {
    func::FuncOp step = getOperation();
    auto linears = step.getOps<llm::LinearOp>();
    const auto head =
        llvm::find_if(linears, [](llm::LinearOp op) { return op.getRole() == llm::Role::Head; });
    if (head == linears.end())
      return;
    Value hidden = (*head).getInput();
    while (isa_and_present<llm::CastOp, llm::QuantizeOp, llm::PermuteOp>(hidden.getDefiningOp()))
      hidden = hidden.getDefiningOp()->getOperand(0);
    Operation *exit = step.front().getTerminator();
    exit->insertOperands(exit->getNumOperands(), hidden);
    step.setType(
        FunctionType::get(&getContext(), step.getArgumentTypes(), exit->getOperandTypes()));
  }
};

} // namespace
} // namespace ingot
