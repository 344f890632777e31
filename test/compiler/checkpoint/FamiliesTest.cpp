// The spellings and refusals of single families. test/families checks their logits.
#include "test/compiler/checkpoint/Scratch.h"

namespace ingot::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Families, AKeyIsRefusedUnlessTheFamilyImplementsIt) {
  const std::vector<std::array<const char *, 3>> cases = {
      {"gemma3", R"("attn_logit_softcapping": 50)", "'attn_logit_softcapping' is not implemented"},
      {"gemma2", R"("use_bidirectional_attention": true)", "'use_bidirectional_attention'"},
      {"gemma3", R"("rope_parameters": {"rope_theta": 1e4})", "rope_theta' is out of place"},
      {"gemma3", R"("sliding_window": null)", "'layer_types[0]' is 'sliding_attention'"},
      {"gemma2", R"("hidden_activation": "mish")", "'hidden_activation' is 'mish'"},
      {"gemma2", R"("partial_rotary_factor": 0.5)", "'partial_rotary_factor'"},
      {"granite", R"("num_local_experts": 8)", "'num_local_experts'"},
      {"granite", R"("logits_scaling": 0)", "'logits_scaling' must be"},
      {"granite", R"("sliding_window": 8)", "'sliding_window' has no meaning"},
      {"smollm3", R"("no_rope_layers": [1, 0])", "has 2 entries for 4 layers"},
      {"phi4", R"("rope_parameters": {"partial_rotary_factor": 2})", "must not be above 1"},
      {"phi4", R"("rope_scaling": {"type": "longrope", "short_factor": [1]})", "has 1 entries"},
      {"phi3", R"("layer_types": ["full_attention"])", "slides in every layer"},
      {"mixtral", R"("num_experts_per_tok": 5)", "the number of experts for each token"},
      {"mixtral", R"("num_experts": 3)", "'num_experts' differs from 'num_local_experts'"},
      {"mixtral", R"("num_local_experts": 3)", "has the shape [4, 64], but"},
      {"mixtral", R"("intermediate_size": 40)", "multiples of 32, and these are 64 and 40"},
      {"deepseek-v3", R"("scoring_func": "softmax")", "only 'sigmoid' is implemented"},
      {"deepseek-v3", R"("topk_group": 4)", "groups for each token is 4"},
      {"deepseek-v3", R"("topk_group": 1, "num_experts_per_tok": 4)", "from 1 to 3"},
      {"deepseek-v3", R"("kv_lora_rank": 48)", "multiples of 32, and these are 48"},
      {"deepseek-v3", R"("num_nextn_predict_layers": 0, "num_mtp_layers": 0)", "layers.2.enorm"},
      {"granite", R"("n_routed_experts": 4)", "'n_routed_experts' is not implemented"},
      {"granite4", R"("time_step_limit": [2, 1])", "two rising numbers"},
      {"granite4", R"("mamba_n_groups": 4)", "6 heads of Mamba cannot form 4"},
      {"laguna", R"("num_attention_heads_per_layer": [4, 5])", "5 heads cannot share 2"},
      {"laguna", R"("moe_apply_router_weight_on_input": true)", "must be false"},
      {"minimax-m2", R"("qk_norm_type": "per_head")", "only 'per_layer'"},
      {"nemotron-h-moe", R"("layers_block_type": ["mamba", "conv"])", "'conv'"},
      {"gpt-oss", R"("swiglu_limit": 5)", "'swiglu_limit' other than 7"},
      {"gpt2", R"("add_cross_attention": true)", "'add_cross_attention'"},
      {"gpt2", R"("n_inner": 64)", "has the shape [48, 80], but"},
      {"bigcode", R"("scale_attn_by_inverse_layer_idx": true)", "inverse_layer_idx"},
  };
  for (const auto &[name, members, message] : cases)
    EXPECT_THAT(Scratch(name).set(members).refusal(), HasSubstr(message)) << members;
  EXPECT_THAT(Scratch("gguf-laguna").addGgufKey("laguna.expert_group_count", 2).refusal(),
              HasSubstr("5 experts do not make 2 equal groups"));
  EXPECT_THAT(Scratch("gguf-smollm3").addGgufKey("smollm3.logit_scale", 2).refusal(),
              HasSubstr("'smollm3.logit_scale' is not implemented"));
}

TEST(Families, ExpertsMayLieApartOrStacked) {
  for (const std::string name : {"mixtral", "granitemoe"})
    expectSameWeights(readFixture(name + "-stacked"), readFixture(name));
}

TEST(Families, AMissingExpertIsNamed) {
  const std::array<std::array<std::string, 2>, 3> cases = {{
      {"mixtral", "model.layers.1.block_sparse_moe.experts.2.w3.weight"},
      {"mixtral-stacked", "model.layers.1.mlp.experts.gate_up_proj"},
      {"gpt-oss", "model.layers.0.mlp.experts.down_proj_bias"},
  }};
  for (const auto &[name, tensor] : cases)
    EXPECT_THAT(Scratch(name).renameTensors(tensor, "elsewhere").refusal(), HasSubstr(tensor));
}

TEST(Families, GemmaSlidesByItsPatternWithoutLayerTypes) {
  const auto windows = [](const char *name, const char *members) {
    return Scratch(name).set(members).read().config.windows;
  };
  EXPECT_THAT(windows("gemma2", R"("layer_types": null)"), ElementsAre(8, 0));
  EXPECT_THAT(windows("gemma3", R"("layer_types": null)"), ElementsAre(8, 8, 8, 8, 8, 0));
  EXPECT_THAT(windows("gemma3", R"("layer_types": null, "sliding_window_pattern": 3)"),
              ElementsAre(8, 8, 0, 8, 8, 0));
}

TEST(Families, AMultimodalFolderGivesItsTextModelUnderEitherNaming) {
  const Checkpoint expected = readFixture("gemma3-multimodal");
  EXPECT_EQ(expected.config.heads, 8);
  EXPECT_EQ(expected.config.kvHeads, 4);
  EXPECT_EQ(expected.config.headDim, 256);
  EXPECT_THAT(expected.notices, ElementsAre(HasSubstr("no images"), HasSubstr("leaving out")));
  Scratch scratch("gemma3-multimodal");
  scratch.renameTensors("language_model.model.", "model.language_model.");
  expectSameWeights(scratch.renameTensors("vision_tower.", "model.vision_tower.").read(), expected);
}

TEST(Families, Phi3TakesTheEarlyNamesOfLongRope) {
  for (const char *name : {"su", "yarn"})
    EXPECT_EQ(
        Scratch("phi3").replace("config.json", "longrope", name).read().config.rope.frequencies,
        readFixture("phi3").config.rope.frequencies);
}

TEST(Families, MetaNamesAreOnlyForFamiliesThatHaveThem) {
  EXPECT_THAT(refusal({fixture("gpt-fast"), fixture("gemma2/config.json")}),
              HasSubstr("use its Hugging Face checkpoint"));
}

TEST(Families, Ministral3HasItsWholeContext) {
  for (const char *name : {"ministral3", "gguf-ministral3"})
    EXPECT_EQ(readFixture(name).config.contextLength, 384);
  EXPECT_THAT(
      Scratch("mistral3").replace("config.json", R"("mistral",)", R"("mistral4",)").refusal(),
      HasSubstr("'text_config.model_type' is 'mistral4'"));
}

TEST(Families, Qwen4RefusesWhatItsIndexerAndItsTablesCannotDo) {
  const auto refusalOf = [](const char *setting) {
    return Scratch("qwen4-exp").set(setting).refusal();
  };
  EXPECT_THAT(refusalOf(R"("indexer_compress_ratio": 5)"), HasSubstr("must be 2, 4, 8 or 16"));
  EXPECT_THAT(refusalOf(R"("indexer_budget": 42)"), HasSubstr("divide its budget of 42"));
  EXPECT_THAT(refusalOf(R"("indexer_kv_heads": 2)"), HasSubstr("'indexer_kv_heads' must be 1"));
  EXPECT_THAT(refusalOf(R"("ple_conv_kernel_size": 5)"), HasSubstr("spans 17 positions"));
  EXPECT_THAT(refusalOf(R"("ple_layer_ids": [4])"), HasSubstr("ple_layer_ids"));
  EXPECT_THAT(refusalOf(R"("eos_token_id": null)"), HasSubstr("eos_token_id"));
  EXPECT_THAT(refusalOf(R"("output_gate_type": "gelu")"), HasSubstr("output_gate_type"));
  EXPECT_THAT(Scratch("qwen4-exp").replace("model.safetensors", "shard_3.", "shard_9.").refusal(),
              HasSubstr("but a hash is to pick among"));
  using namespace std::string_view_literals;
  // The last of the ratios, before the length and the start of the next key.
  EXPECT_THAT(Scratch("gguf-qwen4-exp")
                  .replace("model.gguf", "\x08\0\0\0\x13\0\0\0\0\0\0\0qwen4exp.ple"sv,
                           "\0\0\0\0\x13\0\0\0\0\0\0\0qwen4exp.ple"sv)
                  .refusal(),
              HasSubstr("the converter lost the indexer's ratio"));
}

TEST(Families, AMistral3FolderIsTiedUnlessItSaysOtherwise) {
  Scratch scratch("ministral3");
  expectSameWeights(scratch.set(R"("tie_word_embeddings": null)").read(),
                    readFixture("ministral3"));
  EXPECT_THAT(scratch.set(R"("tie_word_embeddings": false)").refusal(), HasSubstr("lm_head"));
}

} // namespace
} // namespace ingot::testing
