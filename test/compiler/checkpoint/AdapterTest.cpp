// Finding and refusing LoRA adapters. test/execution/formats/adapters.test compares them with PEFT.
#include "compiler/frontend/files/Tensors.h"
#include "test/compiler/checkpoint/Scratch.h"

namespace ingot::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string Config = "adapter_config.json";
const std::string Tensors = "adapter_model.safetensors";

std::string adapter(const char *name) { return concat("../adapters/", name); }

CheckpointSource onBase(const fs::path &base, const fs::path &adapterPath) {
  return {.path = base, .adapterPath = adapterPath};
}

Checkpoint readAdapted(const char *base, const char *name) {
  return readCheckpoint(onBase(fixture(base), fixture(adapter(name))));
}

std::string refusalWith(std::string_view members, const char *name = "all-linear",
                        const char *base = "llama") {
  return refusal(onBase(fixture(base), Scratch(adapter(name)).set(members, Config).folder));
}

TEST(Adapter, ItsFolderStandsForTheModel) {
  const Checkpoint expected = readAdapted("llama", "all-linear");
  Scratch scratch(adapter("all-linear"));
  // As some trainers leave it.
  fs::copy(fixture("llama/config.json"), scratch.folder);
  scratch.write("scaler.pt", "x").write(Config, "\xef\xbb\xbf" + scratch.bytes(Config));
  for (const fs::path &path : {scratch.folder, scratch.folder / Tensors, scratch.folder / Config})
    expectSameWeights(readCheckpoint({.path = path, .findBase = fixture}), expected);

  const auto saysHow = HasSubstr("this folder with --adapter");
  EXPECT_THAT(scratch.set(R"("base_model_name_or_path": "no/where")", Config).refusal(),
              AllOf(HasSubstr("no/where"), saysHow));
  EXPECT_THAT(scratch.set(R"("revision": "v2")", Config).refusal(),
              AllOf(HasSubstr("'v2'"), saysHow));
  EXPECT_THAT(scratch.set(R"("base_model_name_or_path": null)", Config).refusal(), saysHow);
  expectSameWeights(readCheckpoint(onBase(fixture("llama"), scratch.folder)), expected);
}

/// Puts an adapter beside the scratch's weights.
void addAdapter(Scratch &scratch, const fs::path &base) {
  for (const std::string &file : {Config, Tensors})
    fs::copy(fixture(adapter("all-linear")) / file, scratch.folder);
  scratch.set(concat(R"("base_model_name_or_path": ")", base.string(), '"'), Config);
}

TEST(Adapter, ItGoesOntoTheBaseThatItNamesAndNotOntoWeightsBesideIt) {
  // These weights differ from the base's, as merged ones do.
  Scratch merged("llama");
  addAdapter(merged.overwrite("model.layers.0.mlp.up_proj.weight", "\1\1"), fixture("llama"));
  expectSameWeights(merged.read(), readAdapted("llama", "all-linear"));

  merged.set(R"("base_model_name_or_path": "no/where")", Config);
  EXPECT_THAT(merged.refusal(), AllOf(HasSubstr("--adapter"), HasSubstr("merged in already")));
  EXPECT_EQ(refusal(onBase(merged.folder, merged.folder)), "");
}

TEST(Adapter, WithMoreTokensItDoesNotGetTheTokenizerOfItsBase) {
  const Scratch base("qwen3");
  fs::copy(fixture("llama/tokenizer.json"), base.folder, fs::copy_options::skip_existing);
  EXPECT_NE(readCheckpoint(onBase(base.folder, fixture(adapter("tied-head")))).tokenizer, "");
  const Checkpoint larger = readCheckpoint(onBase(base.folder, fixture(adapter("more-tokens"))));
  EXPECT_TRUE(larger.tokenizer.empty());
  EXPECT_THAT(larger.notices, Contains(HasSubstr("--tokenizer-path")));
}

TEST(Adapter, BesideItsBaseItIsAppliedUnlessTheWeightsAreNamed) {
  Scratch both("llama");
  addAdapter(both, both.folder);
  expectSameWeights(both.read(), readAdapted("llama", "all-linear"));
  EXPECT_THAT(both.read().notices, ElementsAre(HasSubstr("merging the adapter")));
  expectSameWeights(readCheckpoint(onBase(both.folder, both.folder)), both.read());

  const fs::path weights = both.folder / "model.safetensors";
  expectSameWeights(readCheckpoint({weights}), readFixture("llama"));
  EXPECT_THAT(readCheckpoint({weights}).notices,
              ElementsAre(HasSubstr("not applying the adapter")));
  const fs::path other = fixture(adapter("dora"));
  EXPECT_THAT(refusal(onBase(both.folder, other)), HasSubstr("has an adapter of its own"));
  expectSameWeights(readCheckpoint(onBase(weights, other)), readAdapted("llama", "dora"));
}

TEST(Adapter, ItsOwnChatTemplateComesFirst) {
  Scratch scratch(adapter("all-linear"));
  const CheckpointSource source = onBase(fixture("llama"), scratch.folder);
  EXPECT_EQ(readCheckpoint(source).chatTemplate, readFixture("llama").chatTemplate);
  scratch.write("chat_template.jinja", "tuned");
  EXPECT_EQ(readCheckpoint(source).chatTemplate, "tuned");
  EXPECT_EQ(readCheckpoint(source).tokenizer, readFixture("llama").tokenizer);
}

TEST(Adapter, ATiedHeadIsSetApartOnlyIfItDiffers) {
  const SharedTensor embedding = readFixture("qwen3").tensors.at("embedding");
  const Checkpoint head = readAdapted("qwen3", "tied-head");
  EXPECT_TRUE(areEqual(*head.tensors.at("embedding"), *embedding));
  EXPECT_FALSE(areEqual(*head.tensors.at("head"), *embedding));
  EXPECT_TRUE(areEqual(*readAdapted("qwen3", "tied-embedding").tensors.at("head"), *embedding));
  for (const char *name : {"tied-both", "more-tokens"})
    EXPECT_FALSE(readAdapted("qwen3", name).tensors.contains("head")) << name;

  // Without `modules_to_save`, PEFT loads the new embedding into the matrix that both share.
  Scratch shared(adapter("tied-embedding"));
  shared.set(R"("modules_to_save": null)", Config);
  EXPECT_FALSE(readCheckpoint(onBase(fixture("qwen3"), shared.folder)).tensors.contains("head"));
}

TEST(Adapter, AnyRangeOfRowsAgreesWithTheWhole) {
  for (const auto &[name, tensor] : readAdapted("llama", "dora").tensors) {
    const std::vector<float> whole = readAll(*tensor);
    std::vector<float> row(tensor->columns);
    tensor->readFloats(tensor->rows - 1, 1, row);
    EXPECT_TRUE(std::equal(row.rbegin(), row.rend(), whole.rbegin())) << name;
  }
}

TEST(Adapter, WhatIsLeftOutGetsANotice) {
  EXPECT_THAT(readAdapted("gemma3-multimodal", "with-vision").notices,
              Contains(HasSubstr("the adapter's changes to 'vision_tower'")));
  EXPECT_THAT(readAdapted("llama", "one-layer").notices,
              Contains(HasSubstr("does not target 'model.layers.0.self_attn.q_proj' and 1 more")));
}

TEST(Adapter, OtherOptionsAreRefusedByName) {
  for (const std::string_view member :
       {R"("peft_type": "IA3")", R"("task_type": "TOKEN_CLS")",
        R"("init_lora_weights": "pissa_niter_4")", R"("init_lora_weights": "OLoRA")",
        R"("init_lora_weights": "loftq")", R"("layer_replication": [[0, 2], [1, 2]])",
        R"("trainable_token_indices": [3])", R"("alora_invocation_tokens": [1])",
        R"("use_qalora": true)", R"("arrow_config": {})", R"("target_parameters": ["w"])",
        R"("of_a_later_version": 1)", R"("lora_alpha": "8")", R"("target_modules": null)",
        R"("target_modules": "(q_proj")", R"("target_modules": "((.*)*)*(.*)*\\d\\d")"}) {
    const std::string_view key = member.substr(1, member.find('"', 1) - 1);
    EXPECT_THAT(refusalWith(member), HasSubstr(concat(Config, ": '", key, "'"))) << member;
  }
  EXPECT_THAT(refusalWith(R"("task_type": null,
                             "auto_mapping": {"base_model_class": "LlamaForTokenClassification"})"),
              HasSubstr("...ForSequenceClassification"));
  EXPECT_EQ(refusalWith(R"("of_a_later_version": null, "target_modules": "all-linear")"), "");
}

TEST(Adapter, TensorsThatDoNotFitAreRefused) {
  EXPECT_THAT(refusalWith(R"("r": 8)"), AllOf(HasSubstr("[6, 64]"), HasSubstr("imply [8, 64]")));
  EXPECT_THAT(refusalWith(R"("use_dora": true)"), HasSubstr("lora_magnitude_vector"));
  EXPECT_THAT(refusalWith(R"("use_dora": false)", "dora"), HasSubstr("has no place"));
  EXPECT_THAT(refusalWith(R"("lora_bias": true)"), HasSubstr("'lora_bias' calls for"));
  EXPECT_THAT(refusalWith(R"("lora_bias": false)", "biases", "qwen2"), HasSubstr("has no place"));
  EXPECT_THAT(refusalWith(R"("target_modules": ["none"])"), HasSubstr("changes nothing"));
  EXPECT_THAT(refusalWith(R"("ensure_weight_tying": true)", "tied-head", "qwen3"),
              HasSubstr("'ensure_weight_tying' is set, but"));
  EXPECT_THAT(refusalWith(R"("r": 6)", "all-linear", "qwen3"), HasSubstr("has the shape"));
  EXPECT_THAT(refusalWith(R"("r": 4)", "fused", "llama"), HasSubstr("has no place"));

  Scratch half(adapter("all-linear"));
  half.replace(Tensors, "0.mlp.up_proj.lora_B", "0.mlp.up_proj.lora_C");
  EXPECT_THAT(refusal(onBase(fixture("llama"), half.folder)),
              HasSubstr("comes without 'layers.0.mlp.up_proj.lora_B.weight'"));
}

TEST(Adapter, ItNeedsAHuggingFaceBase) {
  for (const char *base : {"gguf-llama", "meta-llama2", "llama2c-v0"})
    EXPECT_THAT(refusalWith(R"("r": 6)", "all-linear", base), HasSubstr("Hugging Face checkpoint"));
  EXPECT_THAT(refusal(onBase(fixture("llama"), fixture("qwen3"))), HasSubstr("no PEFT adapter"));
}

} // namespace
} // namespace ingot::testing
