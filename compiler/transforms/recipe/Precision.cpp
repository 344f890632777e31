#include "compiler/frontend/model/Types.h"
#include "compiler/transforms/recipe/Passes.h"
#include "compiler/transforms/recipe/Rewrite.h"
#include "dialects/llm/SharedCaches.h"

using namespace mlir;

namespace ingot {
#define GEN_PASS_DEF_PRECISIONPASS
#include "compiler/transforms/recipe/Passes.h.inc"

namespace {

using namespace recipe;

void narrowRows(OpOperand &operand, Type target) {
  const auto type = dyn_cast<RankedTensorType>(operand.get().getType());
  if (type && type.getRank() == 2 && type.isDynamicDim(0) && type.getElementType().isF32())
    readRounded(operand, operand.get(), target);
}

void narrowRows(OpOperand &operand, FloatType target) {
  narrowRows(operand, elementType(operand.get().getContext(), target));
}

Type cacheElement(llm::AttentionOp attention, CacheFormat format) {
  MLIRContext *context = attention.getContext();
  if (format == CacheFormat::Int8)
    return llm::Q8Type::get(context, attention.getHeadDimAttr().getInt());
  return elementType(context, format == CacheFormat::F32 ? FloatType::F32 : FloatType::F16);
}

/// Returns whether the matrix was one that the checkpoint has quantized, and is now of floats.
bool retypeMatrix(OpOperand &matrix, const OpTypes &types, Weights &weights) {
  auto weight = matrix.get().getDefiningOp<llm::WeightOp>();
  if (!weight || !types.params ||
      (isa<llm::QuantType>(llm::elementOf(weight)) && !types.dequantizes))
    return false;
  weights.retype(matrix, *types.params);
  return weight.getCarried();
}

void checkPatterns(ModuleOp module, const Policy &policy) {
  std::vector<OpName> names;
  module.walk([&](Operation *op) {
    if (isa_and_present<llm::LlmDialect>(op->getDialect()) && !isa<llm::WeightOp>(op))
      names.push_back(nameOf(op));
  });
  policy.checkPatterns(names);
}

void applyPrecision(func::FuncOp function, const Policy &policy) {
  Weights weights(function);
  for (llm::EmbeddingOp lookup : function.getOps<llm::EmbeddingOp>())
    retypeMatrix(lookup.getTableMutable(), policy.typesOf(nameOf(lookup)), weights);
  for (llm::AttentionOp attention : function.getOps<llm::AttentionOp>()) {
    const Type cache = cacheElement(attention, policy.typesOf(nameOf(attention)).kvCache);
    narrowRows(attention.getKeyMutable(), cache);
    narrowRows(attention.getValueMutable(), cache);
  }
  for (llm::BorrowedAttentionOp borrower : function.getOps<llm::BorrowedAttentionOp>())
    if (llm::AttentionOp lender = llm::lenderOf(borrower))
      borrower.setCache(llm::elementOf(lender.getKey()));
  // Like a router, an indexer is never quantized.
  for (llm::IndexOp index : function.getOps<llm::IndexOp>())
    if (policy.typesOf(nameOf(index)).kvCache != CacheFormat::F32)
      narrowRows(index.getKeyMutable(), FloatType::F16);
  FloatType output = FloatType::F32;
  for (llm::LinearOp linear : function.getOps<llm::LinearOp>()) {
    const OpTypes types = policy.typesOf(nameOf(linear));
    if (linear.getRole() == llm::Role::Head)
      output = types.output;
    if (retypeMatrix(linear.getWeightMutable(), types, weights))
      linear.getInputMutable().set(unpermuted(linear.getInput()));
    narrowRows(linear.getInputMutable(), types.compute);
  }
  Operation *exit = function.front().getTerminator();
  for (OpOperand &result : exit->getOpOperands())
    if (llm::portOf(function, result.getOperandNumber()) == "logits")
      narrowRows(result, output);
  function.setType(FunctionType::get(function.getContext(), function.getArgumentTypes(),
                                     exit->getOperandTypes()));
  eraseUnused(function);
}

struct Precision : impl::PrecisionPassBase<Precision> {
  using PrecisionPassBase::PrecisionPassBase;

  void runOnOperation() override {
    if (failed(withPolicy(getOperation(), recipe, [&](const Policy &policy) {
          checkPatterns(getOperation(), policy);
          for (func::FuncOp entry : getOperation().getOps<func::FuncOp>())
            if (entry.getBody().hasOneBlock())
              applyPrecision(entry, policy);
        })))
      signalPassFailure();
  }
};

} // namespace

void addPrecisionPass(OpPassManager &passes, const Recipe &recipe) {
  passes.addPass(createPrecisionPass({.recipe = toJson(recipe)}));
}

} // namespace ingot
