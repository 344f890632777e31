// stage.matmul. A block of threads takes some panels of one output, and some rows.
#include "compiler/codegen/cuda/PanelSteps.h"
#include "compiler/codegen/cuda/Product.h"
#include "compiler/codegen/cuda/Stages.h"
#include "compiler/codegen/cuda/WarpWriter.h"
#include "compiler/codegen/kernels/Epilogue.h"
#include "compiler/codegen/kernels/Math.h"
#include "compiler/codegen/kernels/Routing.h"
#include "compiler/codegen/kernels/RowStage.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

using stage::PanelLayout;

constexpr int64_t FloatSlots = 4;
/// An expert has few rows even in a long step.
constexpr int64_t ExpertWarpRows = 32;
constexpr int64_t ExpertRowWarps = 2;

/// The rows that a block multiplies. Without a route, the expert and every choice are 0.
struct Slots {
  struct Slot {
    Val row;
    Val choice;
  };

  Val count;
  Val expert;
  std::function<Slot(Val slot)> at;
};

class MatmulKernels {
public:
  MatmulKernels(Kernel &k, stage::MatmulOp op, stage::RowsOp joined) : k(k), op(op) {
    if (!joined)
      return;
    const int64_t slices = slicesOf(joined, /*mostWithoutCache=*/1);
    const bool hasWholePanels = llvm::all_of(op.getOutputs(), [&](Value output) {
      return stage::rowsOf(output).getWidth() % (slices * PanelLayout::Rows) == 0;
    });
    sequel = RowPlan::after(joined, op.getOutputs(), hasWholePanels && !op.getRoute() ? slices : 1,
                            splitProduct(op, 1)->threads);
  }

  void emit() {
    const bool hasTiles = fitsTensorCores(op);
    if (op.getRoute()) {
      const int64_t most = hasTiles ? FewRows : INT32_MAX;
      emitByRows("one", *splitProduct(op, 1), 1, sequel ? 1 : most);
      if (sequel)
        emitByRows("few", *splitProduct(op, 1), 2, most);
      if (hasTiles)
        emitByExperts(*tileProduct(ExpertWarpRows, ExpertRowWarps));
    } else {
      emitByRows("one", *splitProduct(op, 1), 1, 1);
      constexpr int64_t Few = PanelSteps::InputRows;
      if (hasTiles) {
        emitByRows("few", *splitProduct(op, Few), 2, Few);
        emitByRows("some", *splitProduct(op, 2 * Few), Few + 1, tuning().leastTileRows - 1);
        const bool isGated = op.getWeights().size() > op.getOutputs().size();
        emitByRows("many",
                   isGated ? *tileProduct(tuning().gatedWarpRows, tuning().gatedRowWarps)
                           : *tileProduct(tuning().warpRows, tuning().rowWarps),
                   tuning().leastTileRows, INT32_MAX);
      } else {
        emitByRows("few", *splitProduct(op, FloatSlots), 2, INT32_MAX);
      }
    }
    if (sequel)
      sequel->emitKernel(k, "rows", 2);
  }

private:
  int64_t blocksOf(size_t output, const Product &product) {
    return llvm::divideCeilSigned(panelsOf(op, output), product.panels);
  }

  Launch launchOf(const Product &product) {
    Launch launch{.set = stage::rowsOf(op.getInput()).getSet(),
                  .rowsPerBlock = product.slots,
                  .blocksY = 0,
                  .threads = product.threads,
                  .residentBlocks = product.residentBlocks,
                  .startsEarly = true};
    for (size_t output = 0; output < op.getOutputs().size(); ++output)
      launch.blocksY += blocksOf(output, product);
    return launch;
  }

  /// Calls `body` with the block's output, and its first panel there.
  void locate(const Product &product, function_ref<void(size_t, Val)> body) {
    Val block = k.blockY();
    for (size_t output = 0; output < op.getOutputs().size(); ++output) {
      if (op.getOutputs().size() == 1)
        body(output, block * product.panels);
      else
        k.when((block > -1) & (block < blocksOf(output, product)),
               [&] { body(output, block * product.panels); });
      block = block - blocksOf(output, product);
    }
  }

  /// With a route, a block takes one row and one of its choices, and finds the expert there. So the
  /// host launches the same grid whatever was chosen.
  void emitByRows(StringRef name, const Product &product, int64_t leastRows, int64_t mostRows) {
    Launch launch = launchOf(product);
    launch.leastRows = leastRows;
    launch.mostRows = mostRows;
    launch.blocksZ = op.getChoices();
    k.kernel(name, launch, [&] {
      if (!op.getRoute() && product.panels == 1)
        locate(product, [&](size_t output, Val panel) { prefetchPanel(output, panel); });
      k.awaitInputs();
      const Val choice = op.getRoute() ? k.blockZ() : k.index(0);
      const Slots slots{
          product.slots == 1 ? k.index(1) : (k.rowCount() - k.firstRow()).min(product.slots),
          op.getRoute() ? chosenExpert(k.row(op.getRoute(), k.firstRow()), choice) : k.index(0),
          [&](Val slot) { return Slots::Slot{k.firstRow() + slot, choice}; }};
      multiply(product, slots);
      if (sequel && mostRows == 1)
        finishRow(product, launch.blocksY * launch.blocksZ);
    });
  }

  /// A block takes one expert. It lists the rows that chose it, and goes through them in tiles.
  void emitByExperts(const Product &product) {
    Launch launch = launchOf(product);
    launch.leastRows = FewRows + 1;
    launch.rowsPerBlock = stage::MaxRows;
    launch.blocksZ = op.getExpertsAttr().getInt();
    k.kernel("many", launch, [&] {
      k.awaitInputs();
      const Val list = k.shared(stage::MaxRows * sizeof(int32_t));
      const Val count = listRows(k.blockZ(), list);
      k.loop(0, count, product.slots, [&](Val first) {
        multiply(product,
                 {(count - first).min(product.slots), k.blockZ(), [&](Val slot) {
                    const Val entry = (list + (first + slot) * sizeof(int32_t)).load(I32);
                    return Slots::Slot{k.firstRow() + (entry % stage::MaxRows).zeroExtend(I64),
                                       (entry / stage::MaxRows).zeroExtend(I64)};
                  }});
      });
    });
  }

  /// Returns their number. An entry is the row within the block's, plus MaxRows times the choice.
  Val listRows(Val expert, Val list) {
    constexpr int64_t Groups = stage::MaxRows / WarpSize;
    const Val counts = k.shared(Groups * sizeof(int32_t));
    SmallVector<std::array<Val, 3>> found;
    for (int64_t first = 0; first < stage::MaxRows; first += k.threads()) {
      const Val own = k.thread() + first;
      const Var choice(k.index(-1));
      k.when(k.firstRow() + own < k.rowCount(), [&] {
        k.loop(0, op.getChoices(), 1, [&](Val place) {
          const Val chosen = chosenExpert(k.row(op.getRoute(), k.firstRow() + own), place);
          choice.set(chosen.equals(expert).select(place, choice.get()));
        });
      });
      const Val mask = ballot(k, choice.get() > -1);
      k.when(k.lane().equals(0),
             [&] { (counts + own / WarpSize * sizeof(int32_t)).store(countBits(k, mask)); });
      found.push_back({own, choice.get(), mask});
    }
    k.barrier();
    const Val all = counts.load(I32, Groups);
    for (const std::array<Val, 3> &each : found) {
      const auto [own, choice, mask] = each;
      const Val earlierLanes = (k.constant(I32, 1) << k.lane().to(I32)) - 1;
      const Val place = (k.laneNumbers(Groups) < (own / WarpSize).to(I32)).select(all, 0).sum() +
                        countBits(k, mask & earlierLanes);
      const Val entry = (choice * stage::MaxRows + own).to(I32);
      k.when(choice > -1, [&] { (list + place.zeroExtend(I64) * sizeof(int32_t)).store(entry); });
    }
    k.barrier();
    return all.sum().zeroExtend(I64);
  }

  /// The start of the panel that the block reads first.
  void prefetchPanel(size_t output, Val panel) {
    const Value matrix = op.getWeights()[op.getProductsOf(output).front()];
    const int64_t bytes = std::min(PanelLayout(matrix.getType()).panelBytes(),
                                   (tuning().prefetchMegabytes << 20) / panelsOf(op));
    const int64_t share = bytes / (k.threads() / WarpSize) / LoadBytes * LoadBytes;
    if (share != 0)
      k.when((k.lane() | k.blockX()).equals(0),
             [&] { prefetch(k, k.row(matrix, panel) + k.warp() * share, k.index(share)); });
  }

  void multiply(const Product &product, const Slots &slots) {
    locate(product, [&](size_t output, Val panel) {
      ProductJob job{.panelCount = (-panel + panelsOf(op, output)).min(product.panels),
                     .slotCount = slots.count};
      for (const size_t number : op.getProductsOf(output)) {
        const Value matrix = job.matrices.emplace_back(op.getWeights()[number]);
        job.firstPanels.push_back((op.getRoute() ? k.expertsAt(matrix) : k.address(matrix)) +
                                  (slots.expert * panelsOf(op, output) + panel) *
                                      Kernel::stride(matrix));
      }
      job.input = [&](Val slot) {
        const auto [row, choice] = slots.at(slot);
        return k.row(op.getInput(), row) + inputOffset(op, choice);
      };
      job.use = [&](Val slot, Columns columns, int64_t spacing, ArrayRef<Val> sums) {
        const auto [row, choice] = slots.at(slot);
        const Val first = choice * op.getPartWidth(output) + panel * PanelLayout::Rows;
        store(output, row, columns.from(first + columns.first), spacing, sums);
      };
      product.multiply(k, job);
    });
  }

  void store(size_t output, Val row, Columns columns, int64_t spacing, ArrayRef<Val> sums) {
    const auto exchange = [&](Val own, int64_t bit) {
      const int64_t apart = bit / std::max<int64_t>(columns.lanes, 1) * spacing;
      return k.acrossWarp(own, [](Val, Val other) { return other; }, apart, 2 * apart);
    };
    // A vector has a stride of 0, and so is the same for every row.
    const Val values = computeEpilogue(
        k, op, output, sums, columns, [&](Value memory) { return k.row(memory, row); }, exchange);
    const Value buffer = op.getOutputs()[output];
    if (isa<llm::Q8Type>(stage::rowsOf(buffer).getElement()))
      WarpWriter<BlockWriter>(k, spacing).storeBlock(k, values, k.row(buffer, row), columns.first);
    else
      storeFloats(k, values, stage::rowsOf(buffer), k.row(buffer, row), columns.first);
  }

  /// In a step of one row, the last block of each slice runs the row stage.
  void finishRow(const Product &product, int64_t blocks) {
    const RowPlan &plan = sequel.value();
    const Var slice(k.index(0));
    if (plan.slices > 1)
      locate(product, [&](size_t output, Val panel) {
        slice.set(panel / (panelsOf(op, output) / plan.slices));
      });
    k.whenLast(slice.get(), blocks / plan.slices, [&] { plan.compute(k, slice.get()); });
  }

  Kernel &k;
  stage::MatmulOp op;
  std::optional<RowPlan> sequel;
};

} // namespace

void emitKernels(Kernel &k, stage::MatmulOp op, stage::RowsOp joined) {
  MatmulKernels(k, op, joined).emit();
}

} // namespace ingot::cuda
