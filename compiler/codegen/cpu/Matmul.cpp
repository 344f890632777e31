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

/// Smaller blocks of rows give more tasks, but each goes through the weights again. This is the
/// number with which the busiest worker is done soonest.
Val blockCount(Kernel &k, stage::MatmulOp op) {
  constexpr int64_t Candidates = 8;
  const int64_t tile = tokensPerTile(k.target, op.getPartInput());
  const Val workers = k.workers();
  const Val tiles = rowCount(k, op).ceilDiv(tile);
  const Val fewest = rowCount(k, op).ceilDiv(BlockRows);
  const Var best(fewest);
  const Var least(k.index(std::numeric_limits<int64_t>::max()));
  k.when(tiles > 1, [&] {
    k.loop(fewest, (fewest + Candidates).min(tiles + 1), 1, [&](Val blocks) {
      const Val cost =
          (blocks * panelsOf(op)).ceilDiv(workers) * (tiles.ceilDiv(blocks) * tile + PassRows);
      best.set((cost < least.get()).select(blocks, best.get()));
      least.set(least.get().min(cost));
    });
  });
  return best.get();
}

void emitBlockTask(Kernel &k, stage::MatmulOp op, Val blocks, Val task) {
  const Val rows = rowCount(k, op);
  const Val block = task / panelsOf(op);
  const Val first = firstRowOf(k, op, block, blocks, rows);
  const InputRows input{op.getPartInput(), k.row(op.getInput(), first),
                        firstRowOf(k, op, block + 1, blocks, rows) - first};
  locatePanel(k, op, task % panelsOf(op), [&](size_t output, Val panel) {
    emitPanel(k, op, output, panel, input,
              [&](Val number) { return Destination{first + number, panel * PanelLayout::Rows}; });
  });
}

} // namespace

Val firstRowOf(Kernel &k, stage::MatmulOp op, Val block, Val blocks, Val rows) {
  const int64_t tile = tokensPerTile(k.target, op.getPartInput());
  return (block * rows.ceilDiv(tile) / blocks * tile).min(rows);
}

void emitPanel(Kernel &k, stage::MatmulOp op, size_t output, Val panel, const InputRows &input,
               function_ref<Destination(Val)> destinationOf) {
  SmallVector<Val> products;
  for (const size_t product : op.getProductsOf(output))
    products.push_back(multiplyPanel(k, op.getWeights()[product], panel, input));
  const Value buffer = op.getOutputs()[output];
  const auto store = [&](Val number, Val values) {
    const auto [row, column] = destinationOf(number);
    storeOutput(k, op, output, values, k.row(buffer, row), column);
  };
  // An activation and a quantization are each a long chain of dependent instructions. In a loop of
  // its own, a core can overlap either with those of the next rows.
  const bool takesTwoPasses = isa<llm::Q8Type>(stage::rowsOf(buffer).getElement());
  const auto slotOf = [&](Val number) { return products.front() + number * PanelSumBytes; };
  k.loop(0, input.count, 1, [&](Val number) {
    const auto sums = llvm::map_to_vector(products, [&](Val product) {
      return (product + number * PanelSumBytes).load(F32, PanelLayout::Rows);
    });
    const auto [row, column] = destinationOf(number);
    // A vector has a stride of 0, and so is the same for every row.
    const Val values = computeEpilogue(k, op, output, sums, {column, PanelLayout::Rows},
                                       [&](Value memory) { return k.row(memory, row); });
    if (takesTwoPasses)
      slotOf(number).store(values);
    else
      store(number, values);
  });
  if (takesTwoPasses)
    k.loop(0, input.count, 1,
           [&](Val number) { store(number, slotOf(number).load(F32, PanelLayout::Rows)); });
}

Val countTasks(Kernel &k, stage::MatmulOp op) {
  return op.getRoute() ? countExpertTasks(k, op) : blockCount(k, op) * panelsOf(op);
}

void emitTasks(Kernel &k, stage::MatmulOp op, Val begin, Val end) {
  if (op.getRoute()) {
    emitExpertTasks(k, op, begin, end);
    return;
  }
  const Val blocks = blockCount(k, op);
  k.loop(begin, end, 1, [&](Val task) { emitBlockTask(k, op, blocks, task); });
}

} // namespace ingot::cpu
