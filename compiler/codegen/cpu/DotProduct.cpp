#include "compiler/codegen/cpu/DotProduct.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// Each instruction, and its meaning in plain arithmetic for a target that lacks or emulates it.
class Instructions {
public:
  explicit Instructions(Kernel &k)
      : k(k), target(k.target), isPlain(target.isEmulated || target.dot == DotProduct::Portable) {}

  /// The products of adjacent bytes, added in pairs. The callers keep the sums within 16 bits.
  Val multiplyPairs(Val levels, Val activations) const {
    if (!isPlain)
      return k.intrinsic(x86("ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw", "avx512.pmaddubs.w.512"),
                         k.type(I16, 2 * target.lanes()), {levels, activations});
    const bool isUnsigned = target.dot == DotProduct::UnsignedPairs;
    return plain("pairs", {levels.as(I16), activations.as(I16)}, [&](ArrayRef<Val> in) {
      return part(in[0], 0, 16, isUnsigned) * part(in[1], 0, 16, false) +
             part(in[0], 1, 16, isUnsigned) * part(in[1], 1, 16, false);
    });
  }

  Val addPairs(Val sums) const {
    if (target.isEmulated || target.machine != Machine::X86)
      return ((sums.as(I32) << 16) >> 16) + (sums.as(I32) >> 16);
    return k.intrinsic(x86("sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"),
                       k.type(I32, target.lanes()), {sums, k.constant(I16, 1, sums.lanes())});
  }

  /// Negates the bytes where `signs` is negative. Where it is 0, the result does not matter.
  Val copySign(Val bytes, Val signs) const {
    if (isPlain || target.vectorBits == 512)
      return (signs < 0).select(-bytes, bytes);
    return k.intrinsic(x86("ssse3.psign.b.128", "avx2.psign.b", ""), bytes.value.getType(),
                       {bytes, signs});
  }

  Val multiplyQuads(Val sums, Val levels, Val activations) const {
    const bool isUnsigned = target.dot == DotProduct::UnsignedQuads;
    if (!isPlain)
      return k.intrinsic(isUnsigned ? "x86.avx512.vpdpbusd." + std::to_string(target.vectorBits)
                                    : "aarch64.neon.sdot",
                         sums.value.getType(), {sums, levels, activations});
    return plain("quads", {sums, levels, activations}, [&](ArrayRef<Val> in) {
      Val total = in[0];
      for (int64_t byte = 0; byte < 4; ++byte)
        total = total +
                part(in[1].as(I32), byte, 32, isUnsigned) * part(in[2].as(I32), byte, 32, false);
      return total;
    });
  }

  /// sums[2i + j] += (the i-th eight of `left`) . (the j-th eight of `right`)
  Val multiplyMatrices(Val sums, Val left, Val right) const {
    if (!isPlain)
      return k.intrinsic("aarch64.neon.smmla", sums.value.getType(), {sums, left, right});
    for (int64_t half = 0; half < 2; ++half)
      sums = multiplyQuads(
          sums, left.as(I32).shuffle(left.as(I32), {half, half, 2 + half, 2 + half}).as(I8),
          right.as(I32).shuffle(right.as(I32), {half, 2 + half, half, 2 + half}).as(I8));
    return sums;
  }

  /// Activations 4n to 4n + 3, in every lane.
  Val broadcastQuad(Val address, int64_t n) const {
    if (target.machine == Machine::X86)
      return (address + 4 * n).load(I32).splat(target.lanes()).as(I8);
    // sdot can take one lane of a register, so one load serves four quads.
    const Val four = (address + n / 4 * 16).load(I32, 4);
    return four.shuffle(four, SmallVector<int64_t>(target.lanes(), n % 4)).as(I8);
  }

private:
  /// An emulated instruction is a call: written out in every tile, it takes long to compile.
  Val plain(const char *name, ArrayRef<Val> operands, Emitter::Body body) const {
    return target.dot == DotProduct::Portable ? body(operands) : k.call(name, operands, body);
  }

  std::string x86(const char *sse, const char *avx2, const char *avx512) const {
    if (target.vectorBits == 128)
      return std::string("x86.") + sse;
    return std::string("x86.") + (target.vectorBits == 256 ? avx2 : avx512);
  }

  /// One byte of each lane of `bits` bits, widened.
  static Val part(Val lanes, int64_t byte, int64_t bits, bool isUnsigned) {
    const Val raised = lanes << (bits - 8 - 8 * byte);
    return isUnsigned ? raised.shiftRightUnsigned(bits - 8) : raised >> (bits - 8);
  }

  Kernel &k;
  const CpuTarget &target;
  bool isPlain;
};

/// Folds `step(sum, vector, levels, activations)` over some quads, from null sums.
SmallVector<Val> foldQuads(Kernel &k, const IntegerPiece &piece, int64_t begin, int64_t end,
                           function_ref<Val(Val)> adapt,
                           function_ref<Val(Val, Val, Val, Val)> step) {
  const Instructions instructions(k);
  SmallVector<Val> sums(piece.tokens * piece.vectors);
  for (int64_t quad = begin; quad < end; ++quad) {
    SmallVector<Val> levels;
    SmallVector<Val> adapted;
    for (int64_t vector = 0; vector < piece.vectors; ++vector) {
      levels.push_back(piece.levels(vector, quad));
      adapted.push_back(adapt(levels.back()));
    }
    for (int64_t token = 0; token < piece.tokens; ++token) {
      const Val start = quad == 0 && piece.start ? piece.start(token) : Val();
      const Val activations = instructions.broadcastQuad(piece.activations(token), quad);
      for (int64_t vector = 0; vector < piece.vectors; ++vector) {
        Val &sum = sums[token * piece.vectors + vector];
        if (quad == 0)
          sum = start;
        sum = k.pin(step(sum, levels[vector], adapted[vector], activations));
      }
    }
  }
  return sums;
}

bool multipliesPairs(const CpuTarget &target) {
  return target.dot == DotProduct::Portable || target.dot == DotProduct::UnsignedPairs;
}

Val unchanged(Val levels) { return levels; }

/// Pairs are summed in 16 bits for as long as they fit: eight of nibbles, four of levels up to 32,
/// or two of levels up to 64.
SmallVector<Val> multiplyUnsignedInPairs(Kernel &k, const IntegerPiece &piece) {
  const Instructions instructions(k);
  const int64_t fitting = std::bit_floor<uint64_t>(INT16_MAX / (2 * 127 * piece.highestLevel));
  SmallVector<Val> totals(piece.tokens * piece.vectors);
  for (int64_t first = 0; first < piece.quads; first += fitting) {
    const auto sums = foldQuads(k, piece, first, std::min(first + fitting, piece.quads), unchanged,
                                [&](Val sum, Val levels, Val, Val activations) {
                                  const Val pairs = instructions.multiplyPairs(levels, activations);
                                  return sum ? sum + pairs : pairs;
                                });
    for (const auto [total, sum] : llvm::zip_equal(totals, sums))
      total = total ? k.pin(total + instructions.addPairs(sum)) : instructions.addPairs(sum);
  }
  return totals;
}

/// One pair of bytes comes to 32512, provided that the levels' signs move to the activations.
/// To widen the levels to 16 bits instead is no faster.
SmallVector<Val> multiplyBytesInPairs(Kernel &k, const IntegerPiece &piece) {
  const Instructions instructions(k);
  const bool movesSigns = k.target.dot == DotProduct::UnsignedPairs;
  return foldQuads(
      k, piece, 0, piece.quads,
      [&](Val levels) { return movesSigns ? (levels < 0).select(-levels, levels) : levels; },
      [&](Val sum, Val levels, Val magnitudes, Val activations) {
        const Val quads = instructions.addPairs(instructions.multiplyPairs(
            magnitudes, movesSigns ? instructions.copySign(activations, levels) : activations));
        return sum ? sum + quads : quads;
      });
}

SmallVector<Val> multiplyInQuads(Kernel &k, const IntegerPiece &piece) {
  const Instructions instructions(k);
  return foldQuads(k, piece, 0, piece.quads, unchanged,
                   [&](Val sum, Val levels, Val, Val activations) {
                     return instructions.multiplyQuads(
                         sum ? sum : k.constant(I32, 0, k.target.lanes()), levels, activations);
                   });
}

/// Two tokens by two rows at a time. Interleaving two quads gives the eight columns of a row.
SmallVector<Val> multiplyInMatrices(Kernel &k, const IntegerPiece &piece) {
  const Instructions instructions(k);
  const int64_t pairs = piece.tokens / 2;
  const int64_t halves = 2 * piece.vectors;
  SmallVector<Val> blocks(pairs * halves, k.constant(I32, 0, 4));
  for (int64_t quad = 0; quad < piece.quads; quad += 2) {
    SmallVector<Val> rows;
    for (int64_t vector = 0; vector < piece.vectors; ++vector) {
      const Val first = piece.levels(vector, quad).as(I32);
      const Val second = piece.levels(vector, quad + 1).as(I32);
      rows.push_back(first.shuffle(second, {0, 4, 1, 5}).as(I8));
      rows.push_back(first.shuffle(second, {2, 6, 3, 7}).as(I8));
    }
    for (int64_t pair = 0; pair < pairs; ++pair) {
      const auto eight = [&](int64_t token) {
        return (piece.activations(token) + 4 * quad).load(I32, 2);
      };
      const Val tokens = eight(2 * pair).shuffle(eight(2 * pair + 1), {0, 1, 2, 3}).as(I8);
      for (int64_t half = 0; half < halves; ++half) {
        Val &block = blocks[pair * halves + half];
        block = k.pin(instructions.multiplyMatrices(block, tokens, rows[half]));
      }
    }
  }

  SmallVector<Val> sums;
  for (int64_t token = 0; token < 2 * pairs; ++token) {
    const int64_t lane = token % 2 * 2;
    for (int64_t half = token / 2 * halves; half < (token / 2 + 1) * halves; half += 2)
      sums.push_back(blocks[half].shuffle(blocks[half + 1], {lane, lane + 1, lane + 4, lane + 5}));
  }
  if (piece.tokens % 2) {
    const auto lastToken = [&](int64_t) { return piece.activations(piece.tokens - 1); };
    IntegerPiece rest = piece;
    rest.tokens = 1;
    rest.activations = lastToken;
    sums.append(multiplyInQuads(k, rest));
  }
  return sums;
}

} // namespace

int64_t levelShift(const CpuTarget &target, int64_t lowest, int64_t highest) {
  if (lowest >= 0)
    return 0;
  if (target.dot == DotProduct::UnsignedQuads ||
      (multipliesPairs(target) && highest - lowest <= INT8_MAX))
    return -lowest;
  return 0;
}

SmallVector<Val> multiply(Kernel &k, const IntegerPiece &piece) {
  const bool inMatrices = k.target.dot == DotProduct::SignedMatrix && piece.tokens > 1;
  if (!inMatrices && !multipliesPairs(k.target))
    return multiplyInQuads(k, piece);

  // The others do not sum in the lanes of their result.
  IntegerPiece fromZero = piece;
  fromZero.start = nullptr;
  const auto inPairs = piece.hasSignedLevels ? multiplyBytesInPairs : multiplyUnsignedInPairs;
  SmallVector<Val> sums = inMatrices ? multiplyInMatrices(k, fromZero) : inPairs(k, fromZero);
  for (int64_t token = 0; token < piece.tokens; ++token)
    if (const Val start = piece.start(token))
      for (Val &sum : MutableArrayRef(sums).slice(token * piece.vectors, piece.vectors))
        sum = sum + start;
  return sums;
}

Val multiplyBf16Pairs(Kernel &k, Val weights, Val activations, Val sums) {
  if (k.target.isEmulated) {
    const auto upper = [](Val pairs) { return (pairs & 0xffff0000).as(F32); };
    return k.fma(upper(weights << 16), upper(activations << 16),
                 k.fma(upper(weights), upper(activations), sums));
  }
  const Type halves = VectorType::get({2 * sums.lanes()}, k.builder.getBF16Type());
  return k.intrinsic("x86.avx512bf16.dpbf16ps." + std::to_string(k.target.vectorBits),
                     sums.value.getType(),
                     {sums, k.make<vector::BitCastOp>(halves, weights.value),
                      k.make<vector::BitCastOp>(halves, activations.value)});
}

} // namespace ingot::cpu
