// A block copies some columns of the panel and of 128 rows of the input into shared memory, as
// tiles of 16 by 16. Each warp then multiplies 32 of those rows by the panel, with `wmma`.
//
// Which thread holds which element of a `wmma` fragment is unspecified, yet int8 sums must be
// scaled by row and by column after every piece. So each warp first loads, as an accumulator, a
// tile whose elements are their own indices. Every register then tells which element it stands for.
#include "compiler/codegen/cuda/Pieces.h"
#include "compiler/codegen/cuda/Product.h"
#include "compiler/codegen/kernels/PanelReader.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

using stage::PanelLayout;
using Fragment = SmallVector<Val>;

/// The side of a tile. A step is this many columns of the input.
constexpr int64_t Side = 16;
constexpr int64_t AccumulatorRegisters = Side * Side / WarpSize;
/// A warp has this many tiles each way.
constexpr int64_t Tiles = PanelLayout::Rows / Side;
/// One for each row of the input.
constexpr int64_t Threads = 128;
/// Steps in shared memory at a time. Each thread copies one step of two rows of the panel.
constexpr int64_t Steps = 8;
constexpr int64_t Lanes = Steps * PanelLayout::Rows / Threads;
/// A scale and an offset for a row of the panel, or a scale and a sum for one of the input.
constexpr int64_t PairBytes = 2 * FloatBytes;

class TensorProduct final : public Product {
public:
  TensorProduct(Kernel &k, stage::MatmulOp op)
      : k(k), input(op.getInput()), element(llm::elementOf(op.getWeights().front())),
        isInteger(isa<llm::QuantType>(element)), stepBytes(isInteger ? Side : 2 * Side),
        weights(k.shared(Steps * PanelLayout::Rows * stepBytes)),
        activations(k.shared(Steps * Threads * stepBytes)),
        warpRow(k.thread() / WarpSize * WarpSize), isBusy(k.firstRow() + warpRow < k.rowCount()) {
    if (isInteger) {
      weightPairs = k.shared(Steps * PanelLayout::Rows * PairBytes);
      activationPairs = k.shared(Steps * Threads * PairBytes);
    }
    findElements();
  }

  SmallVector<Sum> multiply(Value matrix, Val panel) override {
    const PanelLayout layout(matrix.getType());
    const Pieces bundles(layout, std::max(Side, layout.bundleLength));
    const int64_t steps = bundles.count() * bundles.length / Side;
    const int64_t pieceSteps = isInteger ? layout.partLength / Side : 1;
    sums.clear();
    for (int64_t i = 0; i < Tiles * Tiles * AccumulatorRegisters; ++i)
      sums.emplace_back(k.constant(F32, 0));
    k.loop(0, steps, Steps, [&](Val first) {
      const Val count = (k.index(steps) - first).min(Steps);
      const Val own = k.thread() / (PanelLayout::Rows / Lanes);
      k.when(own < count, [&] { copyWeights(bundles, k.row(matrix, panel), first + own, own); });
      k.when(isBusy, [&] {
        k.loop(0, count, 1,
               [&](Val step) { copyActivations((first + step) * Side, step, pieceSteps); });
      });
      k.barrier();
      k.when(isBusy,
             [&] { k.loop(0, count, pieceSteps, [&](Val step) { addPiece(step, pieceSteps); }); });
      k.barrier();
    });

    SmallVector<Sum> results;
    for (int64_t tile = 0; tile < Tiles * Tiles; ++tile)
      for (int64_t i = 0; i < AccumulatorRegisters; ++i)
        results.push_back({rowOf(tile, i), columnOf(tile, i), sum(tile, i).get()});
    return results;
  }

private:
  Element accumulator() const { return isInteger ? I32 : F32; }
  const Var &sum(int64_t tile, int64_t i) const { return sums[tile * AccumulatorRegisters + i]; }
  Val rowOf(int64_t tile, int64_t i) const {
    return warpRow + elements[i] / Side + tile / Tiles * Side;
  }
  Val columnOf(int64_t tile, int64_t i) const { return elements[i] % Side + tile % Tiles * Side; }

  Fragment wmma(const Twine &name, Type type, int64_t count, ArrayRef<Val> arguments) {
    return k.intrinsics(("nvvm.wmma.m16n16k16." + name).str(), type, count, arguments);
  }

  void findElements() {
    const Val tile = k.shared(Side * Side * FloatBytes);
    for (int64_t first = 0; first < Side * Side; first += Threads) {
      const Val index = k.thread() + first;
      (tile + index * FloatBytes).store(index.to(I32).to(accumulator()));
    }
    k.barrier();
    for (const Val index :
         wmma(Twine("load.c.row.stride.") + (isInteger ? "s32" : "f32"), k.type(accumulator()),
              AccumulatorRegisters, {k.inSharedSpace(tile), k.constant(I32, Side)}))
      elements.push_back(index.to(I32).zeroExtend(I64) % (Side * Side));
  }

  /// Copies the panel's step `number` into the place of `step`.
  void copyWeights(const Pieces &bundles, Val panel, Val number, Val step) {
    const PanelLayout &layout = bundles.layout;
    const Pieces::Piece piece = bundles.at(panel, number / (bundles.length / Side));
    const Val row = k.thread() % (PanelLayout::Rows / Lanes) * Lanes;
    const Val slot = step * PanelLayout::Rows + row;
    const PanelReader reader(k, layout, row, Lanes);
    const auto unit = [&](int64_t n) {
      if (bundles.length > Side)
        return (number % 2)
            .equals(0)
            .select(reader.quad(piece.lines, n).as(I32),
                    reader.quad(piece.lines, n + Side / 4).as(I32));
      if (isInteger)
        return reader.quad(piece.lines, n).as(I32);
      return (piece.lines + row * layout.laneBytes + n * layout.lineBytes())
          .load(layout.laneBytes == 2 ? I16 : I32, Lanes);
    };
    const auto units = llvm::map_to_vector(llvm::seq(stepBytes / layout.laneBytes), unit);
    const PanelReader::Affine affine =
        reader.affine(piece.block, piece.inBlock + number % (bundles.length / Side) * Side);
    for (int64_t lane = 0; lane < Lanes; ++lane) {
      (weights + (slot + lane) * stepBytes).store(k.pack(llvm::map_to_vector(units, [&](Val all) {
                                                     return all[lane];
                                                   })).as(I32));
      if (isInteger)
        (weightPairs + (slot + lane) * PairBytes)
            .store(k.pack(
                {affine.scale[lane], affine.offset ? affine.offset[lane] : k.constant(F32, 0)}));
    }
  }

  void copyActivations(Val column, Val step, int64_t pieceSteps) {
    const Val row = k.row(input, (k.firstRow() + k.thread()).min(k.rowCount() - 1));
    const Val slot = step * Threads + k.thread();
    if (isInteger) {
      const Q8Piece piece(row, column, pieceSteps * Side);
      (activations + slot * stepBytes).store(piece.codes.load(I32, Side / 4));
      (activationPairs + slot * PairBytes)
          .store(k.pack({piece.scale.load(F32), piece.sum.load(F32)}));
      return;
    }
    // These were rounded before, so neither way loses a bit.
    const Val values = (row + column * FloatBytes).load(F32, Side);
    const Val halves = element.isF16() ? values.to(F16) : (values.as(I32) >> 16).to(I16);
    (activations + slot * stepBytes).store(halves.as(I32));
  }

  Fragment loadTile(StringRef operand, Val address) {
    const auto load = [&](StringRef name, Type type, int64_t count) {
      return wmma("load." + operand + ".stride." + name, type, count,
                  {k.inSharedSpace(address), k.constant(I32, Side)});
    };
    if (isInteger)
      return load("s8", k.type(I32), 2);
    return element.isF16() ? load("f16", k.type(F16, 2), 8) : load("bf16", k.type(I32), 4);
  }

  void addPiece(Val first, int64_t steps) {
    SmallVector<Fragment> products(Tiles * Tiles);
    for (int64_t tile = 0; tile < Tiles * Tiles; ++tile)
      for (int64_t i = 0; i < AccumulatorRegisters; ++i)
        products[tile].push_back(isInteger ? k.constant(I32, 0) : sum(tile, i).get());
    const StringRef floatName = element.isF16() ? "f32.f32" : "bf16";
    for (int64_t n = 0; n < steps; ++n) {
      SmallVector<Fragment> left;
      SmallVector<Fragment> right;
      for (int64_t row = 0; row < Tiles * Side; row += Side) {
        left.push_back(
            loadTile("a.row", activations + ((first + n) * Threads + warpRow + row) * stepBytes));
        right.push_back(
            loadTile("b.col", weights + ((first + n) * PanelLayout::Rows + row) * stepBytes));
      }
      for (const auto [tile, product] : llvm::enumerate(products))
        product = wmma("mma.row.col." + (isInteger ? "s8" : floatName), k.type(accumulator()),
                       AccumulatorRegisters,
                       llvm::to_vector_of<Val>(
                           llvm::concat<Val>(left[tile / Tiles], right[tile % Tiles], product)));
    }
    for (int64_t i = 0; i < AccumulatorRegisters; ++i)
      for (int64_t tile = 0; tile < Tiles * Tiles; ++tile)
        sum(tile, i).set(isInteger ? scaled(products[tile][i], first, tile, i) : products[tile][i]);
  }

  /// The running sum, with one more piece's integer product.
  Val scaled(Val product, Val step, int64_t tile, int64_t i) {
    const Val weight =
        (weightPairs + (step * PanelLayout::Rows + columnOf(tile, i)) * PairBytes).load(F32, 2);
    const Val activation =
        (activationPairs + (step * Threads + rowOf(tile, i)) * PairBytes).load(F32, 2);
    return k.fma(product.to(F32), weight[0] * activation[0],
                 k.fma(weight[1], activation[1], sum(tile, i).get()));
  }

  Kernel &k;
  Value input;
  Type element;
  bool isInteger;
  int64_t stepBytes;
  /// In shared memory, by step and then by row.
  Val weights, activations, weightPairs, activationPairs;
  Val warpRow;
  /// Whether this warp has any row.
  Val isBusy;
  /// For each register of an accumulator, its index in the tile.
  SmallVector<Val> elements;
  SmallVector<Var> sums;
};

} // namespace

bool fitsTensorCores(stage::MatmulOp op) {
  const stage::RowsType input = stage::rowsOf(op.getInput());
  if (!input.getElement().isF32())
    return true;
  return input.getWidth() % Side == 0 && llvm::all_of(op.getWeights(), [&](Value matrix) {
           return llm::elementOf(matrix) == input.getRounded();
         });
}

Launch tensorLaunch() { return {.rowsPerBlock = Threads, .threads = Threads}; }

std::unique_ptr<Product> tensorProduct(Kernel &k, stage::MatmulOp op) {
  return std::make_unique<TensorProduct>(k, op);
}

} // namespace ingot::cuda
