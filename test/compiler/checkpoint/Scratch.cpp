#include "test/compiler/checkpoint/Scratch.h"

#include "compiler/frontend/files/Tensors.h"

#include <nlohmann/json.hpp>

namespace ingot::testing {
namespace {

template <typename Number>
std::string bytesOf(Number number) {
  return {reinterpret_cast<const char *>(&number), sizeof number};
}

/// As both safetensors and GGUF hold a text.
std::string withLength(std::string_view text) { return concat(bytesOf(text.size()), text); }

template <typename Edit>
Scratch &editSafetensors(Scratch &scratch, const Edit &edit) {
  const std::string file = scratch.bytes("model.safetensors");
  const auto length = load<uint64_t>(file.data());
  nlohmann::json header = nlohmann::json::parse(file.substr(8, length));
  std::string data = file.substr(8 + length);
  edit(header, data);
  return scratch.write("model.safetensors", withLength(header.dump()) + data);
}

uint64_t checksum(const Tensor &tensor) {
  uint64_t sum = 0;
  uint64_t factor = 1;
  for (const float value : readAll(tensor))
    sum += std::bit_cast<uint32_t>(value + 0.0F) * std::exchange(factor, factor + 2);
  return sum;
}

} // namespace

void expectSameWeights(const Checkpoint &actual, const Checkpoint &expected) {
  ASSERT_EQ(actual.tensors.size(), expected.tensors.size());
  for (const auto &[name, tensor] : expected.tensors)
    EXPECT_TRUE(readAll(*actual.tensors.at(name)) == readAll(*tensor)) << name;
}

void expectChecksums(const std::string &name) {
  const Checkpoint checkpoint = readFixture(name);
  std::ifstream sums(fixture(name) / "checksums.txt");
  size_t checked = 0;
  std::string tensor;
  for (uint64_t sum = 0; sums >> tensor >> sum; ++checked)
    EXPECT_EQ(checksum(*checkpoint.tensors.at(tensor)), sum) << name << " " << tensor;
  EXPECT_EQ(checked, checkpoint.tensors.size()) << name;
}

Scratch &Scratch::renameTensors(std::string_view prefix, std::string_view replacement) {
  return editSafetensors(*this, [&](nlohmann::json &header, std::string &) {
    header.erase("__metadata__");
    nlohmann::json renamed;
    for (const auto &[name, entry] : header.items())
      renamed[name.starts_with(prefix) ? concat(replacement, name.substr(prefix.size())) : name] =
          entry;
    EXPECT_NE(header, renamed) << "no tensor starts with " << prefix;
    header = renamed;
  });
}

Scratch &Scratch::addTensor(const std::string &name, const char *type,
                            const std::vector<int> &shape, std::string_view contents) {
  return editSafetensors(*this, [&](nlohmann::json &header, std::string &data) {
    header[name] = {{"dtype", type},
                    {"shape", shape},
                    {"data_offsets", {data.size(), data.size() + contents.size()}}};
    data += contents;
  });
}

Scratch &Scratch::overwrite(const std::string &tensor, std::string_view start) {
  return editSafetensors(*this, [&](const nlohmann::json &header, std::string &data) {
    data.replace(header.at(tensor)["data_offsets"][0].get<size_t>(), start.size(), start);
  });
}

Scratch &Scratch::addGgufKey(std::string_view key, float value) {
  constexpr size_t KeyCountOffset = 16;
  const auto entry = [&](std::string_view name) {
    return withLength(name) + bytesOf(uint32_t{6}) + bytesOf(value);
  };
  // A second key makes the addition a multiple of the tensors' alignment.
  const std::string added = entry(key) + entry(std::string(96 - key.size(), 'x'));
  std::string file = bytes("model.gguf");
  const uint64_t count = load<uint64_t>(&file[KeyCountOffset]) + 2;
  return write("model.gguf", file.replace(KeyCountOffset, sizeof count, bytesOf(count) + added));
}

} // namespace ingot::testing
