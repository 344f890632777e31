#include "compiler/cpu/PanelProduct.h"

#include "compiler/cpu/DotProduct.h"
#include "compiler/cpu/FloatTile.h"
#include "compiler/kernels/PanelReader.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

using stage::PanelLayout;
using stage::Q8Block;

/// How far ahead a panel that is read only once is fetched.
const int64_t StreamDistance = getenv("SD") ? atoi(getenv("SD")) : 2048;

/// Fetches the weights to come at the pace of the work, so that memory is never idle and never
/// awaited. The tiles of a panel each fetch an equal share.
class Prefetcher {
public:
  /// `bytes` is what one step of a tile reads.
  Prefetcher(Kernel &k, Val start, Val tiles, int64_t bytes)
      : k(k), cursor(start), share(k.index(bytes).ceilDiv(tiles)), bytes(bytes) {}

  void step() const {
    const Val start = cursor.get();
    start.prefetch();
    if (bytes > stage::CacheLine)
      k.when(share > stage::CacheLine, [&] {
        k.when(
            share.equals(bytes),
            [&] {
              for (int64_t offset = stage::CacheLine; offset < bytes; offset += stage::CacheLine)
                (start + offset).prefetch();
            },
            [&] {
              k.loop(stage::CacheLine, share, stage::CacheLine,
                     [&](Val offset) { (start + offset).prefetch(); });
            });
      });
    cursor.set(start + share);
  }

private:
  Kernel &k;
  Var cursor;
  Val share;
  int64_t bytes;
};

/// A whole panel times a few tokens.
struct Tile {
  Kernel &k;
  const PanelLayout &layout;
  int64_t tokens;
  int64_t inputStride;
  Val panel;
  Val input;
  Val sums;
  Val ahead;
  Val tiles;

  int64_t lanes() const { return k.target.lanes(); }

  std::vector<PanelReader> readers(Val firstRow, int64_t vectors) const {
    std::vector<PanelReader> result;
    for (int64_t vector = 0; vector < vectors; ++vector)
      result.emplace_back(k, layout, firstRow + vector * lanes(), lanes());
    return result;
  }

  void multiplyFloats() const {
    const int64_t vectors =
        FloatTile::vectorsFor(k.target, tokens, PanelLayout::Rows / lanes(), layout.quant ? 2 : 0);
    const int64_t passes = PanelLayout::Rows / lanes() / vectors;
    const int64_t run = layout.quant ? layout.laneWeights : 8;
    const Prefetcher prefetcher(k, ahead, tiles,
                                run / layout.laneWeights * layout.lineBytes() / passes);
    k.loop(0, PanelLayout::Rows, vectors * lanes(), [&](Val firstRow) {
      const std::vector<PanelReader> rows = readers(firstRow, vectors);
      FloatTile tile(k, tokens, vectors, lanes());
      forEachGroup(k, layout, panel, [&](Val group, Val groupColumn, int64_t length) {
        const auto affines =
            llvm::map_to_vector(rows, [&](const PanelReader &row) { return row.affine(group); });
        forEachRun(k, layout, group, length, run, [&](Val lines, Val column, int64_t count) {
          prefetcher.step();
          const Val values = input + (groupColumn + column) * FloatBytes;
          for (int64_t n = 0; n < count; ++n)
            tile.accumulate(
                [&](int64_t token) {
                  return (values + (token * inputStride + n * FloatBytes)).load(F32);
                },
                [&](int64_t vector) { return rows[vector].column(lines, n, affines[vector]); });
        });
      });
      tile.store(sums + firstRow * FloatBytes, PanelSumBytes);
    });
  }

  /// The integer sums fill the registers, so the float sums stay in memory.
  void multiplyIntegers() const {
    for (int64_t token = 0; token < tokens; ++token)
      (sums + token * PanelSumBytes).store(k.constant(F32, 0, PanelLayout::Rows));
    int64_t vectors = PanelLayout::Rows / lanes();
    while (vectors > 1 && vectors * tokens > k.target.registers / 2)
      vectors /= 2;
    const int64_t piece = layout.pieceLength;
    const int64_t pieces = llvm::divideCeilSigned(layout.columns, piece);
    const Prefetcher prefetcher(k, ahead, tiles,
                                llvm::divideCeilSigned(layout.panelBytes(), pieces));
    forEachGroup(k, layout, panel, [&](Val group, Val groupColumn, int64_t length) {
      const auto padded = static_cast<int64_t>(llvm::alignTo(length, piece));
      forEachRun(k, layout, group, padded, piece, [&](Val lines, Val column, int64_t) {
        prefetcher.step();
        for (int64_t row = 0; row < PanelLayout::Rows; row += vectors * lanes())
          addPiece(group, lines, groupColumn + column, row, vectors);
      });
    });
  }

  void addPiece(Val group, Val lines, Val column, int64_t firstRow, int64_t vectors) const {
    const Val block = input + column / Q8Block::Length * Q8Block::Bytes;
    Val values = block;
    Val total = block + Q8Block::Sum;
    if (layout.pieceLength < Q8Block::Length) {
      values = block + column % Q8Block::Length;
      total = block + Q8Block::HalfSums + column / layout.pieceLength % 2 * FloatBytes;
    }
    const std::vector<PanelReader> rows = readers(k.index(firstRow), vectors);
    const bool hasSignedLevels = PanelReader::hasSignedLevels(layout);
    const auto levels = [&](int64_t vector, int64_t quad) {
      return rows[vector].quad(lines, quad);
    };
    const auto activations = [&](int64_t token) { return values + token * inputStride; };
    const SmallVector<Val> products = multiply(k, {.vectors = vectors,
                                                   .tokens = tokens,
                                                   .quads = layout.pieceLength / 4,
                                                   .hasSignedLevels = hasSignedLevels,
                                                   .levels = levels,
                                                   .activations = activations});

    const auto affines = llvm::map_to_vector(rows, [&](const PanelReader &row) {
      return row.affine(group, levelShift(k.target, hasSignedLevels));
    });
    for (int64_t token = 0; token < tokens; ++token) {
      const Val scale = (block + (token * inputStride + Q8Block::Scale)).load(F32);
      const Val activationSum = (total + token * inputStride).load(F32);
      for (int64_t vector = 0; vector < vectors; ++vector) {
        const Val slot =
            sums + (token * PanelSumBytes + (firstRow + vector * lanes()) * FloatBytes);
        Val sum = slot.load(F32, lanes());
        if (affines[vector].offset)
          sum = k.fma(affines[vector].offset, activationSum, sum);
        slot.store(
            k.fma(products[token * vectors + vector].to(F32), affines[vector].scale * scale, sum));
      }
    }
  }
};

/// Equal names mean equal code.
std::string functionName(const PanelLayout &layout, stage::RowsType input) {
  std::string name;
  llvm::raw_string_ostream(name) << "panel " << layout.columns << " " << layout.element << " "
                                 << input.getElement();
  std::ranges::replace_if(name, [](char c) { return !std::isalnum(c) && c != '-'; }, '_');
  return name;
}

} // namespace

int64_t tokensPerTile(const CpuTarget &target, stage::RowsType input) {
  if (getenv("TT"))
    return atoi(getenv("TT"));
  return input.getElement().isF32() ? FloatTile::mostScalars(target) : target.registers / 4;
}

void multiplyPanel(Kernel &k, Value matrix, Val panel, Value input, Val firstRow, Val tokens,
                   Val sums) {
  const PanelLayout layout(matrix.getType());
  const stage::RowsType type = stage::rowsOf(input);
  const int64_t most = tokensPerTile(k.target, type);
  const Val start = k.row(matrix, panel);
  const Val rows = k.row(input, firstRow);
  const Val tiles = tokens.ceilDiv(most);
  const Val share = k.index(layout.panelBytes()) / tiles;
  k.loop(0, tiles, 1, [&](Val number) {
    // Several tiles fetch the next panel between them; a lone one fetches its own, just ahead.
    const Val ahead =
        start + (tiles > 1).select(number * share + layout.panelBytes(), StreamDistance);
    const Val first = number * most;
    k.forCount((tokens - first).min(most), most, [&](int64_t count) {
      k.call(
          functionName(layout, type) + "_by_" + std::to_string(count),
          {start, rows + first * Kernel::stride(input), sums + first * PanelSumBytes, ahead, tiles},
          [&](ArrayRef<Val> in) {
            const Tile tile{k,     layout, count, Kernel::stride(input), in[0], in[1],
                            in[2], in[3],  in[4]};
            if (type.getElement().isF32())
              tile.multiplyFloats();
            else
              tile.multiplyIntegers();
          });
    });
  });
}

} // namespace ingot::cpu
