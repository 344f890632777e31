#include "compiler/frontend/checkpoint/PackedLinears.h"

#include <algorithm>
#include <numeric>

namespace ingot {
namespace {

uint32_t word(const StoredArray &array, int64_t row, int64_t column) {
  return load<uint32_t>(array.data + (row * array.strides[0] + column * array.strides[1]) * 4);
}

void expectArray(const StoredArray &array, bool isFloat, const std::vector<int64_t> &shape) {
  if ((isFloat ? !array.floatType() : array.type != "I32") || array.shape != shape)
    array.refuse("is ", array.type, " ", describeShape(array.shape),
                 ", but the quantization settings imply ", isFloat ? "floats " : "I32 ",
                 describeShape(shape));
}

/// All of these arrays are stored input-major, the transpose of our matrices.
class PackedLinear final : public QuantizedTensor {
public:
  PackedLinear(const Packing &packing, StoredArray packedCodes, StoredArray packedZeros,
               StoredArray storedScales, const StoredArray *groupOfInput)
      : packing(packing), fields(32 / packing.bits), codes(std::move(packedCodes)),
        zeros(std::move(packedZeros)), scales(std::move(storedScales)) {
    if (codes.type != "I32" || codes.shape.size() != 2 || elementCount(codes.shape) == 0)
      codes.refuse("is ", codes.type, " ", describeShape(codes.shape), ", not a matrix of I32");
    columns = codes.shape[0] * (packing.isAwq ? 1 : fields);
    rows = codes.shape[1] * (packing.isAwq ? fields : 1);
    QuantFormat quant{.bits = packing.bits,
                      .groupSize = std::max<int64_t>(packing.groupSize, 0),
                      .scaleType = scales.type == "F16" ? FloatType::F16 : FloatType::F32};
    expectArray(scales, /*isFloat=*/true, {quant.groupCount(columns), rows});
    expectArray(zeros, /*isFloat=*/false,
                {quant.groupCount(columns), (rows + fields - 1) / fields});
    if (groupOfInput != nullptr)
      inputOrder = orderOfGroups(Elements(*groupOfInput), columns, quant.groupLength(columns));
    else if (packing.hasActOrder && quant.groupCount(columns) > 1)
      codes.refuse("has no g_idx, which 'desc_act' calls for");
    chooseOffsetKind(quant);
    format = quant;
    const int64_t bytes =
        Elements(codes).bytes() + Elements(zeros).bytes() + Elements(scales).bytes();
    storage = {packing.isAwq ? "AWQ" : "GPTQ", 8.0 * bytes / rows / columns};
  }

  QuantizedRows readQuantized(int64_t firstRow, int64_t count) const override {
    QuantizedRows result(std::get<QuantFormat>(format), count, columns);
    // Sixteen outputs are a cache line of GPTQ's words.
    for (int64_t tile = 0; tile < count; tile += 16)
      for (int64_t column = 0; column < columns; ++column)
        for (int64_t row = tile; row < std::min(tile + 16, count); ++row)
          result.codes[row * columns + column] =
              code(firstRow + row, inputOrder.empty() ? column : inputOrder[column]);

    const int64_t groups = result.format.groupCount(columns);
    const FloatType type = *scales.floatType();
    for (int64_t i = 0; i < count * groups; ++i) {
      const int64_t output = firstRow + i / groups;
      const int64_t place = i % groups * scales.strides[0] + output * scales.strides[1];
      widen(type, scales.data + place * byteWidth(type), 1, &result.scales[i]);
      if (result.format.offset != OffsetKind::None)
        result.offsets[i] = static_cast<float>(zeroPoint(output, i % groups));
    }
    return result;
  }

private:
  /// Field `index` of a line of words; `wordAt` fetches one of them.
  template <typename WordAt>
  uint8_t field(int64_t index, const WordAt &wordAt) const {
    // AWQ puts outputs 0, 2, 4, 6, 1, 3, 5, 7 in a word, from the lowest nibble up.
    const int64_t slot = packing.isAwq ? (index & 7) / 2 + (index & 1) * 4 : index & (fields - 1);
    return wordAt(index * packing.bits / 32) >> slot * packing.bits & ((1U << packing.bits) - 1);
  }

  uint8_t code(int64_t output, int64_t input) const {
    if (packing.isAwq)
      return field(output, [&](int64_t i) { return word(codes, input, i); });
    return field(input, [&](int64_t i) { return word(codes, i, output); });
  }

  unsigned zeroPoint(int64_t output, int64_t group) const {
    const auto stored = [&](int64_t i) { return word(zeros, group, i); };
    if (!packing.zerosAreLessOne)
      return field(output, stored);
    const unsigned top = (1U << packing.bits) - 1;
    if (packing.zerosBorrow)
      return field(output, [&](int64_t i) { return stored(i) + UINT32_MAX / top; });
    return (field(output, stored) + 1) & top;
  }

  void chooseOffsetKind(QuantFormat &quant) const {
    unsigned least = UINT32_MAX;
    unsigned most = 0;
    for (int64_t group = 0; group < zeros.shape[0]; ++group) {
      for (int64_t output = 0; output < rows; ++output) {
        const unsigned zero = zeroPoint(output, group);
        least = std::min(least, zero);
        most = std::max(most, zero);
      }
    }
    const unsigned middle = 1U << (packing.bits - 1);
    const bool isVersion1 = packing.zerosAreLessOne;
    if (packing.isSymmetric && least == most && most == (isVersion1 ? middle + 1 : middle - 1))
      packing.version.refuse("should be '", isVersion1 ? "gptq_v2" : "gptq",
                             "', going by the zero "
                             "points of ",
                             quote(zeros.name), " in ", zeros.file->path().string());
    quant.offset = least == middle && most == middle ? OffsetKind::None : OffsetKind::ZeroPoint;
  }

  Packing packing;
  int64_t fields; ///< In a word.
  StoredArray codes;
  StoredArray zeros;
  StoredArray scales;
};

} // namespace

std::vector<int32_t> orderOfGroups(const Elements &groupOfInput, int64_t columns,
                                   int64_t groupLength) {
  groupOfInput.expect("I32", columns);
  const auto groupOf = [&](int64_t input) { return groupOfInput.at<int32_t>(input); };
  std::vector<int32_t> order(columns);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int32_t input) { return std::pair(groupOf(input), input); });
  for (int64_t column = 0; column < columns; ++column)
    if (groupOf(order[column]) != column / groupLength)
      groupOfInput.array.refuse("does not put ", groupLength, " inputs in each group");
  if (std::ranges::is_sorted(order))
    order.clear();
  return order;
}

FoundTensors takePackedLinears(StoredArrays &arrays, const Packing &packing) {
  std::vector<std::string> prefixes;
  for (const auto &[name, array] : arrays)
    if (name.ends_with(".qweight"))
      prefixes.push_back(name.substr(0, name.rfind('.') + 1));

  FoundTensors found;
  for (const std::string &prefix : prefixes) {
    const auto codes = arrays.extract(prefix + "qweight");
    const auto zeros = arrays.extract(prefix + "qzeros");
    const auto scales = arrays.extract(prefix + "scales");
    const auto groups = arrays.extract(prefix + "g_idx");
    if (!zeros || !scales)
      codes.mapped().refuse("comes without its qzeros or scales");
    found[prefix + "weight"] = {std::make_shared<PackedLinear>(packing, codes.mapped(),
                                                               zeros.mapped(), scales.mapped(),
                                                               groups ? &groups.mapped() : nullptr),
                                codes.mapped().file->path().string()};
  }
  return found;
}

} // namespace ingot
