// What the two passes of a recipe share.
#pragma once

#include "compiler/transforms/recipe/Policy.h"
#include "dialects/llm/Llm.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingot::recipe {

/// Calls `body` with the policy of a pass's option, and turns a refusal into a diagnostic.
mlir::LogicalResult withPolicy(mlir::ModuleOp module, const std::string &option,
                               llvm::function_ref<void(const Policy &)> body);

OpName nameOf(mlir::Operation *op);

/// Makes the operand read `input` rounded to `element` (f32, f16, bf16 or `!llm.q8`), through the
/// one `llm.cast` or `llm.quantize` of that value and type.
void readRounded(mlir::OpOperand &operand, mlir::Value input, mlir::Type element);

/// `input` in the model's own order of columns, which every weight has that is not `carried`.
mlir::Value unpermuted(mlir::Value input);

/// Gives each tensor one `llm.weight` for each type to which it is converted.
class Weights {
public:
  explicit Weights(mlir::func::FuncOp function);

  /// The operand must read an `llm.weight`.
  void retype(mlir::OpOperand &operand, const WeightFormat &format);

private:
  llvm::DenseMap<std::pair<mlir::Attribute, mlir::Type>, mlir::Value> known;
};

/// Erases the weights, casts and permutations that nothing reads any more.
void eraseUnused(mlir::func::FuncOp function);

} // namespace ingot::recipe
