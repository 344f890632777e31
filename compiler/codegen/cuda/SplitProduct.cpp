// The warps of a block take the columns of one panel in turn, straight from global memory. At the
// end their sums are added in shared memory.
#include "compiler/codegen/cuda/PanelSteps.h"
#include "compiler/codegen/cuda/Product.h"
#include "compiler/codegen/kernels/Epilogue.h"
#include "compiler/codegen/kernels/PanelReader.h"

#include <numeric>

using namespace mlir;

namespace ingot::cuda {
namespace {

using stage::PanelLayout;

constexpr int64_t PanelSumBytes = PanelLayout::Rows * FloatBytes;

class SplitProduct : public Product {
public:
  void multiply(Kernel &k, const ProductJob &job) const final {
    const int64_t warps = threads / WarpSize;
    const int64_t warpBytes = slots * PanelSumBytes;
    const Val all = k.workspace(std::ssize(job.matrices) * warps * warpBytes);
    for (const auto [number, matrix, panel] : llvm::enumerate(job.matrices, job.firstPanels))
      sumInWarp(k, job, matrix, panel, all + (k.warp() + number * warps) * warpBytes);
    k.mayRelease(Release::AfterLoop);
    k.barrier();
    const auto finish = [&](Val slot) {
      const Val own = all + slot * PanelSumBytes + k.lane() * FloatBytes;
      const auto sums = llvm::map_to_vector(llvm::seq(job.matrices.size()), [&](size_t number) {
        return k
            .pack(
                warps,
                [&](int64_t warp) { return (own + (number * warps + warp) * warpBytes).load(F32); })
            .sum();
      });
      job.use(slot, {k.lane(), 0}, /*spacing=*/1, sums);
    };
    if (slots <= warps)
      k.when(k.warp() < job.slotCount, [&] { finish(k.warp()); });
    else
      k.loop(k.warp(), job.slotCount, warps, finish);
  }

protected:
  static Val inputOf(const ProductJob &job, Val slot) {
    return job.input(slot.min(job.slotCount - 1));
  }

private:
  /// Leaves the warp's sums at `target`, by slot.
  virtual void sumInWarp(Kernel &k, const ProductJob &job, Value matrix, Val panel,
                         Val target) const = 0;
};

class OnTensorCores final : public SplitProduct {
  void sumInWarp(Kernel &k, const ProductJob &job, Value matrix, Val panel,
                 Val target) const override {
    // More rows, or more bits, leave registers for fewer steps.
    const bool isLarge = slots > InvariantRows || PanelLayout(matrix.getType()).heldBits >= 8;
    const int64_t mostSteps = tuning().splitSteps / (isLarge ? 2 : 1);
    const PanelSteps steps(k, matrix, mostSteps, /*prefersCentring=*/false);
    const SmallVector<Val> totals = slots == 1 && steps.layout.quant
                                        ? sumOneRow(k, job, steps, panel)
                                        : sumRows(k, job, steps, panel);
    for (const auto [number, total] : llvm::enumerate(totals)) {
      const Val slot = memberOf(k) * 2 + (number / 2 * PanelSteps::InputRows + number % 2);
      const Val values = total;
      k.when(slot < slots, [&] {
        (target + slot * PanelSumBytes + groupOf(k) * (PanelSteps::Lanes * FloatBytes))
            .store(values);
      });
    }
  }

  SmallVector<Val> sumOneRow(Kernel &k, const ProductJob &job, const PanelSteps &steps,
                             Val panel) const {
    const PanelSteps::Sums sums = PanelSteps::zeros(k);
    k.loop(k.warp(), steps.turns(), threads / WarpSize, [&](Val turn) {
      steps.multiplyRow(panel, turn, job.input(k.index(0)) + steps.turnOffset(turn), sums);
    });
    return {k.acrossWarp(sums[0].get(), add, 1, steps.phases())};
  }

  /// Gives the thread's two rows of each 8.
  SmallVector<Val> sumRows(Kernel &k, const ProductJob &job, const PanelSteps &steps,
                           Val panel) const {
    SmallVector<SmallVector<PanelSteps::Sums>> tiles(
        llvm::divideCeil(slots, PanelSteps::InputRows));
    for (SmallVector<PanelSteps::Sums> &phases : tiles)
      while (std::ssize(phases) < (slots <= InvariantRows ? steps.phases() : 1))
        phases.push_back(PanelSteps::zeros(k));
    k.loop(k.warp(), steps.turns(), threads / WarpSize, [&](Val turn) {
      const auto at = [&](Val slot) {
        return (slots == 1 ? job.input(k.index(0)) : inputOf(job, slot)) + steps.turnOffset(turn);
      };
      // All loads of weights come first, so that they are in flight together.
      const SmallVector<PanelSteps::Weights> weights = steps.readTurn(panel, turn);
      for (size_t step = 0; step < weights.size(); ++step) {
        if (step != 0 && step % 2 == 0)
          limitLoads(k);
        for (const auto [tile, phases] : llvm::enumerate(tiles)) {
          const size_t first = tile * PanelSteps::InputRows;
          const Val even = memberOf(k) * 2 + first;
          const PanelSteps::Rows rows{at(groupOf(k) + first), {at(even), at(even + 1)}};
          steps.multiply(weights[step], steps.load(rows, turn, step), phases[step % phases.size()]);
        }
      }
    });
    SmallVector<Val> totals;
    for (const SmallVector<PanelSteps::Sums> &phases : tiles) {
      for (const size_t row : {0, 1}) {
        auto sums = llvm::map_to_vector(phases, [&](const auto &own) { return own[row].get(); });
        // In the order of the shuffles above.
        for (size_t spacing = 1; spacing < sums.size(); spacing *= 2)
          for (size_t phase = 0; phase < sums.size(); phase += 2 * spacing)
            sums[phase] = sums[phase] + sums[phase + spacing];
        totals.push_back(sums.front());
      }
    }
    return totals;
  }
};

/// A thread loads 16 bytes of a line, which are the lanes of 4 or 8 rows of the panel, so a team of
/// a few adjacent threads covers the line. Each team takes every nth piece of the panel.
class InFloats final : public SplitProduct {
public:
  static int64_t lanesOf(const PanelLayout &layout) { return LoadBytes / layout.laneBytes; }
  static int64_t teamSize(const PanelLayout &layout) { return PanelLayout::Rows / lanesOf(layout); }

  /// Several lines in a piece keep several loads in flight.
  static Pieces piecesOf(const PanelLayout &layout) {
    // A bundle of several lines is enough by itself.
    const bool isOneLine = layout.bytesFor(layout.bundleLength) == layout.lineBytes();
    const int64_t most = layout.quant ? 2 : 4;
    return Pieces::dividing(layout, (isOneLine ? most : 1) * layout.bundleLength);
  }

private:
  void sumInWarp(Kernel &k, const ProductJob &job, Value matrix, Val panel,
                 Val target) const override {
    const PanelLayout layout(matrix.getType());
    const Pieces pieces = piecesOf(layout);
    const int64_t team = teamSize(layout);
    const Val firstColumn = k.thread() % team * lanesOf(layout);
    const PanelReader reader(k, layout, firstColumn, lanesOf(layout));
    SmallVector<Val> inputs;
    SmallVector<Var> sums;
    for (int64_t slot = 0; slot < slots; ++slot) {
      inputs.push_back(inputOf(job, k.index(slot)));
      sums.emplace_back(k.constant(F32, 0, lanesOf(layout)));
    }
    k.loop(k.thread() / team, pieces.count(), threads / team, [&](Val number) {
      addPiece(k, reader, pieces, pieces.at(panel, number), inputs, sums);
    });
    for (int64_t slot = 0; slot < slots; ++slot) {
      const Val sum = k.acrossWarp(sums[slot].get(), add, team);
      k.when(k.lane() < team,
             [&] { (target + slot * PanelSumBytes + firstColumn * FloatBytes).store(sum); });
    }
  }

  static void addPiece(Kernel &k, const PanelReader &reader, const Pieces &pieces,
                       const Pieces::Piece &piece, ArrayRef<Val> inputs, ArrayRef<Var> sums) {
    PanelReader::Affine affine;
    const int64_t run = pieces.hasPadding() ? 1 : std::gcd(pieces.length, LoadBytes / FloatBytes);
    const auto activations = [&](Val input, Val column) {
      if (!pieces.hasPadding())
        return (input + column * FloatBytes).load(F32, run);
      const Val value = (input + column.min(piece.end - 1) * FloatBytes).load(F32);
      return (column < piece.end).select(value, 0).splat(1);
    };
    for (int64_t first = 0; first < pieces.length; first += run) {
      if (first == 0 || (pieces.layout.fields != 0 && first % pieces.layout.partLength == 0))
        affine = reader.affine(piece.block, piece.inBlock + first);
      const auto values = llvm::map_to_vector(
          inputs, [&](Val input) { return activations(input, piece.column + first); });
      for (int64_t n = 0; n < run; ++n) {
        const Val weights = reader.column(piece.lines, first + n, affine);
        for (const auto [value, sum] : llvm::zip_equal(values, sums))
          sum.set(k.fma(weights, value[n], sum.get()));
      }
    }
  }
};

} // namespace

std::unique_ptr<Product> splitProduct(stage::MatmulOp op, int64_t slots) {
  constexpr int64_t ManyPanels = 256;
  /// A row stage that is joined to the product has only its threads.
  constexpr int64_t LeastWarps = 4;
  const PanelLayout layout(op.getWeights().front().getType());
  std::unique_ptr<Product> product;
  int64_t busy = 0;
  if (fitsTensorCores(op)) {
    product = std::make_unique<OnTensorCores>();
    busy = llvm::divideCeilSigned(layout.columns, stage::Q8Block::Length * tuning().splitSteps);
  } else {
    product = std::make_unique<InFloats>();
    busy = InFloats::piecesOf(layout).count() * InFloats::teamSize(layout) / WarpSize;
  }
  const bool isNarrow = panelsOf(op) * op.getChoices() < ManyPanels;
  const int64_t warps =
      std::clamp(busy, LeastWarps, isNarrow ? tuning().narrowWarps : tuning().wideWarps);
  product->slots = slots;
  product->threads = warps * WarpSize;
  if (slots == 1 && fitsTensorCores(op))
    product->residentBlocks = std::max<int64_t>(tuning().residentWarps / warps, 1);
  return product;
}

} // namespace ingot::cuda
