// stage.matmul. A task is one panel of an output, for one block of rows.
#include "compiler/codegen/cpu/Matmul.h"

#include "compiler/codegen/kernels/Epilogue.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

using stage::PanelLayout;

Val rowCount(Kernel &k, stage::MatmulOp op) {
  return k.rowCount(stage::rowsOf(op.getInput()).getSet());
}

void emitBlockTask(Kernel &k, stage::MatmulOp op, Val task) {
  const Val rows = rowCount(k, op);
  const Val block = task / panelsOf(op);
  const Val first = firstRowOf(k, op, block, rows);
  const InputRows input{op.getPartInput(), k.row(op.getInput(), first),
                        firstRowOf(k, op, block + 1, rows) - first};
  locatePanel(k, op, task % panelsOf(op), [&](size_t output, Val panel) {
    emitPanel(k, op, output, panel, input,
              [&](Val number) { return Destination{first + number, panel * PanelLayout::Rows}; });
  });
}

} // namespace

Val firstRowOf(Kernel &k, stage::MatmulOp op, Val block, Val rows) {
  const int64_t tile = tokensPerTile(k.target, op.getPartInput());
  return (block * rows.ceilDiv(tile) / rows.ceilDiv(BlockRows) * tile).min(rows);
}

void emitPanel(Kernel &k, stage::MatmulOp op, size_t output, Val panel, const InputRows &input,
               function_ref<Destination(Val)> destinationOf) {
  SmallVector<Val> products;
  for (const size_t product : op.getProductsOf(output))
    products.push_back(multiplyPanel(k, op.getWeights()[product], panel, input));
  k.loop(0, input.count, 1, [&](Val number) {
    const auto sums = llvm::map_to_vector(products, [&](Val product) {
      return (product + number * PanelSumBytes).load(F32, PanelLayout::Rows);
    });
    const auto [row, column] = destinationOf(number);
    // A vector has a stride of 0, and so is the same for every row.
    storeEpilogue(k, op, output, sums, {column, PanelLayout::Rows},
                  [&](Value memory) { return k.row(memory, row); });
  });
}

Val countTasks(Kernel &k, stage::MatmulOp op) {
  return op.getRoute() ? countExpertTasks(k, op)
                       : rowCount(k, op).ceilDiv(BlockRows) * panelsOf(op);
}

void emitTasks(Kernel &k, stage::MatmulOp op, Val begin, Val end) {
  if (op.getRoute())
    emitExpertTasks(k, op, begin, end);
  else
    k.loop(begin, end, 1, [&](Val task) { emitBlockTask(k, op, task); });
}

} // namespace ingot::cpu
