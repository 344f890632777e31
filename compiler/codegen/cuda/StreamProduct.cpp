// A thread loads 16 bytes of a line, which are the lanes of 4 or 8 rows of the panel, so a few
// adjacent threads cover the line. Each such team takes every nth piece of the panel, and at the
// end the teams' sums are added.
#include "compiler/codegen/cuda/Pieces.h"
#include "compiler/codegen/cuda/Product.h"
#include "compiler/codegen/cuda/Tuning.h"
#include "compiler/codegen/kernels/PanelReader.h"

#include <numeric>

using namespace mlir;

namespace ingot::cuda {
namespace {

using stage::PanelLayout;

bool takesIntegers(stage::MatmulOp op) {
  return !stage::rowsOf(op.getInput()).getElement().isF32();
}

int64_t lanesOf(const PanelLayout &layout) { return LoadBytes / layout.laneBytes; }
int64_t teamSize(const PanelLayout &layout) { return PanelLayout::Rows / lanesOf(layout); }

/// Several lines in a piece keep several loads in flight.
Pieces piecesOf(stage::MatmulOp op, const PanelLayout &layout) {
  if (takesIntegers(op))
    return {layout, layout.pieceLength};
  const int64_t common =
      std::gcd(layout.padded(layout.blockLength), layout.padded(layout.tailLength()));
  // A bundle of several lines is enough by itself.
  const bool isOneLine = layout.bytesFor(layout.bundleLength) == layout.lineBytes();
  const int64_t most = layout.quant ? 2 : 4;
  return {layout, std::gcd(common, (isOneLine ? most : 1) * layout.bundleLength)};
}

class StreamProduct final : public Product {
public:
  StreamProduct(Kernel &k, stage::MatmulOp op, const Launch &launch, Val input)
      : k(k), op(op), firstInput(input), rows(launch.rowsPerBlock), threads(launch.threads) {}

  SmallVector<Sum> multiply(Value matrix, Val panel) override {
    const PanelLayout layout(matrix.getType());
    const Pieces pieces = piecesOf(op, layout);
    const int64_t team = teamSize(layout);
    const Val firstColumn = k.thread() % team * lanesOf(layout);
    const PanelReader reader(k, layout, firstColumn, lanesOf(layout));
    inputs.clear();
    sums.clear();
    for (int64_t row = 0; row < rows; ++row) {
      inputs.push_back(firstInput +
                       (k.firstRow() + row).min(k.rowCount() - 1) * Kernel::stride(op.getInput()));
      sums.emplace_back(k.constant(F32, 0, lanesOf(layout)));
    }
    k.loop(k.thread() / team, pieces.count(), threads / team, [&](Val number) {
      const Pieces::Piece piece = pieces.at(k.row(matrix, panel), number);
      if (!takesIntegers(op))
        addFloats(reader, piece, pieces);
      else
        for (int64_t first = 0; first < pieces.length; first += layout.partLength)
          addIntegers(reader, piece, first, layout.partLength);
    });
    return {addTeams(team, firstColumn)};
  }

private:
  /// For the columns of a piece that share a scale, from its column `first` on.
  void addIntegers(const PanelReader &reader, const Pieces::Piece &piece, int64_t first,
                   int64_t length) {
    const auto levels = llvm::map_to_vector(llvm::seq(length / 4), [&](int64_t quad) {
      return reader.quad(piece.lines, first / 4 + quad).as(I32);
    });
    const PanelReader::Affine affine = reader.affine(piece.block, piece.inBlock + first);
    for (const auto [input, sum] : llvm::zip_equal(inputs, sums)) {
      const Q8Piece activations(input, piece.column + first, length);
      const Val codes = activations.codes.load(I32, length / 4);
      SmallVector<Val> products(affine.scale.lanes(), k.constant(I32, 0));
      for (int64_t quad = 0; quad < length / 4; ++quad)
        for (const auto [lane, product] : llvm::enumerate(products))
          product = k.intrinsic("nvvm.idp4a.s.s", k.type(I32),
                                {levels[quad][lane], codes[quad], product});
      if (affine.offset)
        sum.set(k.fma(affine.offset, activations.sum.load(F32), sum.get()));
      sum.set(
          k.fma(k.pack(products).to(F32), affine.scale * activations.scale.load(F32), sum.get()));
    }
  }

  void addFloats(const PanelReader &reader, const Pieces::Piece &piece, const Pieces &pieces) {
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

  /// Within each warp by shuffles, and then through shared memory, where a thread adds up one sum.
  Sum addTeams(int64_t team, Val firstColumn) {
    const int64_t results = rows * PanelLayout::Rows;
    const int64_t warps = threads / WarpSize;
    const Val slots = k.shared(warps * results * FloatBytes);
    const Val own = slots + (k.thread() / WarpSize * results + firstColumn) * FloatBytes;
    for (int64_t row = 0; row < rows; ++row) {
      const Val sum = k.acrossWarp(sums[row].get(), add, team);
      k.when(k.thread() % WarpSize < team,
             [&] { (own + row * PanelLayout::Rows * FloatBytes).store(sum); });
    }
    k.barrier();
    const Var total(k.constant(F32, 0));
    k.when(k.thread() < results, [&] {
      for (int64_t warp = 0; warp < warps; ++warp)
        total.set(total.get() + (slots + (k.thread() + warp * results) * FloatBytes).load(F32));
    });
    return {k.thread() / PanelLayout::Rows, k.thread() % PanelLayout::Rows, total.get()};
  }

  Kernel &k;
  stage::MatmulOp op;
  Val firstInput;
  int64_t rows;
  int64_t threads;
  SmallVector<Val> inputs;
  SmallVector<Var> sums;
};

} // namespace

Launch streamLaunch(stage::MatmulOp op, int64_t rows) {
  constexpr int64_t ManyPanels = 256;
  const PanelLayout layout(op.getWeights().front().getType());
  const int64_t mostThreads = rows == 1 && layout.panels() < ManyPanels
                                  ? tuning().largeBlockThreads
                                  : tuning().smallBlockThreads;
  const int64_t busy = llvm::alignTo(piecesOf(op, layout).count() * teamSize(layout), WarpSize);
  return {.rowsPerBlock = rows, .threads = std::clamp(busy, rows * PanelLayout::Rows, mostThreads)};
}

std::unique_ptr<Product> streamProduct(Kernel &k, stage::MatmulOp op, const Launch &launch,
                                       Val input) {
  return std::make_unique<StreamProduct>(k, op, launch, input);
}

} // namespace ingot::cuda
