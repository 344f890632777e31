#include "compiler/frontend/checkpoint/ScaledLinears.h"

#include "compiler/frontend/checkpoint/PackedLinears.h"
#include "compiler/frontend/files/Elements.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

namespace ingot {
namespace {

using Scheme = Scaling::Scheme;

/// All multiply the codes, whatever "inv" suggests. bitsandbytes' is 127 times the scale.
constexpr std::array ScaleNames = {"weight_scale", "weight_scale_inv", "SCB"};

int64_t divideUp(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

/// Field `index` of a row of words. The first is in the lowest bits, and one may span two words.
unsigned fieldOf(const Elements &words, int64_t row, int64_t index, unsigned bits) {
  const int64_t word = index * bits / 32;
  const unsigned shift = index * bits % 32;
  uint32_t field = words.at<uint32_t>(row, word) >> shift;
  if (shift + bits > 32)
    field |= words.at<uint32_t>(row, word + 1) << (32 - shift);
  return field & ((1U << bits) - 1);
}

/// The arrays of one linear, and the scheme that they fit, with its blocks cut to the matrix.
struct Parts {
  bool isPacked() const { return codes.array.type == "I32"; }
  Storage storage(std::string name) const {
    const int64_t bytes = codes.bytes() + scales.bytes() + (zeros ? zeros->bytes() : 0);
    return {std::move(name), 8.0 * bytes / rows / columns};
  }

  Elements codes;
  Elements scales;
  std::optional<Elements> zeros;
  int64_t rows = 0;
  int64_t columns = 0;
  Scheme scheme;
};

class Float8Linear final : public Tensor {
public:
  Float8Linear(Parts given, FloatType wide) : parts(std::move(given)) {
    rows = parts.rows;
    columns = parts.columns;
    format = wide;
    isFinerThanFormat = true;
    storage = parts.storage("FP8");
    for (int64_t i = 0; parts.zeros && i < parts.zeros->rows * parts.zeros->columns; ++i)
      if (!parts.zeros->isReal() ||
          parts.zeros->real(i / parts.zeros->columns, i % parts.zeros->columns) != 0)
        parts.zeros->array.refuse("holds zero points for FP8, which are not implemented");

    std::array<uint8_t, 256> bytes{};
    std::iota(bytes.begin(), bytes.end(), 0);
    const Elements all({.type = parts.codes.array.type,
                        .shape = {256},
                        .strides = {1},
                        .data = reinterpret_cast<const char *>(bytes.data())});
    for (const uint8_t byte : bytes)
      levels[byte] = all.real(byte);
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    const int64_t width = parts.scheme.blockColumns;
    float *value = values.data();
    for (int64_t row = firstRow; row < firstRow + count; ++row) {
      for (int64_t first = 0; first < columns; first += width) {
        const float scale = parts.scales.real(row / parts.scheme.blockRows, first / width);
        for (int64_t column = first; column < std::min(first + width, columns); ++column)
          *value++ = scale * levels[parts.codes.at<uint8_t>(row, column)];
      }
    }
  }

private:
  Parts parts;
  std::array<float, 256> levels{};
};

class IntegerLinear final : public QuantizedTensor {
public:
  IntegerLinear(Parts given, const std::optional<Elements> &groupOfInput)
      : parts(std::move(given)), bits(parts.scheme.bits),
        scaleUnit(parts.scales.array.name.ends_with(".SCB") ? 1.0F / 127 : 1.0F) {
    rows = parts.rows;
    columns = parts.columns;
    storage = parts.storage(concat("int", bits));
    const int64_t width = parts.scheme.blockColumns;
    // compressed-tensors leaves -1 where it has not reordered the inputs.
    if (groupOfInput && !(groupOfInput->array.type == "I32" && groupOfInput->at<int32_t>(0) == -1))
      inputOrder = orderOfGroups(*groupOfInput, columns, width);

    if (parts.zeros && parts.zeros->array.type == "I32") {
      parts.zeros->expect("I32", divideUp(parts.scales.rows * bits, 32), parts.scales.columns);
      packedZeros.emplace(parts.zeros->array.transposed());
      if (parts.zeros->array.shape.size() != 2)
        parts.zeros->array.refuse("is not a matrix");
    } else if (parts.zeros) {
      parts.zeros->expect("I8", parts.scales.rows, parts.scales.columns);
    } else if (!parts.scheme.isSymmetric) {
      parts.codes.array.refuse("comes without its weight_zero_point");
    }

    QuantFormat quant{.bits = bits, .groupSize = width == columns ? 0 : width};
    for (int64_t row = 0; row < parts.scales.rows; ++row) {
      for (int64_t group = 0; group < parts.scales.columns; ++group) {
        if (roundTo(FloatType::F16, scale(row, group)) != scale(row, group))
          quant.scaleType = FloatType::F32;
        if (zeroPoint(row, group) != 1U << (bits - 1))
          quant.offset = OffsetKind::ZeroPoint;
      }
    }
    format = quant;
  }

  QuantizedRows readQuantized(int64_t firstRow, int64_t count) const override {
    QuantizedRows result(std::get<QuantFormat>(format), count, columns);
    const bool isPacked = parts.isPacked();
    const int64_t groups = parts.scales.columns;
    for (int64_t i = 0, row = firstRow; i < count; ++i, ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        const int64_t input = inputOrder.empty() ? column : inputOrder[column];
        result.codes[i * columns + column] =
            isPacked ? fieldOf(parts.codes, row, input, bits) : codeOf(parts.codes, row, input);
      }
      for (int64_t group = 0; group < groups; ++group) {
        result.scales[i * groups + group] = scale(row / parts.scheme.blockRows, group);
        if (!result.offsets.empty())
          result.offsets[i * groups + group] =
              static_cast<float>(zeroPoint(row / parts.scheme.blockRows, group));
      }
    }
    return result;
  }

private:
  /// A byte is signed, while a field of a word is counted from the lowest level, as our codes are.
  unsigned codeOf(const Elements &bytes, int64_t row, int64_t column) const {
    const unsigned code = bytes.at<int8_t>(row, column) + (1 << (bits - 1));
    if (code >> bits != 0)
      bytes.array.refuse("has a value in row ", row, " that does not fit ", bits, " bits");
    return code;
  }

  float scale(int64_t row, int64_t group) const {
    return scaleUnit * parts.scales.real(row, group);
  }

  unsigned zeroPoint(int64_t row, int64_t group) const {
    if (packedZeros)
      return fieldOf(*packedZeros, group, row, bits);
    return parts.zeros ? codeOf(*parts.zeros, row, group) : 1U << (bits - 1);
  }

  Parts parts;
  unsigned bits;
  float scaleUnit;
  std::optional<Elements> packedZeros; ///< [groups][words], as they are packed along the outputs.
};

void readShape(Parts &parts, const std::optional<Elements> &shape) {
  parts.rows = parts.codes.rows;
  parts.columns = parts.codes.columns;
  if (!parts.isPacked())
    return;
  if (!shape)
    parts.codes.array.refuse("comes without its weight_shape");
  const bool isNarrow = shape->array.type == "I32";
  shape->expect(isNarrow ? "I32" : "I64", 2);
  const auto size = [&](int axis) {
    return isNarrow ? shape->at<int32_t>(axis) : shape->at<int64_t>(axis);
  };
  parts.columns = size(1);
  if (size(0) != parts.rows || parts.columns < 1 || parts.columns > limits::MaxLayerWidth)
    shape->array.refuse("holds [", size(0), ", ", size(1), "], which is not the shape of ",
                        quote(parts.codes.array.name));
}

void chooseScheme(Parts &parts, const Scaling &scaling) {
  const StoredArray &codes = parts.codes.array;
  const bool isFloat = codes.type == "F8_E4M3" || codes.type == "F8_E5M2";
  if (!isFloat && codes.type != (codes.name.ends_with("_packed") ? "I32" : "I8"))
    codes.refuse("has scales, but is ", codes.type, ", not FP8 or integers",
                 codes.floatType() ? "; save the model compressed" : "");
  std::optional<Scheme> chosen;
  for (Scheme scheme : scaling.schemes) {
    const auto cut = [](int64_t block, int64_t all) {
      return block == 0 ? all : std::min(block, all);
    };
    scheme.blockRows = cut(scheme.blockRows, parts.rows);
    scheme.blockColumns = cut(scheme.blockColumns, parts.columns);
    if (scheme.isFloat != isFloat || !parts.scales.isReal() ||
        parts.scales.rows != divideUp(parts.rows, scheme.blockRows) ||
        parts.scales.columns != divideUp(parts.columns, scheme.blockColumns) ||
        (parts.isPacked() && parts.codes.columns != divideUp(parts.columns * scheme.bits, 32)))
      continue;
    if (chosen &&
        (chosen->blockRows != scheme.blockRows || chosen->blockColumns != scheme.blockColumns ||
         (parts.isPacked() && chosen->bits != scheme.bits)))
      codes.refuse("fits two of the quantization settings' groups, which would read it otherwise");
    // A byte has the same value in any number of bits that holds it.
    scheme.bits = std::max(scheme.bits, chosen ? chosen->bits : 0);
    scheme.isSymmetric |= chosen && chosen->isSymmetric;
    chosen = scheme;
  }
  if (!chosen)
    codes.refuse("is ", codes.type, " ", describeShape(codes.shape), " with scales of ",
                 parts.scales.array.type, " ", describeShape(parts.scales.array.shape),
                 ", which the quantization settings do not describe");
  parts.scheme = *chosen;
}

FoundTensor takeLinear(StoredArrays &arrays, const std::string &prefix, const Scaling &scaling,
                       FloatType wide) {
  const auto take = [&](const char *name) {
    const auto entry = arrays.extract(prefix + name);
    return entry ? std::optional<Elements>(entry.mapped()) : std::nullopt;
  };
  const std::optional<Elements> codes =
      take(arrays.contains(prefix + "weight_packed") ? "weight_packed" : "weight");
  std::optional<Elements> scales;
  for (const char *name : ScaleNames)
    if (!scales)
      scales = take(name);
  if (!codes)
    scales->array.refuse("comes without its weight");
  if (!scales)
    codes->array.refuse("is ", codes->array.type, ", but comes without its scales");
  // Old versions of bitsandbytes could store a layout for one kind of GPU.
  if (const auto layout = take("weight_format"); layout && layout->at<uint8_t>(0) != 0)
    layout->array.refuse("names a tiled layout, which is not implemented");

  Parts parts{*codes, *scales, take("weight_zero_point")};
  readShape(parts, take("weight_shape"));
  chooseScheme(parts, scaling);
  const std::string file = codes->array.file->path().string();
  if (parts.scheme.isFloat)
    return {std::make_shared<Float8Linear>(std::move(parts), wide), file};
  return {std::make_shared<IntegerLinear>(std::move(parts), take("weight_g_idx")), file};
}

} // namespace

FoundTensors takeScaledLinears(StoredArrays &arrays, const Scaling &scaling, FloatType wide) {
  std::set<std::string> prefixes;
  for (const auto &[name, array] : arrays) {
    const std::string prefix = name.substr(0, name.rfind('.') + 1);
    const std::string last = name.substr(prefix.size());
    const bool isCodes = array.type == "I8" || array.type.starts_with("F8_");
    if (last == "weight_packed" || (last == "weight" && isCodes) ||
        std::ranges::count(ScaleNames, last) != 0)
      prefixes.insert(prefix);
  }
  FoundTensors found;
  for (const std::string &prefix : prefixes)
    found[prefix + "weight"] = takeLinear(arrays, prefix, scaling, wide);
  return found;
}

} // namespace ingot
