// A weight is its level times the largest magnitude of its block. Blocks run through the matrix row
// by row, across the ends of rows. With double quantization the magnitudes are bytes in turn.
#include "compiler/frontend/checkpoint/FourBitLinears.h"

#include "compiler/frontend/files/Elements.h"
#include "compiler/frontend/files/JsonValue.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace ingot {
namespace {

using Levels = std::array<float, 16>;

// bitsandbytes goes by the name of the type, and not by the `quant_map` that it saves.
constexpr Levels Nf4 = {-1.0F,
                        -0.6961928009986877F,
                        -0.5250730514526367F,
                        -0.39491748809814453F,
                        -0.28444138169288635F,
                        -0.18477343022823334F,
                        -0.09105003625154495F,
                        0.0F,
                        0.07958029955625534F,
                        0.16093020141124725F,
                        0.24611230194568634F,
                        0.33791524171829224F,
                        0.44070982933044434F,
                        0.5626170039176941F,
                        0.7229568362236023F,
                        1.0F};
constexpr Levels Fp4 = [] {
  Levels levels = {0, 0.0625F, 8, 12, 4, 6, 2, 3};
  for (size_t code = 0; code < 8; ++code) {
    levels[code] /= 12;
    levels[code + 8] = -levels[code];
  }
  return levels;
}();

constexpr std::string_view StateInfix = ".quant_state.bitsandbytes__";

std::string_view bytesOf(const Elements &column) {
  if (column.columns != 1 || (column.rows > 1 && column.array.strides[0] != 1))
    column.array.refuse("has the shape ", describeShape(column.array.shape),
                        ", not that of one run of bytes");
  return {column.array.data, static_cast<size_t>(column.bytes())};
}

FloatType typeNamed(const JsonValue &name) {
  if (name.string() == "float32")
    return FloatType::F32;
  if (name.string() != "float16" && name.string() != "bfloat16")
    name.refuse("is ", quote(name.string()), ", not float32, float16 or bfloat16");
  return name.string() == "float16" ? FloatType::F16 : FloatType::BF16;
}

Elements take(StoredArrays &arrays, const std::string &name, const StoredArray &owner) {
  const auto entry = arrays.extract(name);
  if (!entry)
    owner.refuse("comes without ", quote(name));
  return Elements(entry.mapped());
}

class FourBitLinear final : public Tensor {
public:
  FourBitLinear(StoredArrays &arrays, const std::string &name, const Elements &packedState)
      : codes(take(arrays, name, packedState.array)),
        magnitudes(take(arrays, name + ".absmax", codes.array)) {
    const JsonValue state =
        JsonValue::parse(bytesOf(packedState), concat(packedState.array.file->path().string(),
                                                      ": tensor ", quote(packedState.array.name)));
    const std::string kind = state["quant_type"].string();
    if (kind != "nf4" && kind != "fp4")
      state["quant_type"].refuse("is ", quote(kind), ", not 'nf4' or 'fp4'");
    levels = kind == "nf4" ? Nf4 : Fp4;
    arrays.erase(name + ".quant_map");

    const std::vector<JsonValue> shape = state["shape"].elements();
    if (shape.size() != 2)
      state["shape"].refuse("is not that of a matrix");
    rows = shape[0].count(limits::MaxVocabSize);
    columns = shape[1].count(limits::MaxLayerWidth);
    format = type = typeNamed(state["dtype"]);
    // `bnb_4bit_quant_storage` may have given the bytes any type.
    if (std::ssize(bytesOf(codes)) != (rows * columns + 1) / 2)
      codes.array.refuse("has ", codes.bytes(), " bytes, which are not the codes of [", rows, ", ",
                         columns, "]");

    blockLength = state["blocksize"].count(limits::MaxLayerWidth);
    const int64_t blocks = (rows * columns - 1) / blockLength + 1;
    const bool isNested = state["nested_blocksize"] || arrays.contains(name + ".nested_absmax");
    magnitudes.expect(isNested ? "U8" : "floats", blocks);
    if (isNested)
      readNested(arrays, name, state);
    const int64_t bytes =
        codes.bytes() + magnitudes.bytes() + (nested ? nested->magnitudes.bytes() : 0);
    storage = {kind == "nf4" ? "NF4" : "FP4", 8.0 * bytes / rows / columns};
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    const int64_t begin = firstRow * columns;
    const int64_t end = begin + count * columns;
    for (int64_t i = begin, block = begin / blockLength; i < end; ++block) {
      Levels scaled = levels;
      const float magnitude = magnitudeOf(block);
      for (float &level : scaled)
        level = roundTo(type, level * magnitude);
      // The first of two codes is the upper half of their byte.
      for (const int64_t stop = std::min(end, (block + 1) * blockLength); i < stop; ++i)
        values[i - begin] = scaled[load<uint8_t>(codes.array.data + i / 2) >> (~i & 1) * 4 & 15];
    }
  }

private:
  struct Nested {
    Elements levels;
    Elements magnitudes;
    int64_t blockLength = 0;
    float mean = 0;
  };

  void readNested(StoredArrays &arrays, const std::string &name, const JsonValue &state) {
    const std::optional<double> mean = state["nested_offset"].number();
    if (!mean || !(std::abs(*mean) <= std::numeric_limits<float>::max()))
      state["nested_offset"].refuse("must be a number");
    if (typeNamed(state["nested_dtype"]) != FloatType::F32)
      state["nested_dtype"].refuse("is not float32, which is all that is implemented");
    nested = {take(arrays, name + ".nested_quant_map", codes.array),
              take(arrays, name + ".nested_absmax", codes.array),
              state["nested_blocksize"].count(limits::MaxLayerWidth), static_cast<float>(*mean)};
    nested->levels.expect("floats", 256);
    nested->magnitudes.expect("floats", (magnitudes.rows - 1) / nested->blockLength + 1);
  }

  float magnitudeOf(int64_t block) const {
    if (!nested)
      return magnitudes.real(block);
    return nested->levels.real(magnitudes.at<uint8_t>(block)) *
               nested->magnitudes.real(block / nested->blockLength) +
           nested->mean;
  }

  Elements codes;
  Elements magnitudes;
  std::optional<Nested> nested;
  Levels levels{};
  int64_t blockLength = 0;
  FloatType type = FloatType::F32;
};

} // namespace

FoundTensors takeFourBitLinears(StoredArrays &arrays) {
  std::vector<StoredArray> states;
  for (const auto &[name, array] : arrays)
    if (name.find(StateInfix) != std::string::npos)
      states.push_back(array);

  FoundTensors found;
  for (const StoredArray &state : states) {
    const std::string name = state.name.substr(0, state.name.find(StateInfix));
    arrays.erase(state.name);
    found[name] = {std::make_shared<FourBitLinear>(arrays, name, Elements(state)),
                   state.file->path().string()};
  }
  for (const auto &[name, array] : arrays)
    if (name.ends_with(".weight.absmax"))
      array.refuse("comes without its quant_state");
  return found;
}

} // namespace ingot
