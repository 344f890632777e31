// Damaged files are refused by name, and never read out of bounds.
#include "compiler/frontend/files/Tensors.h"
#include "compiler/frontend/files/Zip.h"
#include "test/compiler/checkpoint/Scratch.h"

#include <random>

namespace ingot::testing {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;

struct Victim {
  const char *fixture;
  const char *file;
};

constexpr auto Victims = std::to_array<Victim>({
    {"qwen3", "model.safetensors"},
    {"gptq-v1", "model.safetensors"},
    {"pytorch-sharded", "pytorch_model-00001-of-00002.bin"},
    {"meta-llama2", "consolidated.01.pth"},
    {"llama2c-pt", "ckpt.pt"},
    {"llama2c-v0", "model.bin"},
    {"llama2c-v1", "model.bin"},
    {"llama2c-v2", "model.bin"},
    {"gguf-rope-llama3", "model.gguf"},
    {"gguf-small-blocks", "model.gguf"},
    {"gguf-phi3", "model.gguf"},
});

/// test/full/checkpoint-damage sets this.
const bool IsThorough = std::getenv("INGOT_THOROUGH") != nullptr;

TEST(Damage, EveryCutIsRefused) {
  for (const auto &[name, file] : Victims) {
    const Scratch scratch(name);
    const fs::path path = scratch.folder / file;
    const auto whole = static_cast<int64_t>(file_size(path));
    for (int64_t size = whole - 1; size >= 0;) {
      resize_file(path, size);
      ASSERT_THAT(scratch.refusal(), HasSubstr(path.string())) << name << " cut to " << size;
      if (IsThorough)
        size -= size < 16384 || size > whole - 4096 ? 1 : 61;
      else
        size -= size < 48 || size > whole - 24 ? 1 : size / 16;
    }
  }
}

TEST(Damage, LfsPointersAndMissingFilesAreRefused) {
  for (const auto &[name, file] : Victims) {
    Scratch scratch(name);
    scratch.write(file, "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n");
    EXPECT_THAT(scratch.refusal(), AllOf(HasSubstr(file), HasSubstr("Git LFS")));
    fs::remove(scratch.folder / file);
    EXPECT_THAT(scratch.refusal(), HasSubstr(scratch.folder.string()));
  }
  const Scratch scratch("llama");
  fs::remove(scratch.folder / "config.json");
  EXPECT_THAT(scratch.refusal(), HasSubstr("no config.json"));
  EXPECT_THAT(refusal({scratch.folder / "absent"}), HasSubstr("absent: No such file"));
}

/// The descriptions of tensors are at the start of a file, and for a zip also at its end.
TEST(Damage, AbsurdSizesAreRefusedOrHarmless) {
  const std::array patches = {"\xff\xff\xff\xff\xff\xff\xff\x7f"s,
                              "\xff\xff\xff\xff"s,
                              "\xff\xff\xff\x7f"s,
                              "\0\0\0\0"s,
                              "\x01"s,
                              "9"s,
                              "R"s,
                              "t"s};
  std::mt19937 random(1);
  for (const auto &[name, file] : Victims) {
    const Scratch scratch(name);
    const std::string original = scratch.bytes(file);
    std::fstream stream(scratch.folder / file, std::ios::in | std::ios::out | std::ios::binary);
    int refused = 0;
    for (int trial = 0; trial < (IsThorough ? 1500 : 120); ++trial) {
      const std::string &patch = patches[random() % patches.size()];
      const size_t reach = std::array{44, 1200, 9000, 1500}[trial % 4];
      const size_t place =
          trial % 4 == 3 ? original.size() - 8 - random() % reach : random() % reach;
      stream.seekp(static_cast<std::streamoff>(place)) << patch << std::flush;
      try {
        for (const auto &[tensorName, tensor] : scratch.read().tensors) {
          std::vector<float> row(tensor->columns);
          tensor->readFloats(tensor->rows - 1, 1, row);
        }
      } catch (const Error &error) {
        ASSERT_THAT(error.what(), HasSubstr(scratch.folder.string())) << name << " at " << place;
        ++refused;
      }
      stream.seekp(static_cast<std::streamoff>(place)) << original.substr(place, patch.size());
    }
    EXPECT_GT(refused, 10) << name;
  }
}

TEST(Damage, SaysWhatIsWrong) {
  const std::vector<std::array<std::string, 5>> cases = {
      {"llama", "model.safetensors", "[320,64]", "[9e14,9]", "truncated or damaged"},
      {"llama", "model.safetensors", R"("BF16")", R"("I16" )", "has the type I16"},
      {"llama", "model.safetensors", "[0,40960]", "[2,40962]", "overlap or leave a gap"},
      {"llama", "config.json", ",", "", "config.json: invalid JSON"},
      {"rope-linear-biases", "model.safetensors.index.json", "\"model-0", "\"../model-0",
       "not a file beside the index"},
      {"gpt-fast", "model.pth", "layers.0.attention.wo.weight", "layers.0.wo.scales_and_zeros",
       "use the float checkpoint"},
      {"gpt-fast", "model.pth", "torch._utils\n_rebuild_tensor_v2",
       "subprocess\ncheck_output        ", "no plain tensor"},
      {"meta-llama2", "consolidated.01.pth", "tok_embeddings", "tok_embeddingz", "do not match"},
      {"llama2c-v1", "model.bin", "24ka\1", "24ka\3", "version 3"},
      {"llama2c-v0", "model.bin", "\2\0\0\0"s, "\1\0\0\0"s, "bytes more than"},
      {"gguf-llama", "model.gguf", "\5\0\0\0\0\0\0\0llama"s, "\5\0\0\0\0\0\0\0gemma"s,
       "'general.architecture' is 'gemma'"},
      {"gguf-llama", "model.gguf", "llama.vocab_size", "llama.clamp_kqv_",
       "'llama.clamp_kqv_' is not implemented"},
      {"gguf-llama", "model.gguf", "\x40\1\0\0\0\0\0\0\x1e"s, "\x40\1\0\0\0\0\0\0\x22"s,
       "has the type TQ1_0"},
  };
  for (const auto &[name, file, from, to, message] : cases)
    EXPECT_THAT(Scratch(name).replace(file, from, to).refusal(), HasSubstr(message));
}

template <typename... Numbers>
std::string packed(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char *>(&numbers), sizeof numbers) + ...);
}

TEST(Damage, TensorsThatOverlapAndLeaveNoGapAreRefused) {
  const std::string entry = R"({"dtype": "F32", "shape": [1], "data_offsets": [0, 4]})";
  const std::string header = concat(R"({"a": )", entry, R"(, "b": )", entry, "}");
  const std::string file = packed(uint64_t{header.size()}) + header + packed(1.0F);
  EXPECT_THAT(Scratch("llama").write("model.safetensors", file).refusal(), HasSubstr("overlap"));
}

TEST(Damage, UnevenGroupsOfInputsAreRefused) {
  Scratch scratch("gptq-v1");
  std::string bytes = scratch.bytes("model.safetensors");
  const size_t entry = bytes.find("model.layers.0.self_attn.q_proj.g_idx");
  const size_t offset = std::stoul(bytes.substr(bytes.find("offsets\":[", entry) + 10, 20));
  bytes[8 + load<uint64_t>(bytes.data()) + offset] ^= 1;
  EXPECT_THAT(scratch.write("model.safetensors", bytes).refusal(),
              HasSubstr("inputs in each group"));
}

TEST(Zip, ReadsSizesAndOffsetsOf64Bits) {
  const auto zeros = [](size_t count) { return std::string(count, '\0'); };
  const std::string members = "padding" + ("PK\3\4" + zeros(26)) + "bytes";
  const std::string directory =
      "PK\1\2" + zeros(16) + packed(UINT32_MAX, UINT32_MAX, uint16_t{1}, uint16_t{28}) + zeros(10) +
      packed(UINT32_MAX) + "a" +
      packed(uint16_t{1}, uint16_t{24}, uint64_t{5}, uint64_t{5}, uint64_t{7});
  const std::string end = "PK\5\6" + zeros(6) + packed(uint16_t{1}) + zeros(4) +
                          packed(static_cast<uint32_t>(members.size())) + zeros(2);
  Scratch scratch("llama");
  const MappedFile file(scratch.write("a.zip", members + directory + end).folder / "a.zip");
  EXPECT_EQ(readZip(file).at("a"), "bytes");
}

} // namespace
} // namespace ingot::testing
