#include "compiler/frontend/checkpoint/Llama2c.h"

#include "compiler/frontend/checkpoint/Meta.h"
#include "runtime/support/Limits.h"

#include <numeric>

namespace ingot {
namespace {

constexpr uint32_t Magic = 0x616b3432;
constexpr size_t VersionedHeaderSize = 256;

struct Sizes {
  int32_t dim;
  int32_t ffnDim;
  int32_t layers;
  int32_t heads;
  int32_t kvHeads;
  int32_t vocabSize; ///< In version 0, negative for a model with a head of its own.
  int32_t contextLength;
};

/// Version 2: int8 values, then an f32 scale for each group of the flattened matrix. A group may
/// straddle rows, so it is cut into pieces that do not, each with the group's scale.
class Int8Matrix final : public QuantizedTensor {
public:
  Int8Matrix(SharedFile file, ByteReader &reader, int64_t rows, int64_t columns, int64_t groupSize)
      : file(std::move(file)), values(reader.take(rows * columns).data()),
        scales(reader.take(rows * columns / groupSize, sizeof(float)).data()),
        groupSize(groupSize) {
    this->rows = rows;
    this->columns = columns;
    format = QuantFormat{
        .bits = 8, .groupSize = std::gcd(groupSize, columns), .scaleType = FloatType::F32};
    storage = {"int8", 8 + 32.0 / groupSize};
  }

  QuantizedRows readQuantized(int64_t firstRow, int64_t count) const override {
    QuantizedRows result(std::get<QuantFormat>(format), count, columns);
    const int64_t first = firstRow * columns;
    for (int64_t i = 0; i < count * columns; ++i)
      result.codes[i] = static_cast<uint8_t>(values[first + i]) ^ 0x80;
    for (int64_t piece = 0; piece < std::ssize(result.scales); ++piece)
      result.scales[piece] = load<float>(scales + (first + piece * result.format.groupSize) /
                                                      groupSize * sizeof(float));
    return result;
  }

private:
  SharedFile file;
  const char *values;
  const char *scales;
  int64_t groupSize;
};

/// The file is its tensors in a fixed order, each kind for all layers in turn.
class Walker {
public:
  explicit Walker(const SharedFile &file) : file(file), reader(*file) {}

  Checkpoint read(const JsonValue &params) {
    readHeader();
    if (version == 0)
      walkVersion0();
    else
      walkVersioned();
    if (!isTied)
      matrix("output", config.vocabSize, config.dim);
    if (!reader.rest().empty())
      reader.refuse("it has ", reader.rest().size(),
                    " bytes more than its llama2.c header describes");
    const std::string origin = file->path().string();
    const std::string stated =
        concat(R"({"n_heads":)", config.heads, R"(,"max_seq_len":)", config.contextLength, "}");
    return readMeta(std::move(found), origin, params, JsonValue::parse(stated, origin));
  }

private:
  void readHeader() {
    if (reader.at(0).read<uint32_t>() == Magic) {
      reader.take(sizeof Magic);
      version = reader.read<int32_t>();
      if (version != 1 && version != 2)
        reader.refuse("version ", version, " of llama2.c's format is not implemented");
    }
    const auto sizes = reader.read<Sizes>();
    isTied = version == 0 ? sizes.vocabSize > 0 : reader.read<uint8_t>() != 0;
    config = {.dim = sizes.dim,
              .ffnDim = sizes.ffnDim,
              .layers = sizes.layers,
              .heads = sizes.heads,
              .kvHeads = sizes.kvHeads,
              .vocabSize = version == 0 ? std::abs(int64_t{sizes.vocabSize}) : sizes.vocabSize,
              .contextLength = sizes.contextLength};
    completeConfig(config, file->path().string());
    if (version == 2)
      groupSize = reader.read<int32_t>();
    if (version == 2 && (groupSize < 1 || config.dim % groupSize != 0))
      reader.refuse("its group size, ", groupSize, ", does not divide the width ", config.dim);
    if (version != 0)
      reader = reader.at(VersionedHeaderSize);
  }

  void walkVersion0() {
    matrix("tok_embeddings", config.vocabSize, config.dim);
    norms("attention_norm");
    attention();
    norms("ffn_norm");
    feedForward();
    floats("norm", {config.dim});
    reader.take(config.contextLength * config.headDim, sizeof(float)); // Tables of cos and sin.
  }

  void walkVersioned() {
    norms("attention_norm");
    norms("ffn_norm");
    floats("norm", {config.dim});
    matrix("tok_embeddings", config.vocabSize, config.dim);
    attention();
    feedForward();
  }

  void attention() {
    matrices("attention.wq", config.dim, config.dim);
    matrices("attention.wk", config.keyDim(), config.dim);
    matrices("attention.wv", config.keyDim(), config.dim);
    matrices("attention.wo", config.dim, config.dim);
  }

  void feedForward() {
    matrices("feed_forward.w1", config.ffnDim, config.dim);
    matrices("feed_forward.w2", config.dim, config.ffnDim);
    matrices("feed_forward.w3", config.ffnDim, config.dim);
  }

  void norms(std::string_view role) {
    for (int64_t layer = 0; layer < config.layers; ++layer)
      floats(concat("layers.", layer, ".", role), {config.dim});
  }

  void matrices(std::string_view role, int64_t rows, int64_t columns) {
    for (int64_t layer = 0; layer < config.layers; ++layer)
      matrix(concat("layers.", layer, ".", role), rows, columns);
  }

  void matrix(const std::string &name, int64_t rows, int64_t columns) {
    if (version == 2)
      add(name, std::make_shared<Int8Matrix>(file, reader, rows, columns, groupSize));
    else
      floats(name, {rows, columns});
  }

  void floats(const std::string &name, const std::vector<int64_t> &shape) {
    const char *data = reader.take(elementCount(shape), sizeof(float)).data();
    add(name, floatTensor({file, name, "F32", shape, rowMajorStrides(shape), data}));
  }

  void add(const std::string &name, SharedTensor tensor) {
    found[name + ".weight"] = {std::move(tensor), file->path().string()};
  }

  SharedFile file;
  ByteReader reader;
  int32_t version = 0;
  int32_t groupSize = 0;
  bool isTied = false;
  ModelConfig config;
  FoundTensors found;
};

} // namespace

bool isLlama2c(std::string_view bytes) {
  if (bytes.size() < sizeof(Sizes))
    return false;
  const auto sizes = load<Sizes>(bytes.data());
  return load<uint32_t>(bytes.data()) == Magic ||
         (sizes.dim > 0 && sizes.dim <= limits::MaxLayerWidth && sizes.heads > 0 &&
          sizes.dim % sizes.heads == 0);
}

Checkpoint readLlama2c(const SharedFile &file, const JsonValue &params) {
  return Walker(file).read(params);
}

} // namespace ingot
