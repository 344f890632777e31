#include "compiler/codegen/cpu/PanelProduct.h"

#include "compiler/codegen/cpu/DotProduct.h"
#include "compiler/codegen/cpu/FloatTile.h"
#include "compiler/codegen/cpu/IntegerTile.h"
#include "compiler/codegen/cpu/UnpackedProduct.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

using stage::PanelLayout;

/// Columns of a float matrix between two prefetches.
constexpr int64_t FloatRun = 16;
constexpr int64_t Bf16Bytes = 2;

void keepHalvesApart(PanelWalk &walk, const FloatTile &tile, Val sums) {
  walk.onOtherHalf = [&walk, &tile, sums, current = Var(sums)] {
    tile.store(current.get(), PanelSumBytes);
    current.set(walk.sumsOfHalf(sums));
    tile.load(current.get(), PanelSumBytes);
  };
}

/// A whole panel times a few tokens.
struct Tile {
  Kernel &k;
  const PanelLayout &layout;
  int64_t tokens;
  int64_t inputStride;
  Val panel;
  Val input;
  Val sums;
  /// Which of the panel's tiles this is, and of how many.
  Val number;
  Val tiles;

  int64_t lanes() const { return k.target.lanes(); }

  std::vector<PanelReader> readers(Val firstRow, int64_t vectors) const {
    std::vector<PanelReader> result;
    result.reserve(vectors);
    for (int64_t vector = 0; vector < vectors; ++vector)
      result.emplace_back(k, layout, firstRow + vector * lanes(), lanes());
    return result;
  }

  void multiplyFloats() const {
    const int64_t vectors =
        FloatTile::vectorsFor(k.target, tokens, PanelLayout::Rows / lanes(), layout.quant ? 2 : 0);
    const int64_t passes = PanelLayout::Rows / lanes() / vectors;
    PanelWalk walk(k, layout, layout.quant ? layout.bundleLength : FloatRun, panel, number * passes,
                   tiles * passes);
    k.loop(0, PanelLayout::Rows, vectors * lanes(), [&](Val firstRow) {
      const std::vector<PanelReader> rows = readers(firstRow, vectors);
      FloatTile tile(k, tokens, vectors, lanes());
      keepHalvesApart(walk, tile, sums + firstRow * FloatBytes);
      walk.forEachBlock([&](Val block, Val blockColumn, int64_t length) {
        SmallVector<PanelReader::Affine> affines;
        const auto readAffines = [&](Val column) {
          affines = llvm::map_to_vector(
              rows, [&](const PanelReader &row) { return row.affine(block, column); });
        };
        if (layout.fields == 0)
          readAffines(k.index(0));
        walk.forEachRun(block, length, [&](Val lines, Val column, int64_t count) {
          const Val values = input + (blockColumn + column) * FloatBytes;
          for (int64_t n = 0; n < count; ++n) {
            if (layout.fields != 0 && n % layout.partLength == 0)
              readAffines(column + n);
            tile.accumulate(
                [&](int64_t token) {
                  return (values + (token * inputStride + n * FloatBytes)).load(F32);
                },
                [&](int64_t vector) { return rows[vector].column(lines, n, affines[vector]); });
          }
        });
      });
      tile.store(sums + firstRow * FloatBytes, PanelSumBytes);
    });
  }

  /// The input is pairs of bf16, as the weights are.
  void multiplyPairs() const {
    PanelWalk walk(k, layout, FloatRun, panel, number, tiles);
    FloatTile tile(k, tokens, PanelLayout::Rows / lanes(), lanes());
    keepHalvesApart(walk, tile, sums);
    walk.forEachBlock([&](Val block, Val blockColumn, int64_t length) {
      walk.forEachRun(block, length, [&](Val lines, Val column, int64_t count) {
        const Val values = input + (blockColumn + column) * Bf16Bytes;
        for (int64_t n = 0; n < count; n += 2)
          tile.accumulate(
              [&](int64_t token) {
                return (values + (token * inputStride + n * Bf16Bytes)).load(I32);
              },
              [&](int64_t vector) {
                const int64_t offset = layout.bytesFor(n) + vector * lanes() * layout.laneBytes;
                return (lines + offset).load(I32, lanes());
              },
              [&](Val weights, Val activations, Val sum) {
                return multiplyBf16Pairs(k, weights, activations, sum);
              });
      });
    });
    tile.store(sums, PanelSumBytes);
  }

  void multiplyIntegers() const {
    const int64_t vectors = IntegerTile::vectorsFor(k.target, tokens);
    SmallVector<Val> rows;
    for (int64_t token = 0; token < tokens; ++token)
      rows.push_back(input + token * inputStride);
    PanelWalk walk(k, layout, layout.pieceLength, panel, number, tiles);
    if (vectors * lanes() == PanelLayout::Rows) {
      const IntegerTile tile(k, layout, tokens, vectors, sums);
      walk.onOtherHalf = [&] { tile.moveTo(walk.sumsOfHalf(sums)); };
      forEachPart(walk, layout, [&](const PackedPart &part) {
        tile.add(part.read(k, layout, k.index(0), vectors), rows);
      });
      tile.finish();
      return;
    }
    // The panel is read only once, so its rows take turns at each part.
    forEachPart(walk, layout, [&](const PackedPart &part) {
      k.loop(0, PanelLayout::Rows, vectors * lanes(), [&](Val firstRow) {
        const IntegerTile tile(k, layout, tokens, vectors,
                               walk.sumsOfHalf(sums) + firstRow * FloatBytes);
        tile.add(part.read(k, layout, firstRow, vectors), rows);
        tile.finish();
      });
    });
  }
};

bool takesPairs(const CpuTarget &target, const PanelLayout &layout, stage::RowsType input) {
  return target.multipliesBf16 && layout.element.isBF16() && input.getValueElement().isBF16() &&
         layout.columns % PanelLayout::Rows == 0;
}

/// Rows hold bf16 in the upper halves of f32 slots, which suits every other target.
void packPairs(Kernel &k, Val row, int64_t columns, Val packed) {
  k.loop(0, columns, PanelLayout::Rows, [&](Val column) {
    const Val slots = (row + column * FloatBytes).load(I16, 2 * PanelLayout::Rows);
    SmallVector<int64_t> upperHalves;
    for (int64_t lane = 1; lane < slots.lanes(); lane += 2)
      upperHalves.push_back(lane);
    (packed + column * Bf16Bytes).store(slots.shuffle(slots, upperHalves));
  });
}

void multiplyPacked(Kernel &k, const PanelLayout &layout, Val start, const InputRows &input,
                    Val sums) {
  const auto [type, rows, tokens] = input;
  const int64_t most = tokensPerTile(k.target, type);
  const Val tiles = tokens.ceilDiv(most);
  const bool inPairs = takesPairs(k.target, layout, type);
  k.hasCommonBits &= !inPairs;
  // The extra line keeps the rows out of each other's cache sets.
  const int64_t stride =
      inPairs ? layout.columns * Bf16Bytes + stage::CacheLine : stage::rowStride(type);
  const Val packed = inPairs ? k.scratch(most * stride) : Val();
  k.loop(0, tiles, 1, [&](Val number) {
    // Tiles are as equal as can be, since each fetches an equal share of the next panel.
    const Val first = number * tokens / tiles;
    const Val size = (number + 1) * tokens / tiles - first;
    const Val own = rows + first * stage::rowStride(type);
    if (inPairs)
      k.loop(0, size, 1, [&](Val row) {
        packPairs(k, own + row * stage::rowStride(type), layout.columns, packed + row * stride);
      });
    k.forCount(size, most, [&](int64_t count) {
      k.call(nameOf("panel", layout.columns, layout.element, type.getValueElement(), "by", count),
             {start, inPairs ? packed : own, sums + first * PanelSumBytes, number, tiles},
             [&](ArrayRef<Val> in) {
               const Tile tile{k, layout, count, stride, in[0], in[1], in[2], in[3], in[4]};
               if (inPairs)
                 tile.multiplyPairs();
               else if (type.getElement().isF32())
                 tile.multiplyFloats();
               else
                 tile.multiplyIntegers();
               return Val();
             });
    });
  });
}

} // namespace

int64_t tokensPerTile(const CpuTarget &target, stage::RowsType input) {
  // A float tile takes whole lines where it can, and so reads the panel in one pass.
  if (input.getElement().isF32())
    return target.lanes() == 16 ? 12 : 3;
  return target.registers / 4;
}

Val multiplyPanel(Kernel &k, Value matrix, Val panel, const InputRows &input) {
  const PanelLayout layout(matrix.getType());
  const Val start = k.row(matrix, panel);
  const bool takesIntegers = !input.type.getElement().isF32();
  const Val sums = k.scratch((hasHalves(layout) ? 2 : 1) * BlockSumBytes);
  const auto forEachToken = [&](function_ref<void(Val own)> body) {
    k.loop(0, input.count, 1, [&](Val token) { body(sums + token * PanelSumBytes); });
  };
  // Integer tiles add to the sums, where float tiles replace those of the first half.
  const Val zeros = k.constant(F32, 0, PanelLayout::Rows);
  if (takesIntegers)
    forEachToken([&](Val own) { own.store(zeros); });
  if (hasHalves(layout))
    forEachToken([&](Val own) { (own + BlockSumBytes).store(zeros); });

  const auto packed = [&] { multiplyPacked(k, layout, start, input, sums); };
  if (takesIntegers && isWorthUnpacking(k.target, layout))
    k.when(
        input.count > LeastUnpackedTokens - 1,
        [&] { addUnpackedProduct(k, layout, start, input, sums); }, packed);
  else
    packed();

  if (hasHalves(layout))
    forEachToken([&](Val own) {
      own.store(own.load(F32, PanelLayout::Rows) +
                (own + BlockSumBytes).load(F32, PanelLayout::Rows));
    });
  return sums;
}

} // namespace ingot::cpu
