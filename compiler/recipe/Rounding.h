#pragma once

#include "dialects/llm/Llm.h"

namespace ingot {

/// Makes the operand read `input` rounded to `element` (f16, bf16 or `!llm.q8`), through the one
/// `llm.cast` or `llm.quantize` of that value and type.
inline void readRounded(mlir::OpOperand &operand, mlir::Value input, mlir::Type element) {
  const mlir::Type type = llm::rowsType(llm::widthOf(input), element);
  for (mlir::Operation *user : input.getUsers()) {
    if (mlir::isa<llm::CastOp, llm::QuantizeOp>(user) && user->getResult(0).getType() == type &&
        user->isBeforeInBlock(operand.getOwner())) {
      operand.set(user->getResult(0));
      return;
    }
  }
  mlir::OpBuilder builder(input.getContext());
  builder.setInsertionPointAfterValue(input);
  const std::string label =
      input.getDefiningOp()
          ? llm::labelOf(input.getDefiningOp()).str()
          : "argument" + std::to_string(mlir::cast<mlir::BlockArgument>(input).getArgNumber());
  if (mlir::isa<llm::Q8Type>(element))
    operand.set(llm::QuantizeOp::create(builder, input.getLoc(), type, label + ".int8", input));
  else
    operand.set(llm::CastOp::create(builder, input.getLoc(), type,
                                    label + (element.isF16() ? ".fp16" : ".bf16"), input));
}

} // namespace ingot
