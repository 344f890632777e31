// Folders that transformers loads are read too, or refused with their format's name and a way out.
#include "compiler/frontend/checkpoint/HuggingFace.h"
#include "test/compiler/checkpoint/Scratch.h"

namespace ingot::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(Leniency, OtherHeadsAndTowersAreLeftOutWithANotice) {
  for (const char *name : {"v_head.summary.weight", "score.weight", "vision_tower.patches",
                           "audio_tower.conv.weight_g", "vision_tower.q_scale"}) {
    const Checkpoint checkpoint = Scratch("llama").addTensor(name, "U8", {1, 1, 2, 2}).read();
    expectSameWeights(checkpoint, readFixture("llama"));
    EXPECT_THAT(checkpoint.notices, ElementsAre(HasSubstr(name)));
  }
}

TEST(Leniency, AStrayTensorWithinTheModelIsRefused) {
  for (const char *name : {"lm_head.bias", "model.norm.bias", "model.embed_positions.weight",
                           "model.layers.0.self_attn.q_norm.weight"})
    EXPECT_THAT(Scratch("llama").addTensor(name, "F32", {1}).refusal(),
                AllOf(HasSubstr("unexpected tensor"), HasSubstr(name)));
  EXPECT_THAT(
      Scratch("qwen3").renameTensors("model.", "").addTensor("layers.2.x", "F32", {1}).refusal(),
      HasSubstr("unexpected tensor 'layers.2.x'"));
}

TEST(Leniency, DerivedBuffersAreDroppedQuietly) {
  for (const char *name :
       {"model.rotary_emb.inv_freq", "model.layers.1.self_attn.rotary_emb.cos_cached"})
    EXPECT_THAT(Scratch("llama").addTensor(name, "F32", {1}).read().notices, IsEmpty());
}

TEST(Leniency, TheModelIsFoundWithoutItsPrefixOrWithinAWrapper) {
  expectSameWeights(Scratch("llama").renameTensors("model.", "").read(), readFixture("llama"));
  for (const char *wrapper : {"_orig_mod.", "module.", "pretrained_model."})
    for (const char *name : {"llama", "bigcode"})
      expectSameWeights(Scratch(name).renameTensors("", wrapper).read(), readFixture(name));
}

TEST(Leniency, PlainTensorsBeatAStaleQuantizationConfig) {
  for (const char *settings :
       {R"({"quant_method": "bitsandbytes", "load_in_4bit": true})", R"({"load_in_8bit": true})",
        R"({"quant_method": "gptq", "bits": 3})", R"({"quant_method": "fp8"})"}) {
    const Checkpoint checkpoint =
        Scratch("llama").set(concat(R"("quantization_config": )", settings)).read();
    expectSameWeights(checkpoint, readFixture("llama"));
    EXPECT_THAT(checkpoint.notices, ElementsAre(HasSubstr("not quantized")));
  }
}

TEST(Leniency, OtherQuantizersAreNamed) {
  const std::vector<std::array<const char *, 3>> cases = {
      {R"("quantization_config": {"quant_method": "hqq"})", "W_q", "hqq"},
      {R"("quantization_config": {"quant_method": "compressed-tensors",
                                  "format": "nvfp4-pack-quantized"})",
       "weight_scale", "nvfp4"},
      {R"("quantization": {"bits": 4, "group_size": 64})", "scales", "mlx"},
  };
  for (const auto &[members, trace, method] : cases) {
    const std::string tensor = concat("model.layers.0.mlp.up_proj.", trace);
    Scratch scratch("llama");
    EXPECT_THAT(scratch.set(members).addTensor(tensor, "F32", {1}).refusal(),
                AllOf(HasSubstr(method), HasSubstr("16-bit checkpoint")));
    EXPECT_THROW(checkHuggingFaceConfig(scratch.folder / "config.json", {tensor}), Error);
  }
}

TEST(Leniency, AConfigThatNamesOtherWeightsIsRefused) {
  EXPECT_THAT(Scratch("llama").set(R"("transformers_weights": "tuned.safetensors")").refusal(),
              HasSubstr("'tuned.safetensors'; name that file"));
}

TEST(Leniency, ATowerSaysNothingOfHowTheModelIsQuantized) {
  const char *bound = "model.audio_tower.layers.0.self_attn.q_proj.input_max";
  expectSameWeights(Scratch("gemma4-multimodal").addTensor(bound, "F32", {}).read(),
                    readFixture("gemma4-multimodal"));
  expectSameWeights(Scratch("awq").addTensor("visual.up_proj.qweight", "I32", {1}).read(),
                    readFixture("awq"));
  EXPECT_THAT(
      Scratch("llama").addTensor("model.layers.0.mlp.up_proj.input_max", "F32", {}).refusal(),
      HasSubstr("input_max"));
}

TEST(Leniency, AKeyThatChangesNothingIsNoReasonToRefuse) {
  for (const char *member : {R"("num_experts": 0)", R"("logit_scale": 1.0)",
                             R"("per_layer_config": {})", R"("rope_interleaved": false)"})
    EXPECT_EQ(Scratch("llama").set(member).refusal(), "") << member;

  struct Case {
    const char *key;
    float idle;
    float telling; ///< The same, if no value tells.
  };
  for (const auto &[key, idle, telling] :
       {Case{"expert_shared_feed_forward_length", 0, 0}, Case{"expert_group_count", 1, 2},
        Case{"expert_gating_func", 1, 2}, Case{"expert_weights_norm", 1, 0},
        Case{"attention.layer_norm_epsilon", 1, 1}, Case{"nextn_predict_layers", 0, 1},
        Case{"final_logit_softcapping", 0, 30}, Case{"attention.rope_pattern", 1, 0}}) {
    const std::string name = concat("qwen3moe.", key);
    EXPECT_EQ(Scratch("gguf-qwen3-moe").addGgufKey(name, idle).refusal(), "");
    if (telling != idle) {
      EXPECT_THAT(Scratch("gguf-qwen3-moe").addGgufKey(name, telling).refusal(), HasSubstr(key));
    }
  }
}

} // namespace
} // namespace ingot::testing
