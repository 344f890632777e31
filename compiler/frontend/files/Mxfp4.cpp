#include "compiler/frontend/files/Mxfp4.h"

#include <cmath>

namespace ingot {
namespace {

constexpr int64_t BlockBytes = 16;

class Mxfp4Tensor final : public QuantizedTensor {
public:
  Mxfp4Tensor(StoredArray blocks, StoredArray scales)
      : blocks(std::move(blocks)), scales(std::move(scales)) {
    columns = this->scales.shape.back() * Mxfp4Format.groupSize;
    rows = elementCount(this->scales.shape) / this->scales.shape.back();
    format = Mxfp4Format;
    storage = {"MXFP4", 4.25};
  }

  QuantizedRows readQuantized(int64_t firstRow, int64_t count) const override {
    QuantizedRows result(Mxfp4Format, count, columns);
    const int64_t firstBlock = firstRow * scales.shape.back();
    for (size_t block = 0; block < result.scales.size(); ++block)
      result.scales[block] = mxfp4Scale(scales.data[firstBlock + block]);
    // Unlike in GGUF, a byte holds two neighbours.
    const auto *bytes = reinterpret_cast<const uint8_t *>(blocks.data) + firstBlock * BlockBytes;
    for (size_t pair = 0; pair < result.codes.size() / 2; ++pair) {
      result.codes[2 * pair] = bytes[pair] & 15;
      result.codes[2 * pair + 1] = bytes[pair] >> 4;
    }
    return result;
  }

private:
  StoredArray blocks;
  StoredArray scales;
};

} // namespace

float mxfp4Scale(uint8_t exponent) {
  if (exponent == UINT8_MAX)
    return NAN;
  // Half of the two smallest is no normal float, and their weights are below 1e-37.
  return exponent < 2 ? 0 : std::ldexp(1.0F, exponent - 128);
}

FoundTensors takeMxfp4(StoredArrays &arrays) {
  constexpr std::string_view Blocks = "_blocks";
  FoundTensors found;
  for (const auto &[name, blocks] : arrays) {
    if (!name.ends_with(Blocks))
      continue;
    const std::string stem = name.substr(0, name.size() - Blocks.size());
    const auto scales = arrays.find(stem + "_scales");
    if (scales == arrays.end())
      blocks.refuse("has no ", quote(stem + "_scales"), " beside it");
    std::vector<int64_t> expected = scales->second.shape;
    expected.push_back(BlockBytes);
    for (const StoredArray &array : {blocks, scales->second})
      if (array.type != "U8" || array.strides != rowMajorStrides(array.shape) ||
          blocks.shape != expected || expected.size() < 3 || elementCount(expected) == 0)
        array.refuse("is ", array.type, " of the shape ", describeShape(array.shape),
                     ", but MXFP4 has U8 blocks of [..., 16] and a U8 scale for each");
    found[stem] = {std::make_shared<Mxfp4Tensor>(blocks, scales->second),
                   blocks.file->path().string()};
  }
  for (const auto &[stem, tensor] : found)
    for (const char *suffix : {"_blocks", "_scales"})
      arrays.erase(stem + suffix);
  return found;
}

} // namespace ingot
