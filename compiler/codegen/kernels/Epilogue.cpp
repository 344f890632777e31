#include "compiler/codegen/kernels/Epilogue.h"

#include "compiler/codegen/kernels/Math.h"

using namespace mlir;

namespace ingot::kernels {

Val computeEpilogue(Emitter &k, stage::MatmulOp op, size_t output, ArrayRef<Val> sums,
                    Columns columns, function_ref<Val(Value)> rowOf, Exchange exchange) {
  DenseMap<Value, Val> known;
  for (const auto [product, sum] : llvm::zip_equal(op.getProductsOf(output), sums))
    known[op.getEpilogue().getArgument(product)] = sum;
  const std::function<Val(Value)> compute = [&](Value value) {
    if (known.contains(value))
      return known.at(value);
    Val result;
    if (const auto extra = dyn_cast<BlockArgument>(value))
      result = columns.load(rowOf(op.getExtras()[extra.getArgNumber() - op.getWeights().size()]));
    else if (auto quantize = value.getDefiningOp<llm::QuantizeOp>())
      result = compute(quantize.getInput());
    else if (auto hadamard = value.getDefiningOp<llm::HadamardOp>())
      result = lower(k, hadamard, compute(hadamard.getInput()), columns, exchange);
    else
      result = lower(k, value.getDefiningOp<llm::ValueByValue>(),
                     llvm::map_to_vector(value.getDefiningOp()->getOperands(), compute));
    return known[value] = result;
  };
  return compute(stage::yieldedBy(op.getEpilogue())[output]);
}

void storeOutput(Emitter &k, stage::MatmulOp op, size_t output, Val values, Val row, Val column) {
  const stage::RowsType type = stage::rowsOf(op.getOutputs()[output]);
  if (isa<llm::Q8Type>(type.getElement()))
    BlockWriter().storeBlock(k, values, row, column);
  else
    storeFloats(k, values, type, row, column);
}

int64_t panelsOf(stage::MatmulOp op) {
  int64_t total = 0;
  for (size_t output = 0; output < op.getOutputs().size(); ++output)
    total += panelsOf(op, output);
  return total;
}

void locatePanel(Emitter &k, stage::MatmulOp op, Val panel, function_ref<void(size_t, Val)> body) {
  for (size_t output = 0; output < op.getOutputs().size(); ++output) {
    k.when((panel > -1) & (panel < panelsOf(op, output)), [&] { body(output, panel); });
    panel = panel - panelsOf(op, output);
  }
}

} // namespace ingot::kernels
