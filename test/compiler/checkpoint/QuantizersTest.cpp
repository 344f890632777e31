// FP8, bitsandbytes and compressed-tensors, from files that those tools saved.
#include "compiler/frontend/files/Elements.h"
#include "compiler/frontend/files/Tensors.h"
#include "test/compiler/checkpoint/Scratch.h"

#include <cmath>

namespace ingot::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

const std::string Gate = "model.layers.0.mlp.gate_proj.";

template <typename Number>
std::string_view bytesOf(const std::vector<Number> &numbers) {
  return {reinterpret_cast<const char *>(numbers.data()), numbers.size() * sizeof(Number)};
}

TEST(Quantizers, WeightsEqualThoseThatTheToolsUnpack) {
  for (const char *name : {"bnb-nf4", "bnb-int8", "fp8-blocks", "compressed-tensors"})
    expectChecksums(name);
}

TEST(Quantizers, IntegersKeepTheirBitsAndTheRestTakeTheModelsType) {
  const auto formatOf = [](const char *fixtureName, const char *tensor) {
    const WeightFormat format = readFixture(fixtureName).tensors.at(tensor)->format;
    const auto *quant = std::get_if<QuantFormat>(&format);
    return describe(format) + (quant != nullptr ? concat(", ", spelling(quant->scaleType)) : "");
  };
  EXPECT_EQ(formatOf("compressed-tensors", "layers.0.q"), "int8/row, fp16");
  EXPECT_EQ(formatOf("compressed-tensors", "layers.0.o"), "int8/row, zero point, fp16");
  EXPECT_EQ(formatOf("compressed-tensors", "layers.0.gate"), "int4/32, zero point, fp16");
  EXPECT_EQ(formatOf("compressed-tensors", "layers.0.up"), "int4/32, fp16");
  EXPECT_EQ(formatOf("compressed-tensors", "layers.1.gate"), "int3/16, zero point, fp16");
  EXPECT_EQ(formatOf("compressed-tensors", "layers.1.q"), "bf16");
  EXPECT_EQ(formatOf("bnb-int8", "layers.0.q"), "int8/row, fp32");
  EXPECT_EQ(formatOf("bnb-nf4", "layers.0.q"), "bf16");
}

TEST(Quantizers, AScaleThatFp16LacksIsKeptInFp32) {
  const Checkpoint checkpoint =
      Scratch("compressed-tensors").overwrite(Gate + "weight_scale", "\x01\x30").read();
  const QuantizedRows rows = checkpoint.tensors.at("layers.0.gate")->readQuantized(0, 1);
  EXPECT_EQ(rows.format.scaleType, FloatType::F32);
  EXPECT_EQ(rows.scales[0], 0x1.02p-31F);
}

TEST(Quantizers, FloatsOfEightBitsHaveTheirStandardValues) {
  const auto valueOf = [](const char *type, char byte) {
    return Elements({.type = type, .data = &byte}).real(0);
  };
  EXPECT_EQ(valueOf("F8_E4M3", '\x7e'), 448);
  EXPECT_EQ(valueOf("F8_E4M3", '\x81'), -0x1p-9F);
  EXPECT_TRUE(std::isnan(valueOf("F8_E4M3", '\xff')));
  EXPECT_EQ(valueOf("F8_E5M2", '\x7b'), 57344);
  EXPECT_EQ(valueOf("F8_E5M2", '\x81'), -0x1p-16F);
  EXPECT_EQ(valueOf("F8_E8M0", '\x7c'), 0.125F);
}

TEST(Quantizers, Fp8MayHaveAScaleForEachRowOrOneForAll) {
  const auto gateWith = [](const char *method, const std::vector<int> &shape,
                           const std::vector<float> &scales) {
    Scratch scratch("llama");
    scratch.set(concat(R"("quantization_config": {"quant_method": ")", method, R"("})"))
        .renameTensors(Gate, "other.")
        .addTensor(Gate + "weight", "F8_E4M3", {160, 64}, std::string(160 * 64, '\x44'))
        .addTensor(Gate + "weight_scale", "F32", shape, bytesOf(scales));
    return readAll(*scratch.read().tensors.at("layers.0.gate"));
  };
  EXPECT_THAT(gateWith("fp8", {}, {0.5F}), ::testing::Each(1.5F));
  std::vector<float> scales(160, 1);
  scales[1] = 2;
  const std::vector<float> values = gateWith("fbgemm_fp8", {160, 1}, scales);
  EXPECT_THAT((std::array{values[63], values[64], values[127], values[128]}),
              ElementsAre(3, 6, 6, 3));
}

TEST(Quantizers, ActOrderSaysWhichScaleEachInputHas) {
  std::vector<int32_t> groups(64);
  for (int32_t input = 0; input < 64; ++input)
    groups[input] = input % 2;
  const auto read = [&] {
    Scratch scratch("compressed-tensors");
    return scratch.addTensor(Gate + "weight_g_idx", "I32", {64}, bytesOf(groups))
        .read()
        .tensors.at("layers.0.gate");
  };
  const SharedTensor plain = readFixture("compressed-tensors").tensors.at("layers.0.gate");
  const QuantizedRows row = plain->readQuantized(0, 1);
  const std::vector<float> values = readAll(*read());
  for (size_t input = 0; input < 64; ++input)
    EXPECT_EQ(values[input], row.scales[input % 2] * (row.codes[input] - row.offsets[input % 2]));
  std::ranges::fill(groups, -1);
  EXPECT_TRUE(areEqual(*read(), *plain));
}

TEST(Quantizers, SettingsForActivationsAreLeftWithANotice) {
  Scratch scratch("fp8-blocks");
  scratch.addTensor("model.layers.0.self_attn.k_scale", "F32", {1});
  EXPECT_THAT(scratch.read().notices, ElementsAre(HasSubstr("taking only the weights")));
  Scratch cacheOnly("llama");
  cacheOnly
      .set(
          R"("quantization_config": {"quant_method": "compressed-tensors", "kv_cache_scheme": {}})")
      .addTensor("model.layers.0.self_attn.k_scale", "F32", {1});
  EXPECT_THAT(cacheOnly.read().notices, ElementsAre(HasSubstr("taking only the weights")));
  EXPECT_THAT(readFixture("bnb-nf4").notices, IsEmpty());
}

TEST(Quantizers, AMissingPartIsNamed) {
  const std::vector<std::array<const char *, 3>> cases = {
      {"fp8-blocks", "weight_scale_inv", "comes without its scales"},
      {"bnb-int8", "SCB", "comes without its scales"},
      {"bnb-nf4", "weight.absmax", "weight.absmax'"},
      {"bnb-nf4", "weight.nested_absmax", "weight.nested_absmax'"},
      {"bnb-nf4", "weight.quant_state", "comes without its quant_state"},
      {"compressed-tensors", "weight_shape", "comes without its weight_shape"},
      {"compressed-tensors", "weight_packed", "comes without its weight"},
  };
  for (const auto &[name, part, reason] : cases)
    EXPECT_THAT(Scratch(name).renameTensors(Gate + part, "other").refusal(),
                AllOf(HasSubstr("gate_proj"), HasSubstr(reason)));
  EXPECT_THAT(Scratch("compressed-tensors")
                  .renameTensors("model.layers.1.mlp.gate_proj.weight_z", "z")
                  .refusal(),
              HasSubstr("comes without its weight_zero_point"));
}

TEST(Quantizers, SettingsAtOddsWithTheTensorsAreRefused) {
  const auto undescribed = HasSubstr("which the quantization settings do not describe");
  EXPECT_THAT(Scratch("fp8-blocks").replace("config.json", "      16,", "32,").refusal(),
              undescribed);
  EXPECT_THAT(Scratch("compressed-tensors")
                  .replace("config.json", R"("num_bits": 5)", R"("num_bits": 6)")
                  .refusal(),
              undescribed);
  EXPECT_THAT(Scratch("compressed-tensors").overwrite(Gate + "weight_shape", "\x63").refusal(),
              HasSubstr("holds [99, 64]"));
  EXPECT_THAT(Scratch("bnb-nf4").replace("model.safetensors", "[64, 288]", "[64, 289]").refusal(),
              HasSubstr("not the codes of [64, 289]"));
  EXPECT_THAT(Scratch("bnb-int8").overwrite(Gate + "weight_format", "\2").refusal(),
              HasSubstr("tiled layout"));
  Scratch uncompressed("llama");
  uncompressed.set(R"("quantization_config": {"quant_method": "compressed-tensors"})");
  EXPECT_THAT(uncompressed.addTensor(Gate + "weight_scale", "F32", {1}).refusal(),
              HasSubstr("save the model compressed"));
}

TEST(Quantizers, OtherKindsOfCompressionAreNamed) {
  const std::vector<std::array<const char *, 3>> cases = {
      {R"("transform_config": {})", R"("transform_config": {"groups": {}})", "transform_config"},
      {R"("sparsity_config": {})", R"("sparsity_config": {"format": "sparse-24-bitmask"})",
       "sparse-24"},
      {"mixed-precision", "marlin-24", "marlin-24"},
      {R"("strategy": "block")", R"("strategy": "tensor_group")", "tensor_group"},
      {R"("num_bits": 3)", R"("num_bits": 1)", "of 1 bits"},
  };
  for (const auto &[from, to, reason] : cases)
    EXPECT_THAT(Scratch("compressed-tensors").replace("config.json", from, to).refusal(),
                AllOf(HasSubstr(reason), HasSubstr("16-bit checkpoint")));
}

TEST(Quantizers, OnlyRotationsThatAreFoldedIntoTheWeightsAreTaken) {
  const auto rotated = [](Scratch &scratch, const char *place, const char *isTrained) -> Scratch & {
    return scratch.replace(
        "config.json", R"("transform_config": {})",
        concat(R"("transform_config": {"config_groups": {"R1": {"requires_grad": )", isTrained,
               R"(, "apply": [{"location": "weight_output"}, {"location": ")", place, R"("}]}}})"));
  };
  Scratch folded("compressed-tensors");
  EXPECT_EQ(rotated(folded, "weight_input", "false").read().tensors.size(),
            readFixture("compressed-tensors").tensors.size());
  Scratch trained("compressed-tensors");
  EXPECT_THAT(rotated(trained, "weight_input", "true").refusal(), HasSubstr("requires_grad"));
  for (const char *place : {"input", "output", "k_cache", "q_attn"}) {
    Scratch online("compressed-tensors");
    EXPECT_THAT(rotated(online, place, "false").refusal(), HasSubstr(quote(place)));
  }
}

TEST(Quantizers, ExpertsShareTheFormatThatHoldsThemAll) {
  const auto gateOf = [](const Scratch &scratch) {
    return scratch.read().tensors.at("layers.0.gate");
  };
  // With a zero point and fp16 scales, with fp32 scales, and without a zero point.
  const std::vector<SharedTensor> parts = {
      gateOf(Scratch("compressed-tensors")),
      gateOf(Scratch("compressed-tensors").overwrite(Gate + "weight_scale", "\x01\x30")),
      readFixture("compressed-tensors").tensors.at("layers.0.up")};
  const SharedTensor joined = join({parts[2], parts[0], parts[1]}, Axis::Rows);
  EXPECT_TRUE(joined->format == parts[1]->format);
  std::vector<float> values(joined->rows * joined->columns);
  joined->readQuantized(0, joined->rows).dequantize(values);
  EXPECT_TRUE(values == readAll(*joined));

  const SharedTensor narrower = readFixture("compressed-tensors").tensors.at("layers.1.gate");
  EXPECT_FALSE(commonFormat(narrower->format, joined->format));
}

} // namespace
} // namespace ingot::testing
