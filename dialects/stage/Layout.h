// Where each byte of a weight, a buffer and the KV cache lies on a CPU.
#pragma once

#include "dialects/stage/Stage.h"

#include <array>
#include <bit>
#include <numeric>

namespace ingot::stage {

/// Rows in one step. Beyond this, reading the weights is no longer a noticeable part of prefill.
/// Only a text that cannot be cut makes a step longer.
constexpr int64_t MaxRows = 512;
constexpr int64_t CacheLine = 64;

/// A matrix is cut into panels of 32 rows, padded with zeros. A panel is one sequential stream, of
/// its blocks of columns in turn. A block is the columns that share a float scale: a group, or
/// several groups with sub-scales, or all of a float matrix. It is
///
///     32 scales | 32 offsets | sub-scales | line | line | ...
///
/// where a line gives each of the 32 rows one lane, and a lane holds consecutive weights of its
/// row:
///
///     codes in 2 bits   4 bytes, 16 codes: byte i has codes i, i + 4, i + 8 and i + 12
///     codes in 4 bits   4 bytes, 8 codes: byte i has codes i and i + 4
///     codes in 8 bits   4 bytes, 4 codes, each as the int8 q - 2^(bits-1)
///     bf16              4 bytes, 2 values
///     f16, f32          1 value
///
/// A byte is filled from its lowest bit up. Codes in 5 or 6 bits come in bundles of 32 or 16
/// columns: lines of their low 4 bits, as above, and then one line of the rest, where byte i has
/// those of codes i, i + 4, i + 8 and so on. Codes in 3 bits come in bundles of 32 too. With a to h
/// for codes i, i + 4, ..., i + 28, byte i of their three lines is, from its lowest bit up,
///
///     a0 a1 a2 b0 b1 b2 g0 g1      c0 c1 c2 d0 d1 d2 h0 h1      e0 e1 e2 f0 f1 f2 g2 h2
///
/// which takes half the instructions to unpack. In the other forms a bundle is one line.
///
/// For int4 in groups of 32 with f16 scales and zero points, a block is 64 + 32 + 4 * 128 bytes,
/// and its first line is
///
///     | w0,0 w0,4 | w0,1 w0,5 | w0,2 w0,6 | w0,3 w0,7 | w1,0 w1,4 | ... | w31,3 w31,7 |
///       `------------------ row 0 ------------------'
///
/// So a vector of any width loads the same columns of 4, 8 or 16 rows, multiplies them by four
/// activations broadcast to every lane, and ends with one sum for each row in a lane of its own.
///
/// With sub-scales, the block's scales and float offsets are units, and it has no zero points of
/// its own. Each group in turn has one field for its scale and, unless it is symmetric, one for its
/// offset; a symmetric scale is signed, and its field is 2^(subBits-1) more. Fields are packed as
/// codes are, but in lanes of one byte. So four fields of 6 bits make a bundle of 3 * 32 bytes:
///
///     | low 4 bits of fields 0, 1 | low 4 bits of fields 2, 3 | high 2 bits of fields 0 to 3 |
struct PanelLayout {
  static constexpr int64_t Rows = 32;

  /// How numbers of some bits are spread over the bytes of a bundle, one from each of its lines.
  struct Packing {
    constexpr explicit Packing(int64_t bits)
        : lowBits(std::bit_floor<uint64_t>(bits)), highBits(bits - lowBits),
          count(8 / (highBits != 0 ? highBits : lowBits)), lines(count * bits / 8) {}

    /// Some bits of a number, from its bit `place` up, and where they lie.
    struct Part {
      int64_t line;
      int64_t shift;
      int64_t bits;
      int64_t place;
    };
    /// Of the number n, from 0 to `count` - 1. The second may have no bits.
    constexpr std::array<Part, 2> partsOf(int64_t n) const {
      if (lowBits + highBits != 3)
        return {{{n * lowBits / 8, n * lowBits % 8, lowBits, 0},
                 {lines - 1, n * highBits, highBits, lowBits}}};
      if (n < 6)
        return {{{n / 2, n % 2 * 3, 3, 0}}};
      return {{{n - 6, 6, 2, 0}, {2, n, 1, 2}}};
    }

    int64_t lowBits;
    int64_t highBits;
    int64_t count;
    int64_t lines;
  };

  explicit PanelLayout(mlir::Type matrix);

  int64_t panels() const { return (rows + Rows - 1) / Rows; }
  int64_t lineBytes() const { return Rows * laneBytes; }
  int64_t fullBlocks() const { return columns / blockLength; }
  /// The length of the shorter last block, or 0.
  int64_t tailLength() const { return columns % blockLength; }
  int64_t padded(int64_t length) const;
  /// From the start of a block to its sub-scales.
  int64_t unitBytes() const { return Rows * (scaleBytes + offsetBytes); }
  /// From the start of a block of so many columns to its lines.
  int64_t headerBytes(int64_t length) const;
  /// Of the lines for so many columns, which must be whole bundles.
  int64_t bytesFor(int64_t length) const { return length * Rows * heldBits / 8; }
  int64_t blockBytes(int64_t length) const {
    return headerBytes(length) + bytesFor(padded(length));
  }
  int64_t panelBytes() const;
  int64_t bytes() const { return panels() * panelBytes(); }

  int64_t rows;
  int64_t columns;
  mlir::Type element;
  llm::QuantType quant; ///< Null for a float matrix.
  int64_t blockLength;
  /// A block's lines are padded with zeros to a multiple of this many columns: 32 or 16 where the
  /// matrix can take int8 activations, and otherwise one bundle.
  int64_t pieceLength;
  /// The columns of a piece that share a scale: all, or half of them.
  int64_t partLength;
  int64_t heldBits; ///< Of each weight.
  int64_t bundleLength = 1;
  int64_t laneBytes = 4;
  int64_t scaleBytes = 0;
  int64_t offsetBytes = 0;
  /// Of each group; 0 without sub-scales.
  int64_t fields = 0;
};

/// Of all the matrices among the `llm.weight` ops of a function.
int64_t matrixBytes(mlir::Operation *function);

/// A row of `!llm.q8` is blocks of 32 int8 values, padded with zeros, each followed by its f32
/// scale and three sums of its values: of all, of the first half and of the second. On a CPU a sum
/// is an i32, times `SumFactor`; on a GPU it is an f32, times the scale.
struct Q8Block {
  static constexpr int64_t Length = llm::Q8Type::BlockLength;
  static constexpr int64_t Scale = 32;
  static constexpr int64_t Sum = 36;
  static constexpr int64_t HalfSums = 40;
  static constexpr int64_t Bytes = 48;
  /// A product with levels that are stored 128 too high can start from such a sum.
  static constexpr int64_t SumFactor = -128;
};

/// A row has room for a whole last panel.
int64_t rowBytes(RowsType type);
/// From row to row.
int64_t rowStride(RowsType type);

/// A block of the cache holds 32 positions. In it each layer has its heads in turn, and each head
/// its keys, transposed as [headDim][32], and then its values as [32][headDim]. Those of int8
/// are followed by the f32 scales of the 32 keys, and then of the 32 values. A latent cache has
/// only the keys and their scales.
struct CacheLayout {
  static constexpr int64_t BlockPositions = 32;

  explicit CacheLayout(CacheType type);

  bool hasScales;
  int64_t elementBytes;
  int64_t keyBytes;
  int64_t keyScales;
  int64_t valueScales;
  int64_t headBytes;
  int64_t layerBytes;
};

/// The state of a convolution is its latest rows, the oldest first. That of the delta rule is cut
/// into strips of so many of a head's value columns, and stored as [strip][key column][value
/// column].
inline int64_t stripWidth(int64_t valueDim) { return std::gcd(valueDim, int64_t{32}); }

/// Attention is summed in spans of 256 positions, counted from position 0, so that a result does
/// not depend on who computes it. A partial is the weighted sum of a span's values, then its
/// largest score and the sum of its weights. They are stored as [span][row of the step][head].
struct PartialsLayout {
  static constexpr int64_t SpanPositions = 256;
  /// A step of more rows than this stores no partials.
  static constexpr int64_t MaxRows = 16;

  explicit PartialsLayout(PartialsType type);

  int64_t maximumOffset;
  int64_t sumOffset;
  int64_t partialBytes;
  int64_t totalBytes;
};

} // namespace ingot::stage
