#include "compiler/transforms/recipe/Rewrite.h"

#include "compiler/frontend/model/Types.h"
#include "runtime/support/Error.h"

using namespace mlir;

namespace ingot::recipe {

LogicalResult withPolicy(ModuleOp module, const std::string &option,
                         function_ref<void(const Policy &)> body) {
  try {
    // MLIR takes the outer braces off an option on the command line.
    const Policy policy(
        parseRecipeJson(option.starts_with('{') ? option : "{" + option + "}", "recipe"));
    body(policy);
    return success();
  } catch (const Error &error) {
    return emitError(module.getLoc(), error.what());
  }
}

OpName nameOf(Operation *op) {
  return {.kind = op->getName().stripDialect(),
          .label = llm::labelOf(op),
          .isTokenTable = llm::roleOf(op) == llm::Role::Embedding,
          .isHead = llm::roleOf(op) == llm::Role::Head,
          .isRouter = llm::roleOf(op) == llm::Role::Router,
          .isReadout = llm::roleOf(op) == llm::Role::Readout};
}

void readRounded(OpOperand &operand, Value input, Type element) {
  const Type type = llm::rowsType(llm::widthOf(input), element);
  if (element.isF32()) {
    operand.set(input);
    return;
  }
  for (Operation *user : input.getUsers()) {
    if (isa<llm::CastOp, llm::QuantizeOp>(user) && user->getResult(0).getType() == type &&
        user->isBeforeInBlock(operand.getOwner())) {
      operand.set(user->getResult(0));
      return;
    }
  }
  OpBuilder builder(input.getContext());
  builder.setInsertionPointAfterValue(input);
  const std::string label = input.getDefiningOp()
                                ? llm::labelOf(input.getDefiningOp()).str()
                                : concat("argument", cast<BlockArgument>(input).getArgNumber());
  // Caches and linears may quantize one value in different blocks, and labels must differ.
  std::string again;
  for (const Operation *user : input.getUsers())
    again += isa<llm::QuantizeOp>(user) ? ".again" : "";
  if (isa<llm::Q8Type>(element))
    operand.set(
        llm::QuantizeOp::create(builder, input.getLoc(), type, label + again + ".int8", input));
  else
    operand.set(llm::CastOp::create(builder, input.getLoc(), type,
                                    label + (element.isF16() ? ".fp16" : ".bf16"), input));
}

Value unpermuted(Value input) {
  auto permute = input.getDefiningOp<llm::PermuteOp>();
  return permute ? permute.getInput() : input;
}

Weights::Weights(func::FuncOp function) {
  for (llm::WeightOp weight : function.getOps<llm::WeightOp>())
    if (!weight.getCarried())
      known[{weight.getLabelAttr(), weight.getType()}] = weight;
}

void Weights::retype(OpOperand &operand, const WeightFormat &format) {
  auto weight = operand.get().getDefiningOp<llm::WeightOp>();
  const Type type =
      cast<RankedTensorType>(weight.getType()).clone(elementType(weight.getContext(), format));
  Value &retyped = known[{weight.getLabelAttr(), type}];
  if (!retyped) {
    OpBuilder builder(weight);
    retyped = llm::WeightOp::create(builder, weight.getLoc(), type, weight.getLabel());
  }
  operand.set(retyped);
}

void eraseUnused(func::FuncOp function) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (isa<llm::WeightOp, llm::CastOp, llm::PermuteOp>(op) && op.use_empty())
      op.erase();
}

} // namespace ingot::recipe
