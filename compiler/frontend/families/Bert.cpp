// BERT, and its relatives that differ only in names and in their input: DistilBERT has no token
// types, and RoBERTa and XLM-R count positions from after their padding token.
#include "compiler/frontend/families/Bert.h"

#include "runtime/model/Task.h"
#include "runtime/support/Limits.h"

namespace ingot {

ModelConfig Bert::defaults() {
  return {.dim = 768,
          .ffnDim = 3072,
          .layers = 12,
          .heads = 12,
          .vocabSize = 30522,
          .contextLength = 512,
          .normEpsilon = 1e-12F};
}

ModelConfig Bert::readBasics(ConfigJson &json, const ModelConfig &defaults) {
  ModelConfig config = json.sizes(defaults);
  config.isEncoder = true;
  config.normEpsilon = static_cast<float>(json["layer_norm_eps"].positive(defaults.normEpsilon));
  config.activation = json.activation("hidden_act", "gelu");
  if (const JsonValue type = json["position_embedding_type"]; type.string("absolute") != "absolute")
    type.refuse("is ", quote(type.string()), "; only 'absolute' is implemented");
  return config;
}

void Bert::skipPadding(ConfigJson &json, ModelConfig &config, int64_t paddingId) {
  config.paddingId = static_cast<int32_t>(paddingId);
  config.contextLength -= paddingId + 1;
  if (config.contextLength < 1)
    json["max_position_embeddings"].refuse("leaves no position after the padding token's id, ",
                                           paddingId);
}

ModelConfig Bert::readConfig(ConfigJson &json) {
  tokenTypes = json["type_vocab_size"].count(limits::MaxVocabSize, 2);
  return readBasics(json, defaults());
}

/// The files of DistilBERT, RoBERTa and XLM-R pass for BERT's. The converter cuts their tables of
/// positions so that they start at 0.
ModelConfig Bert::readGguf(GgufKeys &keys) {
  keys.readsEncoder = true;
  ModelConfig config = keys.sizes("attention.layer_norm_epsilon");
  config.activation = Activation::Gelu;
  tokenTypes = keys.rowsOf("token_types.weight");
  if (tokenTypes == 0)
    poolerActivation = Activation::Relu;
  config.head.labels = keys.rowsOf("cls.output.weight");
  if ((config.head.labels == 0) != (keys.rowsOf("cls.weight") == 0))
    fail(keys.origin(), ": the file lacks the pooler that comes before the model's classifier, so "
                        "its scores would be wrong; use the Hugging Face folder");
  return config;
}

void Bert::mapEmbeddings(TensorMap &t, std::string_view norm) const {
  const ModelConfig &config = t.config;
  t.embedding({"bert.embeddings.word_embeddings", "token_embd"});
  if (tokenTypes != 0)
    t.table("types", {"bert.embeddings.token_type_embeddings", "token_types"}, tokenTypes);
  if (config.rope.frequencies.empty())
    t.table("positions", {"bert.embeddings.position_embeddings", "position_embd"},
            config.contextLength + config.paddingId + 1);
  t.layerNorm("embedding_norm", {norm, "token_embd_norm"});
  const StoredName pooler{"bert.pooler.dense"};
  if (config.head.kind != Head::Kind::Classifier || stored.pooler != pooler.huggingFace)
    t.leaveOut(pooler);
}

void Bert::mapTensors(TensorMap &t) const {
  const int64_t dim = t.config.dim;
  const int64_t ffnDim = t.config.ffnDim;
  const TensorMap::Linear square{dim, dim, /*hasBias=*/true};
  mapEmbeddings(t, "bert.embeddings.LayerNorm");
  t.forEachLayer({stored.layers, "blk"}, [&] {
    t.linear("q", {stored.q, "attn_q"}, square);
    t.linear("k", {stored.k, "attn_k"}, square);
    t.linear("v", {stored.v, "attn_v"}, square);
    t.linear("o", {stored.o, "attn_output"}, square);
    t.layerNorm("attention_norm", {stored.attentionNorm, "attn_output_norm"});
    t.linear("up", {stored.up, "ffn_up"}, {ffnDim, dim, /*hasBias=*/true});
    t.linear("down", {stored.down, "ffn_down"}, {dim, ffnDim, /*hasBias=*/true});
    t.layerNorm("ffn_norm", {stored.ffnNorm, "layer_output_norm"});
    t.rotateInputs({"q", "k", "v", "up"});
  });
}

Family::Value Bert::embed(ModelBuilder &m) const {
  Value x = m.embedTokens();
  if (tokenTypes == 1)
    x = m.bias("types", x);
  else if (tokenTypes > 1)
    x = m.add("typed", x, m.embedInput("types", names::TokenTypes));
  if (m.has("positions"))
    x = m.add("input", x,
              m.config.paddingId < 0 ? m.embedPositions()
                                     : m.embedInput("positions", names::PositionIds));
  return m.layerNorm("embedding_norm", x);
}

Family::Value Bert::runLayers(ModelBuilder &m, Value x, const ModelBuilder::Scores &scores) const {
  m.forEachLayer([&] {
    const Value q = m.linear("q", x);
    const Value k = m.linear("k", x);
    const Value v = m.linear("v", x, Role::Values);
    Value h = m.linear("o", m.attention(q, k, v, scores));
    x = m.layerNorm("attention_norm", m.add("attention_residual", x, h));

    h = m.linear("down", m.activation(m.linear("up", x)), Role::Down);
    x = m.layerNorm("ffn_norm", m.add("ffn_residual", x, h));
  });
  return x;
}

Family::Value Bert::forward(ModelBuilder &m) const { return runLayers(m, embed(m), {}); }

void Bert::mapClassifier(TensorMap &t) const {
  const int64_t dim = t.config.dim;
  t.linear("pooler", {stored.pooler, "cls"}, {dim, dim, /*hasBias=*/true});
  t.linear("classifier", {stored.classifier, "cls.output"},
           {t.config.head.labels, dim, /*hasBias=*/true});
}

Family::Value Bert::classify(ModelBuilder &m, Value hidden) const {
  const Value pooled = m.linear("pooler", hidden, Role::Readout);
  return m.linear("classifier", m.activation("pooler_activation", pooled, poolerActivation),
                  Role::Readout);
}

namespace {

class DistilBert final : public Bert {
  ModelConfig readConfig(ConfigJson &json) override {
    stored = {.layers = "bert.transformer.layer",
              .q = "attention.q_lin",
              .k = "attention.k_lin",
              .v = "attention.v_lin",
              .o = "attention.out_lin",
              .attentionNorm = "sa_layer_norm",
              .up = "ffn.lin1",
              .down = "ffn.lin2",
              .ffnNorm = "output_layer_norm",
              .pooler = "pre_classifier"};
    poolerActivation = Activation::Relu;
    ModelConfig usual = defaults();
    usual.dim = json["dim"].count(limits::MaxLayerWidth, usual.dim);
    usual.layers = json["n_layers"].count(limits::MaxLayers, 6);
    usual.heads = json["n_heads"].count(limits::MaxHeads, usual.heads);
    ModelConfig config = json.sizes(usual);
    config.isEncoder = true;
    config.ffnDim = json["hidden_dim"].count(limits::MaxLayerWidth, usual.ffnDim);
    config.activation = json.activation("activation", "gelu");
    return config;
  }
};

class Roberta final : public Bert {
  ModelConfig readConfig(ConfigJson &json) override {
    stored.pooler = "classifier.dense";
    stored.classifier = "classifier.out_proj";
    tokenTypes = json["type_vocab_size"].count(limits::MaxVocabSize, 2);
    ModelConfig usual = defaults();
    if (json.modelType == "roberta")
      usual.vocabSize = 50265;
    ModelConfig config = readBasics(json, usual);
    const JsonValue padding = json["pad_token_id"];
    skipPadding(json, config, padding ? padding.integer(0, config.vocabSize - 1) : 1);
    return config;
  }
};

} // namespace

const FamilyEntry BertFamily{{"bert"}, "bert", makeFamily<Bert>};
const FamilyEntry DistilBertFamily{{"distilbert"}, "", makeFamily<DistilBert>};
const FamilyEntry RobertaFamily{{"roberta", "xlm-roberta"}, "", makeFamily<Roberta>};

} // namespace ingot
