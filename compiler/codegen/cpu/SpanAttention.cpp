#include "compiler/codegen/cpu/SpanAttention.h"

#include "compiler/codegen/cpu/FloatTile.h"
#include "compiler/codegen/kernels/Choice.h"
#include "compiler/codegen/kernels/Math.h"

#include <numeric>

using namespace mlir;

namespace ingot::cpu {
namespace {

using stage::CacheLayout;

constexpr int64_t Block = CacheLayout::BlockPositions;
constexpr int64_t Span = stage::PartialsLayout::SpanPositions;

/// Calls `body` with the first position of each block that `range` touches, or of each such part.
void forEachBlock(Kernel &k, Range range, function_ref<void(Val)> body, int64_t part = Block) {
  k.loop(range.begin / part * part, range.end, part, [&](Val position) {
    if (range.blocks)
      k.when(((range.blocks >> (position % Span / Block).to(I32)) & 1) > 0,
             [&] { body(position); });
    else
      body(position);
  });
}

/// Calls a function whose third and fourth arguments are the ends of `range`.
void callFor(Kernel &k, const std::string &name, Range range, SmallVector<Val> arguments,
             function_ref<void(Range, ArrayRef<Val>)> body) {
  if (range.blocks)
    arguments.push_back(range.blocks);
  k.call(range.blocks ? name + "_sparse" : name, arguments, [&](ArrayRef<Val> in) {
    body({in[2], in[3], range.blocks ? in.back() : Val()}, in);
    return Val();
  });
}

Val keysAt(const CachedHead &head, Val position) {
  const Val block = (head.table + position / Block * sizeof(int32_t)).load(I32).to(I64);
  return head.base + block * head.blockStride;
}

Val scoreAt(Val scores, Val position) { return scores + position % Span * FloatBytes; }

void prefetch(Val address, int64_t bytes) {
  for (int64_t offset = 0; offset < bytes; offset += stage::CacheLine)
    (address + offset).prefetch();
}

std::string functionName(const char *what, const CachedHead &head, int64_t count) {
  return nameOf(what, head.type.getHeadDim(), 8 * CacheLayout(head.type).elementBytes,
                head.blockStride, head.type.getLatent() ? "latent_by" : "by", count);
}

/// Of a square whose side is a power of two. Each round deals out the lanes of the first half of
/// the lines and of the second in turn, which moves one bit from a line's number to a lane's.
SmallVector<Val> transposed(SmallVector<Val> lines) {
  const int64_t side = std::ssize(lines);
  for (int64_t done = 1; done < side; done *= 2) {
    SmallVector<Val> next;
    for (int64_t line = 0; line < side; ++line) {
      const auto mask = llvm::map_to_vector(llvm::seq(side), [&](int64_t lane) {
        return lane % 2 * side + line % 2 * side / 2 + lane / 2;
      });
      next.push_back(lines[line / 2].shuffle(lines[(side + line) / 2], mask));
    }
    lines = std::move(next);
  }
  return lines;
}

} // namespace

void scoreKeys(Kernel &k, const CachedHead &head, Range range, Val queries, int64_t count,
               Val scores) {
  const CacheLayout layout(head.type);
  const int64_t size = head.type.getHeadDim();
  const int64_t lanes = k.target.lanes();
  const int64_t vectors = FloatTile::vectorsFor(k.target, count, Block / lanes);
  const int64_t unroll = std::gcd(size, 4);
  const int64_t lineBytes = Block * layout.elementBytes;
  const auto body = [&](Range own, ArrayRef<Val> in) {
    const CachedHead local{head.type, head.blockStride, in[0], in[1]};
    forEachBlock(k, own, [&](Val position) {
      const Val keys = keysAt(local, position);
      k.loop(0, Block, vectors * lanes, [&](Val slot) {
        FloatTile tile(k, count, vectors, lanes);
        k.loop(0, size, unroll, [&](Val first) {
          const Val lines = keys + first * lineBytes;
          const Val query = in[4] + first * FloatBytes;
          // The values lie just past the keys, and are wanted next.
          if (vectors * lanes == Block && !head.type.getLatent())
            prefetch(lines + layout.keyBytes, unroll * lineBytes);
          for (int64_t n = 0; n < unroll; ++n)
            tile.accumulate(
                [&](int64_t i) { return (query + (i * size + n) * FloatBytes).load(F32); },
                [&](int64_t j) {
                  return loadCached(k,
                                    lines + slot * layout.elementBytes +
                                        (n * Block + j * lanes) * layout.elementBytes,
                                    head.type, lanes);
                });
        });
        if (layout.hasScales)
          tile.scale([&](int64_t j) {
            return (keys + layout.keyScales + (slot + j * lanes) * FloatBytes).load(F32, lanes);
          });
        tile.store(scoreAt(in[5], position + slot), ScoreBytes);
      });
    });
  };
  callFor(k, functionName("score", head, count), range,
          {head.table, head.base, range.begin, range.end, queries, scores}, body);
}

void capScores(Kernel &k, Range range, Val scores, const APFloat &cap) {
  forEachBlock(k, range, [&](Val position) {
    const Val address = scoreAt(scores, position);
    address.store(softcap(k, address.load(F32, Block), cap));
  });
}

void hideScores(Kernel &k, Range range, Val masks, Val scores) {
  forEachBlock(k, range, [&](Val position) {
    const Val address = scoreAt(scores, position);
    const Val bits = (masks + position % Span / Block * sizeof(int32_t)).load(I32);
    address.store(hideUnchosen(k, address.load(F32, Block), bits));
  });
}

std::pair<Val, Val> weighScores(Kernel &k, Range range, Range visible, Val scores) {
  constexpr double Hidden = -std::numeric_limits<double>::infinity();
  // A query may have chosen nothing in this span, which must give no NaN.
  const Var largest(
      k.constant(F32, range.blocks ? -std::numeric_limits<float>::max() : Hidden, Block));
  forEachBlock(k, range, [&](Val position) {
    const Val address = scoreAt(scores, position);
    k.when((position < visible.begin) | (position + Block > visible.end), [&] {
      const Val positions = k.laneNumbers(Block) + position.to(I32);
      const Val isVisible =
          (positions > visible.begin.to(I32) - 1) & (positions < visible.end.to(I32));
      address.store(isVisible.select(address.load(F32, Block), Hidden));
    });
    largest.set(largest.get().max(address.load(F32, Block)));
  });
  const Val maximum = largest.get().reduce([](Val a, Val b) { return a.max(b); });

  // A lane always takes the same positions, and hidden ones add 0, so the range changes no bit.
  // Nor does the target, as all take so many lanes.
  constexpr int64_t Lanes = 16;
  const Var sum(k.constant(F32, 0, Lanes));
  const auto weigh = [&](Val position) {
    const Val address = scoreAt(scores, position);
    const Val weights = exp(k, address.load(F32, Lanes) - maximum);
    address.store(weights);
    sum.set(sum.get() + weights);
  };
  forEachBlock(k, range, weigh, Lanes);
  return {maximum, sum.get().sum()};
}

void unpackValues(Kernel &k, const CachedHead &head, Range range) {
  const int64_t bytes = CacheLayout(head.type).elementBytes;
  const Element element = std::array{I8, I16, I32}[bytes / 2];
  const int64_t size = head.type.getHeadDim();
  const int64_t side = std::gcd(size, k.target.lanes());
  const auto body = [&](ArrayRef<Val> in) {
    const CachedHead local{head.type, head.blockStride, in[0], in[1]};
    forEachBlock(k, {in[2], in[3]}, [&](Val position) {
      const Val keys = keysAt(local, position);
      const Val values = in[4] + position % Span * (size * bytes);
      k.loop(0, size, side, [&](Val column) {
        k.loop(0, Block, side, [&](Val slot) {
          const auto lines = llvm::map_to_vector(llvm::seq(side), [&](int64_t i) {
            return (keys + ((column + i) * Block + slot) * bytes).load(element, side);
          });
          for (const auto [i, line] : llvm::enumerate(transposed(lines)))
            (values + ((slot + i) * size + column) * bytes).store(line);
        });
      });
    });
    return Val();
  };
  k.call(functionName("unpack_values", head, side),
         {head.table, head.base, range.begin, range.end, head.spanValues}, body);
}

void sumValues(Kernel &k, const CachedHead &head, Range range, Val horizon, Val weights,
               int64_t count, Val sums, int64_t stride) {
  const CacheLayout layout(head.type);
  const int64_t size = head.type.getHeadDim();
  const int64_t lanes = std::gcd(size, k.target.lanes());
  const int64_t vectors = FloatTile::vectorsFor(k.target, count, size / lanes);
  const int64_t rowBytes = size * layout.elementBytes;
  const auto body = [&](Range own, ArrayRef<Val> in) {
    const CachedHead local{head.type, head.blockStride, in[0], in[1]};
    if (layout.hasScales)
      forEachBlock(k, own, [&](Val first) {
        const Val scales = (keysAt(local, first) + layout.valueScales).load(F32, Block);
        for (int64_t i = 0; i < count; ++i) {
          const Val blockWeights = scoreAt(in[5], first) + i * ScoreBytes;
          blockWeights.store(blockWeights.load(F32, Block) * scales);
        }
      });
    k.loop(0, size, vectors * lanes, [&](Val column) {
      FloatTile tile(k, count, vectors, lanes);
      const Val offset = column * layout.elementBytes;
      forEachBlock(k, own, [&](Val first) {
        const Val values = (head.spanValues ? in[7] + first % Span * rowBytes
                                            : keysAt(local, first) + layout.keyBytes) +
                           offset;
        const Val next = keysAt(local, (first + Span < in[4]).select(first + Span, first)) + offset;
        const Val blockWeights = scoreAt(in[5], first);
        // Slots outside the range may hold NaN, which a weight of 0 would not hide.
        k.loop((in[2] - first).max(0), (in[3] - first).min(Block), 1, [&](Val slot) {
          if (count < FloatTile::mostScalars(k.target))
            prefetch(next + slot * rowBytes, vectors * lanes * layout.elementBytes);
          tile.accumulate(
              [&](int64_t i) {
                return (blockWeights + slot * FloatBytes + i * ScoreBytes).load(F32);
              },
              [&](int64_t j) {
                return loadCached(k, values + slot * rowBytes + j * lanes * layout.elementBytes,
                                  head.type, lanes);
              });
        });
      });
      tile.store(in[6] + column * FloatBytes, stride);
    });
  };
  SmallVector<Val> arguments = {head.table, head.base, range.begin, range.end,
                                horizon,    weights,   sums};
  if (head.spanValues)
    arguments.push_back(head.spanValues);
  callFor(k, functionName("sum_values", head, count), range, arguments, body);
}

} // namespace ingot::cpu
