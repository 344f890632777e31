#include "compiler/codegen/cpu/UnpackedProduct.h"

#include "compiler/codegen/cpu/IntegerTile.h"
#include "compiler/frontend/model/Types.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

using stage::CacheLine;
using stage::PanelLayout;

/// Columns that are unpacked at a time, which then take about 22 KiB.
constexpr int64_t MostColumns = 576;

/// With 32 registers, the most whose float sums fit beside the integer ones.
int64_t tokensPerUnpackedTile(const CpuTarget &target) { return target.registers == 32 ? 6 : 4; }

/// What centered levels are multiplied by, so that a zero point becomes a whole number. It is 0 if
/// they would not fit a byte, or if there is nothing to center.
int64_t centeringFactor(const CpuTarget &target, const PanelLayout &layout) {
  const auto format = std::get<QuantFormat>(formatOf(layout.quant));
  if (!target.centersLevels() || format.offset == OffsetKind::Float)
    return 0;
  if (format.offset == OffsetKind::None)
    return 1;
  const int64_t factor = std::lrint(1 / format.zeroPointStep());
  return factor << format.bits <= CenterLevel ? factor : 0;
}

/// The unpacked form of a part: its first column, each of its factors, and its levels.
class Entry {
public:
  Entry(Kernel &k, const PanelLayout &layout)
      : k(k), layout(layout), factor(centeringFactor(k.target, layout)) {}

  int64_t bytes() const { return levelsAt() + layout.partLength * PanelLayout::Rows; }

  void write(const PackedPart &packed, Val address) {
    const int64_t lanes = k.target.lanes();
    const int64_t vectors = PanelLayout::Rows / lanes;
    const IntegerPart part = packed.read(k, layout, k.index(0), vectors);
    PanelReader::Factors factors = part.factors();
    commonShift = part.commonShift;
    Val center;
    if (factor != 0) {
      commonShift = -CenterLevel;
      Val shift = k.constant(F32, part.commonShift * factor + CenterLevel, PanelLayout::Rows);
      if (factors.shift)
        shift = k.fma(factors.shift, factor * stage::Q8Block::SumFactor, shift);
      center = shift.to(I32) * 0x01010101;
      factors = {.scale = factors.scale * (1. / static_cast<double>(factor))};
    }
    address.store(part.column);
    (address + ScaleAt).store(factors.scale);
    if (factors.shift)
      (address + ShiftAt).store(factors.shift);
    if (factors.offset)
      (address + OffsetAt).store(factors.offset);
    written = factors;
    for (int64_t quad = 0; quad < layout.partLength / 4; ++quad)
      for (int64_t vector = 0; vector < vectors; ++vector) {
        Val levels = part.levels(vector, quad);
        if (center)
          levels = (levels.as(I32) * factor).as(I8) + center.slice(vector * lanes, lanes).as(I8);
        (address + offsetOf(vector, quad)).store(levels);
      }
  }

  /// Of an entry that `write` has made.
  IntegerPart read(Val address, Val firstRow, int64_t vectors) const {
    const int64_t lanes = k.target.lanes();
    const Val own = address + firstRow * FloatBytes;
    const auto levels = [=, this](int64_t vector, int64_t quad) {
      return k.pin((own + offsetOf(vector, quad)).load(I8, 4 * lanes));
    };
    const auto factors = [=, this] {
      const auto load = [&](Val like, int64_t offset) {
        return like ? (own + offset).load(F32, vectors * lanes) : Val();
      };
      return PanelReader::Factors{load(written.scale, ScaleAt), load(written.shift, ShiftAt),
                                  load(written.offset, OffsetAt)};
    };
    return {address.load(I64), levels, factors, commonShift};
  }

private:
  static constexpr int64_t ScaleAt = CacheLine;
  static constexpr int64_t ShiftAt = ScaleAt + PanelSumBytes;
  static constexpr int64_t OffsetAt = ShiftAt + PanelSumBytes;

  int64_t levelsAt() const {
    if (factor != 0)
      return ShiftAt;
    return layout.quant.getOffset() == llm::Offset::Float ? OffsetAt + PanelSumBytes : OffsetAt;
  }

  int64_t offsetOf(int64_t vector, int64_t quad) const {
    return levelsAt() + 4 * (quad * PanelLayout::Rows + vector * k.target.lanes());
  }

  Kernel &k;
  const PanelLayout &layout;
  int64_t factor;
  /// Says which factors there are.
  PanelReader::Factors written;
  int64_t commonShift = 0;
};

/// Some entries, and the tokens to multiply them by.
struct Work {
  Val entries;
  Val entryBytes;
  Val rows;
  Val rowStride;
  Val tokens;
  Val sums;
  /// How far the next panel has been fetched, and the bytes that a tile fetches with each entry.
  Val fetched;
  Val share;

  /// Passes all of it to a local function.
  Val call(Kernel &k, const std::string &name, function_ref<Val(const Work &)> body) const {
    return k.call(name, {entries, entryBytes, rows, rowStride, tokens, sums, fetched, share},
                  [&](ArrayRef<Val> in) {
                    return body({in[0], in[1], in[2], in[3], in[4], in[5], in[6], in[7]});
                  });
  }
};

class UnpackedProduct {
public:
  UnpackedProduct(Kernel &k, const PanelLayout &layout)
      : k(k), layout(layout), entry(k, layout),
        parts(layout.padded(layout.columns) / layout.partLength),
        capacity(std::min(parts, MostColumns / layout.partLength)) {}

  int64_t scratchBytes() const { return capacity * entry.bytes(); }

  void add(Val panel, const InputRows &input, Val sums, Val entries) {
    const Var end(entries);
    const Var nextPanel(panel + layout.panelBytes());
    const Val tiles = input.count.ceilDiv(tokensPerUnpackedTile(k.target));
    const Val share = k.index(layout.panelBytes()).ceilDiv(tiles * parts);
    const Val stride = k.index(stage::rowStride(input.type));
    const Var ownSums(sums);
    const auto multiplyIfAtLeast = [&](int64_t least) {
      const Val bytes = end.get().bytesFrom(entries);
      k.when(bytes > least - 1, [&] {
        const Work work{entries,     bytes,         input.first,     stride,
                        input.count, ownSums.get(), nextPanel.get(), share};
        nextPanel.set(work.call(k, nameOf("tiles", layout.element),
                                [&](const Work &own) { return addTiles(own); }));
        end.set(entries);
      });
    };
    PanelWalk walk(k, layout, layout.pieceLength, panel);
    walk.onOtherHalf = [&] {
      multiplyIfAtLeast(1);
      ownSums.set(walk.sumsOfHalf(sums));
    };
    forEachPart(walk, layout, [&](const PackedPart &part) {
      entry.write(part, end.get());
      end.set(end.get() + entry.bytes());
      multiplyIfAtLeast(scratchBytes());
    });
    multiplyIfAtLeast(1);
  }

private:
  /// Returns how far the fetching has come, as `addTile` does.
  Val addTiles(const Work &work) const {
    const int64_t most = tokensPerUnpackedTile(k.target);
    const int64_t least = LeastUnpackedTokens / llvm::divideCeilSigned(LeastUnpackedTokens, most);
    const Var fetched(work.fetched);
    const Val tiles = work.tokens.ceilDiv(most);
    k.loop(0, tiles, 1, [&](Val number) {
      // Tiles are as equal as can be, so that few sizes need code.
      const Val first = number * work.tokens / tiles;
      Work tile = work;
      tile.rows = work.rows + first * work.rowStride;
      tile.tokens = (number + 1) * work.tokens / tiles - first;
      tile.sums = work.sums + first * PanelSumBytes;
      tile.fetched = fetched.get();
      k.forCount(tile.tokens - (least - 1), most - least + 1, [&](int64_t beyond) {
        const int64_t count = least - 1 + beyond;
        fetched.set(tile.call(k, nameOf("unpacked", layout.element, "by", count),
                              [&](const Work &own) { return addTile(own, count); }));
      });
    });
    return fetched.get();
  }

  Val addTile(const Work &work, int64_t tokens) const {
    const int64_t lanes = k.target.lanes();
    const int64_t vectors = IntegerTile::vectorsFor(k.target, tokens);
    SmallVector<Val> rows;
    for (int64_t token = 0; token < tokens; ++token)
      rows.push_back(work.rows + work.rowStride * token);
    const Var fetched(work.fetched);
    const Val share = work.share.ceilDiv(PanelLayout::Rows / lanes / vectors);
    k.loop(0, PanelLayout::Rows, vectors * lanes, [&](Val firstRow) {
      const IntegerTile tile(k, layout, tokens, vectors, work.sums + firstRow * FloatBytes);
      k.loop(0, work.entryBytes, entry.bytes(), [&](Val offset) {
        fetchShare(k, fetched, share);
        tile.add(entry.read(work.entries + offset, firstRow, vectors), rows);
      });
      tile.finish();
    });
    return fetched.get();
  }

  Kernel &k;
  const PanelLayout &layout;
  Entry entry;
  int64_t parts;
  int64_t capacity;
};

} // namespace

/// On Zen 4, int4 gains 6 to 17% with centered levels. Its AVX2 code gains 6 to 15% with
/// sub-scales, and nothing without. No Intel CPU has been timed.
bool isWorthUnpacking(const CpuTarget &target, const PanelLayout &layout) {
  const bool isSlowToRead = layout.fields != 0 || (layout.heldBits != 4 && layout.heldBits != 8);
  return target.unpacksPanels() &&
         (isSlowToRead || (target.centersLevels() && layout.heldBits != 8));
}

void addUnpackedProduct(Kernel &k, const PanelLayout &layout, Val panel, const InputRows &input,
                        Val sums) {
  UnpackedProduct product(k, layout);
  k.call(nameOf("unpack", layout.columns, layout.element),
         {panel, input.first, input.count, sums, k.scratch(product.scratchBytes())},
         [&](ArrayRef<Val> in) {
           product.add(in[0], {input.type, in[1], in[2]}, in[3], in[4]);
           return Val();
         });
}

} // namespace ingot::cpu
