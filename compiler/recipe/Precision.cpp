#include "compiler/recipe/Passes.h"
#include "compiler/recipe/Rounding.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace ingot {
#define GEN_PASS_DEF_PRECISIONPASS
#include "compiler/recipe/Passes.h.inc"

namespace {

void narrowRows(OpOperand &operand, Type element) {
  const auto type = dyn_cast<RankedTensorType>(operand.get().getType());
  if (type && type.getRank() == 2 && type.isDynamicDim(0) && type.getElementType().isF32())
    readRounded(operand, operand.get(), element);
}

struct Precision : impl::PrecisionPassBase<Precision> {
  using PrecisionPassBase::PrecisionPassBase;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    Builder builder(function);
    const Type element = llvm::StringSwitch<Type>(dtype.getValue())
                             .Case("fp32", builder.getF32Type())
                             .Case("fp16", builder.getF16Type())
                             .Case("bf16", builder.getBF16Type())
                             .Default(Type());
    if (!element && !dtype.empty()) {
      function.emitError() << "expected the dtype fp32, fp16 or bf16, got " << dtype.getValue();
      signalPassFailure();
      return;
    }
    if (!function.getBody().hasOneBlock())
      return;

    if (element)
      retypeMatrices(function, element);
    if (!element || !element.isF32()) {
      for (llm::AttentionOp attention : function.getOps<llm::AttentionOp>()) {
        narrowRows(attention.getKeyMutable(), builder.getF16Type());
        narrowRows(attention.getValueMutable(), builder.getF16Type());
      }
    }
    if (!element || element.isF32())
      return;
    for (llm::LinearOp linear : function.getOps<llm::LinearOp>())
      narrowRows(linear.getInputMutable(), element);
    Operation *exit = function.front().getTerminator();
    for (OpOperand &logits : exit->getOpOperands())
      narrowRows(logits, element);
    function.setType(builder.getFunctionType(function.getArgumentTypes(), exit->getOperandTypes()));
  }

  static void retypeMatrices(func::FuncOp function, Type element) {
    for (llm::WeightOp weight : function.getOps<llm::WeightOp>()) {
      auto type = cast<RankedTensorType>(weight.getType());
      if (type.getRank() == 2 && !isa<llm::QuantType>(type.getElementType()))
        weight->getResult(0).setType(type.clone(element));
    }
  }
};

} // namespace

void addPrecisionPass(OpPassManager &passes, const Recipe &recipe) {
  passes.addPass(
      createPrecisionPass({.dtype = std::string(recipe.dtype ? spelling(*recipe.dtype) : "")}));
}

} // namespace ingot
