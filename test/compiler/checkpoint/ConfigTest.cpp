// A setting that changes the maths is honoured, assumed aloud, or refused by name.
#include "compiler/frontend/checkpoint/MetaParams.h"
#include "test/compiler/checkpoint/Scratch.h"

namespace ingot::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(Config, RefusesByName) {
  const std::vector<std::array<const char *, 3>> cases = {
      {"llama", R"("model_type": "gemma")", "'model_type' is 'gemma'"},
      {"llama", R"("hidden_act": "mish")", "'hidden_act' is 'mish'"},
      {"llama", R"("rope_parameters": {"rope_type": "axial"})", "rope_type' is 'axial'"},
      {"llama", R"("rope_scaling": {"factor": 2})", "'rope_scaling.rope_type' is missing"},
      {"llama", R"("rope_parameters": {"mrope_section": [1]})", "mrope_section"},
      {"llama", R"("partial_rotary_factor": 0.5)", "'partial_rotary_factor'"},
      {"llama", R"("attn_logit_softcapping": 50)", "'attn_logit_softcapping'"},
      {"llama", R"("sliding_window": 8)", "'sliding_window'"},
      {"llama", R"("hidden_size": "64")", "'hidden_size' must be a whole number"},
      {"llama", R"("num_hidden_layers": 1e15)", "'num_hidden_layers' must be"},
      {"llama", R"("rms_norm_eps": -1)", "'rms_norm_eps' must be"},
      {"llama", R"("num_key_value_heads": 3)", "8 heads cannot share 3"},
      {"llama", R"("head_dim": 7)", "even size"},
      {"llama", R"("intermediate_size": 128)", "has the shape [160, 64], but"},
      {"llama", R"("num_hidden_layers": 1)", "unexpected tensor 'model.layers.1."},
      {"llama", R"("num_hidden_layers": 3)", "'model.layers.2.input_layernorm.weight' is missing"},
      {"llama", R"("quantization_config": {"quant_method": "bitnet"})", "is 'bitnet'"},
      {"rope-linear-biases", R"("mlp_bias": false)", "unexpected tensor"},
      {"qwen2", R"("layer_types": ["full_attention", "chunked"])", "'layer_types[1]'"},
      {"awq", R"("quantization_config": null)", "no 'quantization_config'"},
      {"awq", R"("quantization_config": {"w_bit": 4, "version": "GEMV"})", "version' is 'GEMV'"},
      {"gptq-v1", R"("quantization_config": {"bits": 3})", "bits' is 3"},
      {"gptq-v1", R"("quantization_config": {"bits": 4, "group_size": 16})", "settings imply"},
  };
  for (const auto &[name, members, message] : cases)
    EXPECT_THAT(Scratch(name).set(members).refusal(), HasSubstr(message)) << members;
}

TEST(Config, TheTensorsDecideTheType) {
  const Checkpoint checkpoint = Scratch("llama").set(R"("dtype": "float32")").read();
  EXPECT_EQ(describe(checkpoint.tensors.at("head")->format), "bf16");
}

TEST(Config, Windows) {
  const auto windows = [](const char *name, const char *members) {
    return Scratch(name).set(members).read().config.windows;
  };
  EXPECT_THAT(readFixture("mistral").config.windows, ElementsAre(8, 8));
  EXPECT_THAT(windows("mistral", R"("sliding_window": null)"), ElementsAre(0, 0));
  EXPECT_THAT(windows("mistral", R"("use_sliding_window": false)"), ElementsAre(8, 8));
  EXPECT_THAT(windows("llama", R"("use_sliding_window": false, "sliding_window": 8)"), Each(0));
  EXPECT_THAT(readFixture("qwen2").config.windows, ElementsAre(0, 12));
  EXPECT_THAT(windows("qwen2", R"("layer_types": null)"), ElementsAre(0, 12));
  EXPECT_THAT(windows("qwen2", R"("layer_types": null, "use_sliding_window": false)"),
              ElementsAre(0, 0));
}

TEST(Config, StopIdsComeFromBothFiles) {
  Scratch scratch("mistral");
  scratch.write("generation_config.json", R"({"eos_token_id": [7, 9, 50256]})");
  EXPECT_THAT(scratch.read().stopIds, ElementsAre(2, 7, 9));
}

TEST(Config, AByteOrderMarkAndCrlfChangeNothing) {
  Scratch scratch("llama");
  scratch.replace("config.json", "{\n", "\xEF\xBB\xBF{\r\n");
  EXPECT_EQ(scratch.read().config.ffnDim, 160);
}

TEST(Config, ChatTemplatesAreFoundInBothPlaces) {
  Scratch scratch("llama");
  scratch.set(R"("chat_template": [{"name": "tool_use", "template": "a"},
                                   {"name": "default", "template": "b"}])",
              "tokenizer_config.json");
  EXPECT_THAT(scratch.read().chatTemplate, HasSubstr("<|im_start|>"));
  EXPECT_EQ(scratch.read().toolTemplate, "");
  fs::create_directory(scratch.folder / "additional_chat_templates");
  scratch.write("additional_chat_templates/tool_use.jinja", "c");
  EXPECT_EQ(scratch.read().toolTemplate, "c");
  fs::remove(scratch.folder / "chat_template.jinja");
  EXPECT_EQ(scratch.read().chatTemplate, "b");
  EXPECT_EQ(scratch.read().toolTemplate, "a");
}

TEST(Config, ATokenizerCanBeNamed) {
  EXPECT_THAT(readFixture("llama2c-v0").tokenizer, IsEmpty());
  const Checkpoint checkpoint = readCheckpoint(
      {.path = fixture("llama2c-v0"), .tokenizerPath = fixture("llama/tokenizer.json")});
  EXPECT_TRUE(checkpoint.tokenizer == readFixture("llama").tokenizer);
  EXPECT_THAT(checkpoint.chatTemplate, HasSubstr("<|im_start|>"));
}

TEST(Config, WhatAFormatLacksIsAssumedAloudAndCanBeOverridden) {
  Scratch scratch("llama2c-v0");
  EXPECT_THAT(scratch.read().notices, ElementsAre(HasSubstr("rope_theta 10000")));
  const CheckpointSource source{scratch.folder, scratch.folder / "my.json"};
  scratch.write("my.json", R"({"rope_theta": 1e6, "norm_eps": 1e-6})");
  const Checkpoint checkpoint = readCheckpoint(source);
  EXPECT_THAT(checkpoint.notices, IsEmpty());
  EXPECT_FLOAT_EQ(checkpoint.config.rope.frequencies[2], 1e-3F);
  scratch.write("my.json", R"({"rope_thetha": 1e6})");
  EXPECT_THAT(refusal(source), HasSubstr("my.json: 'rope_thetha'"));
  scratch.write("my.json", R"({"n_heads": 4})");
  EXPECT_THAT(refusal(source), HasSubstr("my.json: 'n_heads' is 4"));
}

TEST(Config, OnlyAnotherConfigReplacesAConfig) {
  EXPECT_THAT(readCheckpoint({fixture("llama"), fixture("mistral/config.json")}).config.windows,
              Each(8));
  for (const char *name : {"llama", "gguf-llama"})
    EXPECT_THAT(readCheckpoint({fixture(name), fixture("gpt-fast/params.json")}).notices,
                ElementsAre(HasSubstr("ignoring")));
}

TEST(Config, HeadsHaveNoDefault) {
  const Scratch scratch("gpt-fast");
  fs::remove(scratch.folder / "params.json");
  EXPECT_THAT(scratch.refusal(), AllOf(HasSubstr("--params-path"), HasSubstr("n_heads")));
  fs::copy(fixture("mistral/config.json"), scratch.folder);
  EXPECT_THAT(scratch.read().config.windows, Each(8));
}

TEST(Config, ParamsScaleRopeAsTransformersDoes) {
  Scratch scratch("meta-llama3");
  scratch.set(R"("rope_theta": 500, "rope_scaling": {"factor": 8, "low_freq_factor": 0.25,
                 "high_freq_factor": 2, "original_max_position_embeddings": 16})",
              "params.json");
  EXPECT_EQ(scratch.read().config.rope.frequencies,
            readFixture("rope-llama3-8").config.rope.frequencies);
}

Checkpoint configured(const std::string &path, ModelSizes shape, int64_t keyDim,
                      std::string_view params = "null") {
  Checkpoint checkpoint;
  configureMeta(checkpoint, {path, shape, keyDim, JsonValue::parse(params, "params.json")});
  return checkpoint;
}

TEST(Config, KnownModelsFillTheGaps) {
  const Checkpoint stories = configured("model.pth", {288, 768, 6, 32000}, 288);
  EXPECT_EQ(stories.config.heads, 6);
  EXPECT_THAT(stories.notices, ElementsAre(AllOf(HasSubstr("n_heads 6"), HasSubstr("stories15M"))));

  const Checkpoint small =
      configured("x", {2048, 8192, 16, 128256}, 512,
                 R"({"dim": 2048, "rope_theta": 5e5, "use_scaled_rope": true})");
  EXPECT_FLOAT_EQ(small.config.rope.frequencies.back(), std::pow(5e5F, -62 / 64.0F) / 32);
  EXPECT_EQ(small.config.contextLength, 131072);

  // A whole params.json without a base means 10,000, whatever later models of its shape use.
  const Checkpoint mistral = configured("x", {4096, 14336, 32, 32000}, 1024, R"({"dim": 4096})");
  EXPECT_FLOAT_EQ(mistral.config.rope.frequencies[32], 0.01F);
}

TEST(Config, OtherKindsOfScoresAreRefused) {
  for (const char *name : {"Qwen3ForTokenClassification", "Qwen2ForRewardModel",
                           "Qwen2ForProcessRewardModel", "Qwen3ForQuestionAnswering"})
    EXPECT_THAT(Scratch("qwen3").set(concat(R"("architectures": [")", name, R"("])")).refusal(),
                AllOf(HasSubstr(name), HasSubstr("...ForSequenceClassification")));
  // This fixture is tied, so its embedding could pass for a head.
  for (const char *head : {"score.weight", "score.0.weight", "_orig_mod.classifier.weight"})
    EXPECT_THAT(Scratch("qwen3").addTensor(head, "F32", {1}).refusal(),
                AllOf(HasSubstr(head), HasSubstr("...ForSequenceClassification")));
  EXPECT_EQ(Scratch("qwen3").set(R"("architectures": ["Qwen3Model"])").refusal(), "");
  EXPECT_EQ(Scratch("qwen3").addTensor("v_head.summary.weight", "F32", {1}).refusal(), "");
}

TEST(Config, CodeOfItsOwnIsRefusedUnlessItIsTheFamilysPublishedCode) {
  const auto refusalWith = [](const char *name, const char *key, const char *code) {
    return Scratch(name).set(concat(R"("auto_map": {")", key, R"(": ")", code, R"("})")).refusal();
  };
  EXPECT_THAT(refusalWith("llama", "AutoModelForCausalLM", "modeling_llama.LlamaForCausalLM"),
              AllOf(HasSubstr("'auto_map.AutoModelForCausalLM'"), HasSubstr("--params-path")));
  EXPECT_THAT(refusalWith("qwen2", "AutoModel", "modeling_qwen.Qwen2Model"), HasSubstr("auto_map"));
  EXPECT_THAT(refusalWith("phi3", "AutoModelForCausalLM", "mine.Phi3ForCausalLM"),
              HasSubstr("auto_map"));
  EXPECT_EQ(refusalWith("phi3", "AutoConfig", "configuration_phi3.Phi3Config"), "");
  EXPECT_EQ(refusalWith("phi3", "AutoModelForCausalLM", "a/b.5--modeling_phi3.Phi3ForCausalLM"),
            "");
  EXPECT_EQ(refusalWith("phi4", "AutoTokenizer", "Xenova/gpt-4o"), "");

  Scratch scratch("llama");
  scratch.set(R"("auto_map": {"AutoModel": "mine.Model"})");
  EXPECT_EQ(refusal({scratch.folder, fixture("llama/config.json")}), "");
}

TEST(Config, ATokenizerWithCodeOfItsOwnMustBeNamed) {
  Scratch scratch("llama");
  scratch.set(R"("auto_map": {"AutoTokenizer": ["mine.Tokenizer", null]})",
              "tokenizer_config.json");
  EXPECT_THAT(scratch.refusal(), AllOf(HasSubstr("'auto_map'"), HasSubstr("--tokenizer-path")));
  EXPECT_EQ(refusal({.path = scratch.folder, .tokenizerPath = scratch.folder}), "");
}

TEST(Config, TwinsThatDifferInRopeAreNotToldApartByTheirNames) {
  const auto isRefused = ::testing::ThrowsMessage<Error>(
      AllOf(HasSubstr("--params-path"), HasSubstr(R"({"rope_theta": )")));
  constexpr ModelSizes Llama2 = {4096, 11008, 32, 32000};
  constexpr ModelSizes Llama3 = {4096, 14336, 32, 128256};
  EXPECT_THAT([&] { configured("codellama/model.pth", Llama2, 4096); }, isRefused);
  EXPECT_THAT([&] { configured("v0.1/model.pth", {4096, 14336, 32, 32000}, 1024); }, isRefused);
  EXPECT_THAT([&] { configured("Llama-3.1-8B/model.pth", Llama3, 1024); }, isRefused);
  EXPECT_THAT([&] { configured("x", Llama3, 1024, R"({"rope_theta": 5e5})"); }, isRefused);

  const auto contextOf = [](ModelSizes shape, const char *params) {
    return configured("3.1/codellama.pth", shape, 1024, params).config.contextLength;
  };
  EXPECT_EQ(contextOf(Llama3, R"({"use_scaled_rope": false})"), 8192);
  EXPECT_EQ(contextOf(Llama3, R"({"use_scaled_rope": true})"), 131072);
  EXPECT_EQ(contextOf(Llama2, R"({"rope_theta": 1e6})"), 16384);
  EXPECT_EQ(contextOf(Llama2, R"({"dim": 4096, "norm_eps": 1e-5})"), 4096);
  EXPECT_EQ(contextOf(Llama2, R"({"dim": 4096, "norm_eps": 1e-6})"), 2048);
}

} // namespace
} // namespace ingot::testing
