#include "compiler/frontend/files/GgufBlocks.h"

#include "compiler/frontend/files/GgufCodebooks.h"
#include "compiler/frontend/files/Mxfp4.h"
#include "runtime/support/Bytes.h"

#include <algorithm>
#include <array>
#include <bit>

namespace ingot {
namespace {

/// Where the codes, scales and offsets of one block go.
struct Unpacked {
  uint8_t *codes;
  float *scales;
  float *offsets;
  // Once for the block, if it has sub-scales.
  float scaleUnit = 0;
  float offsetUnit = 0;
};

float half(const uint8_t *bytes) { return widenF16(bytes[0] | bytes[1] << 8); }

/// The low nibbles of `Count` bytes are the first codes, the high nibbles the next `Count`.
template <int Count>
void splitNibbles(const uint8_t *__restrict bytes, uint8_t *__restrict codes) {
  for (int i = 0; i < Count; ++i) {
    codes[i] = bytes[i] & 15;
    codes[Count + i] = bytes[i] >> 4;
  }
}

/// Each 32 bytes hold 128 codes of two bits, 32 at each place.
void splitPairs(const uint8_t *__restrict bytes, uint8_t *__restrict codes) {
  for (int run = 0; run < 8; ++run)
    for (int i = 0; i < 32; ++i)
      codes[32 * run + i] = bytes[run / 4 * 32 + i] >> run % 4 * 2 & 3;
}

/// 32 bytes hold one more bit of 256 codes, 32 at each place.
void addTopBits(const uint8_t *__restrict bytes, int place, uint8_t *__restrict codes) {
  for (int run = 0; run < 8; ++run)
    for (int i = 0; i < 32; ++i)
      codes[32 * run + i] |= (bytes[i] >> run & 1) << place;
}

/// Q4_0, Q4_1, Q5_0, Q5_1 and IQ4_NL: scale, [offset], [32 fifth bits], nibbles.
template <unsigned Bits, bool HasOffset>
void unpackSmall(const uint8_t *block, Unpacked &out) {
  *out.scales = half(block);
  if constexpr (HasOffset)
    *out.offsets = half(block + 2);
  const uint8_t *payload = block + (HasOffset ? 4 : 2);
  splitNibbles<16>(payload + (Bits == 5 ? 4 : 0), out.codes);
  if constexpr (Bits == 5)
    for (int i = 0; i < 32; ++i)
      out.codes[i] |= (payload[i / 8] >> i % 8 & 1) << 4;
}

void unpackMxfp4(const uint8_t *block, Unpacked &out) {
  *out.scales = mxfp4Scale(block[0]);
  splitNibbles<16>(block + 1, out.codes);
}

void unpackQ8(const uint8_t *block, Unpacked &out) {
  *out.scales = half(block);
  for (int i = 0; i < 32; ++i)
    out.codes[i] = block[2 + i] ^ 0x80;
}

/// A byte with the multiples of each group's scale and minimum, the codes, the two units.
void unpackQ2K(const uint8_t *block, Unpacked &out) {
  out.scaleUnit = half(block + 80);
  out.offsetUnit = -half(block + 82);
  for (int group = 0; group < 16; ++group) {
    out.scales[group] = out.scaleUnit * static_cast<float>(block[group] & 15);
    out.offsets[group] = out.offsetUnit * static_cast<float>(block[group] >> 4);
  }
  splitPairs(block + 16, out.codes);
}

/// Third bits, the other two, the lower and then the upper bits of 16 multiples, their unit.
void unpackQ3K(const uint8_t *block, Unpacked &out) {
  splitPairs(block + 32, out.codes);
  addTopBits(block, 2, out.codes);
  out.scaleUnit = half(block + 108);
  for (int group = 0; group < 16; ++group) {
    const int lower = block[96 + group % 8] >> group / 8 * 4 & 15;
    const int upper = block[104 + group % 4] >> group / 4 * 2 & 3;
    out.scales[group] = out.scaleUnit * static_cast<float>((upper << 4 | lower) - 32);
  }
}

/// Q4_K and Q5_K: the units of scales and of minima, eight six-bit multiples of each in 12 bytes,
/// [fifth bits], nibbles.
template <unsigned Bits>
void unpackK(const uint8_t *block, Unpacked &out) {
  const float scaleUnit = out.scaleUnit = half(block);
  const float offsetUnit = out.offsetUnit = -half(block + 2);
  const uint8_t *multiples = block + 4;
  for (int i = 0; i < 4; ++i) {
    const int scale = multiples[i];
    const int minimum = multiples[i + 4];
    const int shared = multiples[i + 8];
    out.scales[i] = scaleUnit * static_cast<float>(scale & 63);
    out.offsets[i] = offsetUnit * static_cast<float>(minimum & 63);
    out.scales[i + 4] = scaleUnit * static_cast<float>(scale >> 6 << 4 | (shared & 15));
    out.offsets[i + 4] = offsetUnit * static_cast<float>(minimum >> 6 << 4 | shared >> 4);
  }
  const uint8_t *payload = block + 16;
  for (int pair = 0; pair < 4; ++pair)
    splitNibbles<32>(payload + (Bits == 5 ? 32 : 0) + 32 * pair, out.codes + 64 * pair);
  if constexpr (Bits == 5)
    addTopBits(payload, 4, out.codes);
}

/// Nibbles, pairs of upper bits, 16 signed multiples, the unit of scales.
void unpackQ6K(const uint8_t *block, Unpacked &out) {
  for (int part = 0; part < 2; ++part) {
    uint8_t *codes = out.codes + 128 * part;
    const uint8_t *upper = block + 128 + 32 * part;
    splitNibbles<64>(block + 64 * part, codes);
    for (int quarter = 0; quarter < 4; ++quarter)
      for (int i = 0; i < 32; ++i)
        codes[32 * quarter + i] |= (upper[i] >> 2 * quarter & 3) << 4;
  }
  out.scaleUnit = half(block + 208);
  for (int group = 0; group < 16; ++group)
    out.scales[group] = out.scaleUnit * static_cast<float>(static_cast<int8_t>(block[192 + group]));
}

/// The unit of scales, the upper and then the lower bits of eight multiples, nibbles.
void unpackIq4Xs(const uint8_t *block, Unpacked &out) {
  out.scaleUnit = half(block);
  for (int group = 0; group < 8; ++group) {
    const int upper = block[2 + group / 4] >> group % 4 * 2 & 3;
    const int lower = block[4 + group / 2] >> group % 2 * 4 & 15;
    out.scales[group] = out.scaleUnit * static_cast<float>((upper << 4 | lower) - 32);
    splitNibbles<16>(block + 8 + 16 * group, out.codes + 32 * group);
  }
}

/// Four codes into a table of eight magnitudes with each sign, from an entry of a codebook.
void spellQuad(uint16_t entry, unsigned signs, uint8_t *codes) {
  for (int i = 0; i < 4; ++i) {
    const int magnitude = entry >> 3 * i & 7;
    codes[i] = signs >> i & 1 ? 7 - magnitude : 8 + magnitude;
  }
}

/// Eight signs from the lowest seven bits: the eighth makes the number of minuses even.
unsigned withEighthSign(unsigned bits) { return (bits & 127) | std::popcount(bits & 127) % 2 << 7; }

/// Twice the unit, 64 entries, and a word for each group: four times seven signs, and then half of
/// an odd multiple.
void unpackIq3Xxs(const uint8_t *block, Unpacked &out) {
  out.scaleUnit = half(block) / 2;
  for (int quad = 0; quad < 64; ++quad) {
    const auto word = load<uint32_t>(block + 66 + quad / 8 * 4);
    const unsigned signs = withEighthSign(word >> quad % 8 / 2 * 7);
    spellQuad(Iq3XxsCodebook[block[2 + quad]], signs >> quad % 2 * 4, out.codes + 4 * quad);
    out.scales[quad / 8] = out.scaleUnit * static_cast<float>(2 * (word >> 28) + 1);
  }
}

/// The unit, 64 entries, their ninth bits, the signs, and nibbles with half of each odd multiple.
void unpackIq3S(const uint8_t *block, Unpacked &out) {
  out.scaleUnit = half(block);
  for (int quad = 0; quad < 64; ++quad) {
    const int entry = block[2 + quad] | (block[66 + quad / 8] >> quad % 8 & 1) << 8;
    spellQuad(Iq3SCodebook[entry], block[74 + quad / 2] >> quad % 2 * 4, out.codes + 4 * quad);
  }
  for (int group = 0; group < 8; ++group)
    out.scales[group] =
        out.scaleUnit * static_cast<float>(2 * (block[106 + group / 2] >> group % 2 * 4 & 15) + 1);
}

/// Eight codes into a table of three magnitudes with each sign, from an entry of a codebook.
void spellOctet(uint16_t entry, unsigned signs, uint8_t *codes) {
  for (int i = 0; i < 8; ++i) {
    const int magnitude = entry >> 2 * i & 3;
    codes[i] = signs >> i & 1 ? 7 - magnitude : 8 + magnitude;
  }
}

/// The 16 scales of IQ2_XS and IQ2_S, from nibbles with half of each odd multiple.
void readIq2Scales(const uint8_t *nibbles, Unpacked &out) {
  for (int group = 0; group < 16; ++group)
    out.scales[group] =
        out.scaleUnit * static_cast<float>(2 * (nibbles[group / 2] >> group % 2 * 4 & 15) + 1);
}

/// Eight times the unit, and for each group four entries and a word such as IQ3_XXS has.
void unpackIq2Xxs(const uint8_t *block, Unpacked &out) {
  out.scaleUnit = half(block) / 8;
  for (int group = 0; group < 8; ++group) {
    const uint8_t *entries = block + 2 + 8 * group;
    const auto word = load<uint32_t>(entries + 4);
    for (int octet = 0; octet < 4; ++octet)
      spellOctet(Iq2XxsCodebook[entries[octet]], withEighthSign(word >> 7 * octet),
                 out.codes + 32 * group + 8 * octet);
    out.scales[group] = out.scaleUnit * static_cast<float>(2 * (word >> 28) + 1);
  }
}

/// Eight times the unit, 32 times an entry of nine bits with seven signs, the scales.
void unpackIq2Xs(const uint8_t *block, Unpacked &out) {
  out.scaleUnit = half(block) / 8;
  for (int octet = 0; octet < 32; ++octet) {
    const auto bits = load<uint16_t>(block + 2 + 2 * octet);
    spellOctet(Iq2XsCodebook[bits & 511], withEighthSign(bits >> 9), out.codes + 8 * octet);
  }
  readIq2Scales(block + 66, out);
}

/// Eight times the unit, 32 entries, the signs, two more bits of each entry, the scales.
void unpackIq2S(const uint8_t *block, Unpacked &out) {
  out.scaleUnit = half(block) / 8;
  for (int octet = 0; octet < 32; ++octet) {
    const int entry = block[2 + octet] | (block[66 + octet / 4] >> octet % 4 * 2 & 3) << 8;
    spellOctet(Iq2SCodebook[entry], block[34 + octet], out.codes + 8 * octet);
  }
  readIq2Scales(block + 74, out);
}

/// A weight of the IQ1 types is -1, 0 or 1, shifted up or down by an eighth. Here a group shares
/// the shift, which becomes its zero point. The block has the unit, 32 entries, and for each group
/// three more bits of four entries, half of an odd multiple, and whether the shift is down.
void unpackIq1S(const uint8_t *block, Unpacked &out) {
  out.scaleUnit = half(block);
  for (int group = 0; group < 8; ++group) {
    const auto bits = load<uint16_t>(block + 34 + 2 * group);
    for (int i = 0; i < 32; ++i) {
      const int entry = block[2 + 4 * group + i / 8] | (bits >> i / 8 * 3 & 7) << 8;
      out.codes[32 * group + i] = Iq1Codebook[entry] >> i % 8 * 2 & 3;
    }
    out.scales[group] = out.scaleUnit * static_cast<float>(2 * (bits >> 12 & 7) + 1);
    out.offsets[group] = bits >> 15 != 0 ? 1.125F : 0.875F;
  }
}

/// Here each entry has its own shift, so the six values make a table, in eighths. The block has 32
/// entries, a nibble for each with three more bits and the shift, and four times 16 bits: half of
/// four odd multiples, and a nibble of eight times the unit.
void unpackIq1M(const uint8_t *block, Unpacked &out) {
  const auto scaleBits = [&](int index) { return load<uint16_t>(block + 48 + 2 * index); };
  uint16_t unit = 0;
  for (int index = 0; index < 4; ++index)
    unit |= scaleBits(index) >> 12 << 4 * index;
  out.scaleUnit = widenF16(unit) / 8;
  for (int group = 0; group < 16; ++group)
    out.scales[group] =
        out.scaleUnit * static_cast<float>(2 * (scaleBits(group / 4) >> group % 4 * 3 & 7) + 1);
  for (int octet = 0; octet < 32; ++octet) {
    const int nibble = block[32 + octet / 2] >> octet % 2 * 4 & 15;
    const uint16_t entry = Iq1Codebook[block[octet] | (nibble & 7) << 8];
    for (int i = 0; i < 8; ++i)
      out.codes[8 * octet + i] = 5 + 2 * (entry >> 2 * i & 3) + (nibble < 8 ? 1 : 0);
  }
}

struct BlockType {
  uint32_t id;
  std::string_view name;
  int64_t values;
  int64_t bytes;
  QuantFormat format;
  void (*unpack)(const uint8_t *, Unpacked &) = nullptr; ///< Null for floats.
};

constexpr std::array<int8_t, 16> Iq4Levels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                              1,    13,   25,  38,  53,  69,  89,  113};
constexpr std::array<int8_t, 16> Iq3XxsLevels = {-31, -26, -22, -18, -14, -10, -6, -2,
                                                 2,   6,   10,  14,  18,  22,  26, 31};
constexpr std::array<int8_t, 16> Iq3SLevels = {-15, -13, -11, -9, -7, -5, -3, -1,
                                               1,   3,   5,   7,  9,  11, 13, 15};
// These two use only the six levels in the middle.
constexpr std::array<int8_t, 16> Iq2Levels = {-43, -43, -43, -43, -43, -43, -25, -8,
                                              8,   25,  43,  43,  43,  43,  43,  43};
constexpr std::array<int8_t, 16> Iq1MLevels = {-9, -9, -9, -9, -9, -9, -7, -1,
                                               1,  7,  9,  9,  9,  9,  9,  9};

using enum FloatType;
using enum OffsetKind;

constexpr auto BlockTypes = std::to_array<BlockType>({
    {0, "F32", 1, 4},
    {1, "F16", 1, 2},
    {30, "BF16", 1, 2},
    {2, "Q4_0", 32, 18, {4, 32, F16}, unpackSmall<4, false>},
    {3, "Q4_1", 32, 20, {4, 32, F16, Float}, unpackSmall<4, true>},
    {6, "Q5_0", 32, 22, {5, 32, F16}, unpackSmall<5, false>},
    {7, "Q5_1", 32, 24, {5, 32, F16, Float}, unpackSmall<5, true>},
    {8, "Q8_0", 32, 34, {8, 32, F16}, unpackQ8},
    {10, "Q2_K", 256, 84, {2, 16, F16, Float, {}, SubScales{4}}, unpackQ2K},
    {11, "Q3_K", 256, 110, {3, 16, F16, None, {}, SubScales{6}}, unpackQ3K},
    {12, "Q4_K", 256, 144, {4, 32, F16, Float, {}, SubScales{6}}, unpackK<4>},
    {13, "Q5_K", 256, 176, {5, 32, F16, Float, {}, SubScales{6}}, unpackK<5>},
    {14, "Q6_K", 256, 210, {6, 16, F16, None, {}, SubScales{8}}, unpackQ6K},
    {19, "IQ1_S", 256, 50, {2, 32, F16, ZeroPoint, {}, SubScales{6}}, unpackIq1S},
    // A half or an eighth of an f16 may not be one.
    {29, "IQ1_M", 256, 56, {4, 16, F32, None, Iq1MLevels, SubScales{6}}, unpackIq1M},
    {16, "IQ2_XXS", 256, 66, {4, 32, F32, None, Iq2Levels, SubScales{6}}, unpackIq2Xxs},
    {17, "IQ2_XS", 256, 74, {4, 16, F32, None, Iq2Levels, SubScales{6}}, unpackIq2Xs},
    {22, "IQ2_S", 256, 82, {4, 16, F32, None, Iq2Levels, SubScales{6}}, unpackIq2S},
    {18, "IQ3_XXS", 256, 98, {4, 32, F32, None, Iq3XxsLevels, SubScales{6}}, unpackIq3Xxs},
    {21, "IQ3_S", 256, 110, {4, 32, F16, None, Iq3SLevels, SubScales{6}}, unpackIq3S},
    {20, "IQ4_NL", 32, 18, {4, 32, F16, None, Iq4Levels}, unpackSmall<4, false>},
    {23, "IQ4_XS", 256, 136, {4, 32, F16, None, Iq4Levels, SubScales{6}}, unpackIq4Xs},
    {39, "MXFP4", 32, 17, Mxfp4Format, unpackMxfp4},
});

constexpr auto OtherTypes = std::to_array<std::pair<uint32_t, std::string_view>>(
    {{34, "TQ1_0"}, {35, "TQ2_0"}, {40, "NVFP4"}, {41, "Q1_0"}, {42, "Q2_0"}, {43, "F8_E4M3"}});

class BlockTensor final : public QuantizedTensor {
public:
  BlockTensor(const StoredArray &array, const BlockType &type)
      : file(array.file), data(reinterpret_cast<const uint8_t *>(array.data)), type(type) {
    columns = array.shape.back();
    rows = elementCount(array.shape) / columns;
    format = type.format;
    storage = {std::string(type.name), 8.0 * type.bytes / type.values};
  }

  QuantizedRows readQuantized(int64_t firstRow, int64_t count) const override {
    QuantizedRows result(type.format, count, columns);
    const int64_t blocksInRow = columns / type.values;
    const int64_t groups = type.values / type.format.groupSize;
    const uint8_t *blocks = data + firstRow * blocksInRow * type.bytes;
    for (int64_t i = 0; i < count * blocksInRow; ++i) {
      Unpacked out{&result.codes[i * type.values], &result.scales[i * groups],
                   result.offsets.empty() ? nullptr : &result.offsets[i * groups]};
      type.unpack(blocks + i * type.bytes, out);
      if (!result.scaleUnits.empty())
        std::fill_n(&result.scaleUnits[i * groups], groups, out.scaleUnit);
      if (!result.offsetUnits.empty())
        std::fill_n(&result.offsetUnits[i * groups], groups, out.offsetUnit);
    }
    return result;
  }

private:
  SharedFile file;
  const uint8_t *data;
  const BlockType &type;
};

const BlockType &findType(const StoredArray &array, uint32_t id) {
  if (const auto *type = std::ranges::find(BlockTypes, id, &BlockType::id);
      type != BlockTypes.end())
    return *type;
  std::string name = std::to_string(id);
  for (const auto &[otherId, otherName] : OtherTypes)
    if (otherId == id)
      name = otherName;

  array.refuse("has the type ", name, ", which is not implemented; Ingot has ",
               listed(BlockTypes, &BlockType::name),
               ". Take another file of this model, such as its Q4_K_M");
}

} // namespace

SharedTensor takeGgufTensor(StoredArray array, uint32_t typeId, ByteReader &data) {
  const BlockType &type = findType(array, typeId);
  // The matrices of experts lie one after the other.
  if (array.shape.size() == 3)
    array.shape = {elementCount(std::span(array.shape).first(2)), array.shape.back()};
  // The kernels of a convolution over an image are a row each.
  if (array.shape.size() == 4 && type.values == 1)
    array.shape = {array.shape.front(), elementCount(std::span(array.shape).subspan(1))};
  if (array.shape.size() > 2 || array.shape.back() % type.values != 0)
    array.refuse("has the shape ", describeShape(array.shape),
                 ", not that of a vector or matrix of ", type.name);
  array.data = data.take(elementCount(array.shape) / type.values, type.bytes).data();
  if (type.unpack != nullptr)
    return std::make_shared<BlockTensor>(array, type);
  array.type = type.name;
  array.strides = rowMajorStrides(array.shape);
  return floatTensor(array);
}

} // namespace ingot
