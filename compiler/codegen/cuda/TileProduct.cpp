// A block multiplies a few panels by many rows of the input, and each warp one panel by some of
// those rows. Both factors pass through a ring of buffers in shared memory, a turn in each, which
// `cp.async` fills while the warps work on an earlier one.
#include "compiler/codegen/cuda/PanelSteps.h"
#include "compiler/codegen/cuda/Product.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

using stage::PanelLayout;

constexpr int64_t InputRows = PanelSteps::InputRows;
/// Of shared memory, which is left for the list of an expert's rows.
constexpr int64_t SpareBytes = 3 << 10;

class TileProduct final : public Product {
public:
  TileProduct(int64_t warpRows, int64_t rowWarps) : warpRows(warpRows), rowWarps(rowWarps) {
    slots = warpRows * rowWarps;
    panels = tuning().panelWarps;
    threads = rowWarps * panels * WarpSize;
  }

  void multiply(Kernel &k, const ProductJob &job) const override;

  /// These two are counted from the block's first.
  Val panelOf(Kernel &k) const { return k.warp() / rowWarps; }
  Val firstSlotOf(Kernel &k) const { return k.warp() % rowWarps * warpRows; }

  int64_t warpRows;
  int64_t rowWarps;
};

/// The product with one matrix. A buffer holds a turn's bytes of each slot, and then for each panel
/// and piece the header of its block and its lines. Slots and lines are padded, so that the threads
/// of a warp reach different banks.
class Pass {
public:
  Pass(Kernel &k, const TileProduct &tile, const ProductJob &job, size_t number)
      : k(k), tile(tile),
        steps(k, job.matrices[number], mostStepsOf(job.matrices[number]), /*prefersCentring=*/true),
        layout(steps.layout),
        slotStride((llvm::divideCeilSigned(steps.turnBytes(), steps.stepBytes()) | 1) *
                   steps.stepBytes()),
        headerBytes(layout.headerBytes(layout.blockLength)),
        linesBytes(layout.bytesFor(steps.pieces.length)),
        lineStride(layout.lineBytes() + (layout.heldBits < 8 ? 2 : 1) * LoadBytes),
        pieceBytes(headerBytes + linesBytes / layout.lineBytes() * lineStride),
        bufferBytes(tile.slots * slotStride + tile.panels * steps.piecesPerTurn * pieceBytes),
        panel(job.firstPanels[number] +
              tile.panelOf(k).min(job.panelCount - 1) * Kernel::stride(job.matrices[number])),
        ownWeights(tile.panelOf(k) * (steps.piecesPerTurn * pieceBytes) + tile.slots * slotStride) {
    planInput(job);
    planWeights();
  }

  SmallVector<PanelSteps::Sums> run(Val isBusy) {
    const int64_t buffers =
        std::clamp<int64_t>((MostSharedBytes - SpareBytes) / bufferBytes, 2, tuning().tileBuffers);
    const Val ring = k.workspace(buffers * bufferBytes);
    SmallVector<PanelSteps::Sums> sums;
    for (int64_t first = 0; first < tile.warpRows; first += InputRows)
      sums.push_back(PanelSteps::zeros(k));

    for (int64_t turn = 0; turn < buffers - 1; ++turn) {
      if (turn < steps.turns())
        for (const Copy &copy : copies)
          copy(k.index(turn), ring + turn * bufferBytes);
      commitCopies(k);
    }
    const Var current(k.index(0));
    const Var previous(k.index((buffers - 1) * bufferBytes));
    k.loop(0, steps.turns(), 1, [&](Val turn) {
      awaitCopies(k, buffers - 2);
      // After this, all of the turn is there, and no warp still reads the one before.
      k.barrier();
      // The last turns copy the last again, which costs less than a branch among the products.
      const Val ahead = (turn + (buffers - 1)).min(steps.turns() - 1);
      // All at once, the copies would hold up every warp of the block at the same time. The branch
      // also keeps ptxas from starting so many steps together that it runs out of registers.
      const int64_t together = std::min<int64_t>(steps.stepsPerTurn(), layout.heldBits < 8 ? 2 : 1);
      for (int64_t first = 0; first < steps.stepsPerTurn(); first += together) {
        const auto copyShare = [&](int64_t step) {
          for (size_t number = step; number < copies.size(); number += steps.stepsPerTurn())
            copies[number](ahead, ring + previous.get());
        };
        for (int64_t step = first; step < first + together; ++step)
          copyShare(step);
        k.when(isBusy, [&] {
          for (int64_t step = first; step < first + together; ++step)
            multiplyStep(turn, step, ring + current.get(), sums);
        });
      }
      commitCopies(k);
      previous.set(current.get());
      const Val next = current.get() + bufferBytes;
      current.set(next.equals(buffers * bufferBytes).select(0, next));
    });
    awaitCopies(k, 0);
    k.barrier();
    return sums;
  }

private:
  /// Starts one of a thread's copies for a turn.
  using Copy = std::function<void(Val turn, Val buffer)>;

  /// The steps of floats are twice as large.
  static int64_t mostStepsOf(Value matrix) {
    return tuning().tileSteps / (isa<llm::QuantType>(llm::elementOf(matrix)) ? 1 : 2);
  }

  /// Slots 4 to 7 of each 8 swap in pairs, so that the even ones, whose scales a warp loads at
  /// once, lie in different banks.
  Val placeOf(Val slot) const { return (slot ^ ((slot >> 2) & 1)) * slotStride; }

  void planInput(const ProductJob &job) {
    const int64_t team = std::gcd(steps.turnBytes() / LoadBytes, 4);
    for (int64_t first = 0; first < tile.slots; first += tile.threads / team) {
      const Val slot = k.thread() / team + first;
      const Val own = k.thread() % team * LoadBytes;
      const Val row = job.input(slot.min(job.slotCount - 1)) + own;
      for (int64_t at = 0; at < steps.turnBytes(); at += team * LoadBytes)
        copies.emplace_back([=, this](Val turn, Val buffer) {
          k.when(slot < tile.slots, [&] {
            copyAsync(k, buffer + (placeOf(slot) + own) + at, row + steps.turnOffset(turn) + at);
          });
        });
    }
  }

  /// The warps of a panel share out its pieces, 16 bytes to a thread.
  void planWeights() {
    const int64_t threads = tile.rowWarps * WarpSize;
    for (const bool isHeader : {false, true}) {
      const int64_t perPiece = (isHeader ? headerBytes : linesBytes) / LoadBytes;
      const int64_t count = steps.piecesPerTurn * perPiece;
      for (int64_t first = 0; first < count; first += threads)
        copies.emplace_back([=, this](Val turn, Val buffer) {
          const Val chunk = k.thread() % threads + first;
          const Val number = steps.piecesPerTurn == 1 ? k.index(0) : chunk / perPiece;
          const Val at = chunk % perPiece * LoadBytes;
          const Pieces::Piece piece = steps.pieces.at(panel, turn * steps.piecesPerTurn + number);
          const Val place = isHeader ? at
                                     : at / layout.lineBytes() * lineStride +
                                           at % layout.lineBytes() + headerBytes;
          k.when(isHeader ? (chunk < count) & (at < piece.headerBytes) : chunk < count, [&] {
            copyAsync(k, buffer + (ownWeights + number * pieceBytes + place),
                      (isHeader ? piece.block : piece.lines) + at);
          });
        });
    }
  }

  void multiplyStep(Val turn, int64_t step, Val buffer, ArrayRef<PanelSteps::Sums> sums) {
    const int64_t number = step / steps.stepsPerPiece();
    const Val header = buffer + ownWeights + number * pieceBytes;
    const Val inBlock = steps.pieces.at(panel, turn * steps.piecesPerTurn + number).inBlock;
    const PanelSteps::Weights weights = steps.read(
        {header, header + headerBytes, lineStride, inBlock}, step % steps.stepsPerPiece());
    for (const auto [tileNumber, sum] : llvm::enumerate(sums)) {
      const size_t first = tileNumber * InputRows * slotStride;
      const auto at = [&](Val slot) {
        return buffer + (tile.firstSlotOf(k) * slotStride + placeOf(slot)) + first;
      };
      const PanelSteps::Rows rows{at(groupOf(k)), {at(memberOf(k) * 2), at(memberOf(k) * 2 + 1)}};
      steps.multiply(weights, steps.load(rows, turn, step), sum);
    }
  }

  Kernel &k;
  const TileProduct &tile;
  const PanelSteps steps;
  const PanelLayout &layout;
  int64_t slotStride;
  int64_t headerBytes;
  int64_t linesBytes;
  int64_t lineStride;
  int64_t pieceBytes;
  int64_t bufferBytes;
  /// The warp's, in global memory and within a buffer.
  Val panel;
  Val ownWeights;
  std::vector<Copy> copies;
};

void TileProduct::multiply(Kernel &k, const ProductJob &job) const {
  const Val isBusy = (firstSlotOf(k) < job.slotCount) & (panelOf(k) < job.panelCount);
  const auto products = llvm::map_to_vector(llvm::seq(job.matrices.size()), [&](size_t number) {
    return Pass(k, *this, job, number).run(isBusy);
  });
  k.mayRelease(Release::AfterLoop);
  const Columns columns{panelOf(k) * PanelLayout::Rows + groupOf(k) * PanelSteps::Lanes,
                        PanelSteps::Lanes};
  // Registers cannot be indexed, so each round takes the first tile's sums and moves the others up.
  // That costs less than a copy of the epilogue for each tile would in the instruction cache.
  const Val end = isBusy.select(job.slotCount.min(firstSlotOf(k) + warpRows), 0);
  k.loop(firstSlotOf(k), end, InputRows, [&](Val first) {
    for (const size_t row : {0, 1}) {
      job.use((first + memberOf(k) * 2 + row).min(job.slotCount - 1), columns, /*spacing=*/4,
              llvm::map_to_vector(products, [&](const auto &sums) { return sums[0][row].get(); }));
      for (const auto &sums : products)
        for (size_t next = 1; next < sums.size(); ++next)
          sums[next - 1][row].set(sums[next][row].get());
    }
  });
}

} // namespace

std::unique_ptr<Product> tileProduct(int64_t warpRows, int64_t rowWarps) {
  return std::make_unique<TileProduct>(warpRows, rowWarps);
}

} // namespace ingot::cuda
