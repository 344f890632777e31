#include "compiler/frontend/families/Gemma4Assistant.h"

#include "compiler/frontend/families/Gemma4.h"
#include "runtime/model/Task.h"
#include "runtime/support/Limits.h"

#include <cmath>

namespace ingot {

using Value = ModelBuilder::Value;

Gemma4Assistant::Gemma4Assistant(ConfigJson &json, const Model &model) {
  const bool isUnified = json.modelType == "gemma4_unified_assistant";
  if (!isUnified && json.modelType != "gemma4_assistant")
    json["model_type"].refuse("is ", quote(json.modelType),
                              ", which is no assistant of Gemma 4; --draft takes a small model");
  const int64_t modelDim = json["backbone_hidden_size"].count(limits::MaxLayerWidth, 1536);
  json.enter("text_config");
  config = json.sizes({.heads = 8,
                       .kvHeads = 4,
                       .headDim = 256,
                       .vocabSize = 262144,
                       .contextLength = model.config.contextLength,
                       .normEpsilon = 1e-6F});
  config.activation = json.activation("hidden_activation", "gelu_pytorch_tanh");
  hasBias = json["attention_bias"].flag(false);
  gemma4::readWindows(json, config, isUnified ? 1024 : 512);
  findLenders(model, modelDim, json.origin());
  sliding.rope = gemma4::readRope(json, config, full.headDim);
  full.rope = config.rope;
  // The heads are the model's, and transformers heeds neither of the others in an assistant.
  for (const char *key :
       {"per_layer_config", "final_logit_softcapping", "use_bidirectional_attention"})
    json[key];
  json.refuseUnread(config);
}

Gemma4Assistant::Gemma4Assistant(GgufKeys &keys, const Model &model) {
  keys.readsLists = true;
  config = keys.sizes();
  config.activation = Activation::GeluTanh;
  keys.setWindows(config, keys.window(), /*period=*/6);
  findLenders(model, keys.count("embedding_length_out", 1, limits::MaxLayerWidth), keys.origin());
  sliding.rope = gemma4::readRope(keys, config);
  full.rope = config.rope;
  keys.expect("embedding_length_per_layer_input", 0);
  for (const char *key :
       {"attention.shared_kv_layers", "nextn_predict_layers", "final_logit_softcapping"})
    keys.numbers(key);
  keys.refuseUnread(config);
}

void Gemma4Assistant::findLenders(const Model &model, int64_t modelDim, const std::string &origin) {
  const ModelConfig &own = model.config;
  if (!own.family.starts_with("gemma4") || !own.hasLogits())
    fail(origin, ": this assistant is for a Gemma 4 model that writes text, and not for this ",
         own.family);
  if (modelDim != own.dim || config.vocabSize != own.vocabSize)
    fail(origin, ": this assistant is for a model of width ", modelDim, " with ", config.vocabSize,
         " tokens, but the model has ", own.dim, " and ", own.vocabSize);
  for (int64_t layer = 0; layer < own.layers; ++layer)
    (own.windows[layer] != 0 ? sliding : full) = {
        layer, model.tensors.at(concat("layers.", layer, ".q_norm"))->columns};
  for (int64_t layer = 0; layer < config.layers; ++layer)
    if (lenderOf(layer).headDim == 0)
      fail(origin, ": layer ", layer, " is of a type that the model lacks");
}

void Gemma4Assistant::mapTensors(TensorMap &t) const {
  const int64_t modelDim = t.config.dim;
  t.claimAll();
  t.linear("guess_projection", {"pre_projection", "nextn.pre_projection"},
           {config.dim, 2 * modelDim});
  for (int64_t layer = 0; layer < config.layers; ++layer)
    t.inLayer(t.config.layers + layer, {concat("model.layers.", layer), concat("blk.", layer)},
              [&] { mapLayer(t, layer); });
  t.rmsNorm("guess_norm", {"model.norm", "output_norm"}, config.dim);
  t.linear("guess_states", {"post_projection", "nextn.post_projection"}, {modelDim, config.dim});
  const StoredName untied{"lm_head", "output"};
  t.table(DrafterHead, t.has(untied) ? untied : StoredName{"model.embed_tokens", "token_embd"},
          config.vocabSize, config.dim);
  t.ignore({"model.embed_tokens.weight", "token_embd.weight"});
  // These only pick the logits that are worth computing. --draft-vocabulary does that here.
  t.ignore({"masked_embedding.centroids.weight", "masked_embd_centroids.weight"});
  t.ignore({"masked_embedding.token_ordering", "masked_embd_ordering"});
  t.finish();
}

void Gemma4Assistant::mapLayer(TensorMap &t, int64_t layer) const {
  const int64_t dim = config.dim;
  const int64_t headDim = lenderOf(layer).headDim;
  t.rmsNorm("attention_norm", {"input_layernorm", "attn_norm"}, dim);
  t.linear("q", {"self_attn.q_proj", "attn_q"}, {config.heads * headDim, dim, hasBias});
  t.rmsNorm("q_norm", {"self_attn.q_norm", "attn_q_norm"}, headDim);
  t.linear("o", {"self_attn.o_proj", "attn_output"}, {dim, config.heads * headDim, hasBias});
  t.rmsNorm("post_attention_norm", {"post_attention_layernorm", "post_attention_norm"}, dim);
  t.rmsNorm("ffn_norm", {"pre_feedforward_layernorm", "ffn_norm"}, dim);
  t.linear("gate", {"mlp.gate_proj", "ffn_gate"}, {config.ffnDim, dim});
  t.linear("up", {"mlp.up_proj", "ffn_up"}, {config.ffnDim, dim});
  t.linear("down", {"mlp.down_proj", "ffn_down"}, {dim, config.ffnDim});
  t.rmsNorm("post_ffn_norm", {"post_feedforward_layernorm", "post_ffw_norm"}, dim);
  const float scale = t.values({"layer_scalar", "layer_output_scale.weight"}, 1).front();
  t.define("output_scale", std::vector(dim, scale));
}

Value Gemma4Assistant::forwardLayer(ModelBuilder &m, Value x, Value angles,
                                    const Lender &lender) const {
  const auto norm = [&](const char *name, Value input) {
    return m.rmsNorm(name, input, config.normEpsilon);
  };
  Value q = norm("q_norm", m.linear("q", norm("attention_norm", x)));
  q = m.rope("q_rope", q, angles, lender.headDim);
  const Value attended = m.linear("o", m.borrowedAttention(q, lender.layer, /*scale=*/1));
  x = m.add("attention_residual", x, norm("post_attention_norm", attended));
  const Value input = norm("ffn_norm", x);
  const Value gate = m.activation("activation", m.linear("gate", input), config.activation);
  const Value fed =
      m.linear("down", m.mul("gated", gate, m.linear("up", input)), ModelBuilder::Role::Down);
  return m.gain("output_scale", m.add("ffn_residual", x, norm("post_ffn_norm", fed)));
}

void Gemma4Assistant::forward(ModelBuilder &m) const {
  const Value token =
      m.scale("input", m.embedTokens(), static_cast<float>(std::sqrt(m.config.dim)));
  const Value states = m.input(names::States, m.config.dim);
  const Value fullAngles = m.portAngles("angles", full.rope, names::QueryPosition);
  const Value slidingAngles = m.portAngles("sliding_angles", sliding.rope, names::QueryPosition);
  Value x = m.linear("guess_projection", m.join("guess_input", token, states, 1));
  for (int64_t layer = 0; layer < config.layers; ++layer)
    m.inLayer(m.config.layers + layer, [&] {
      x = forwardLayer(m, x, config.windows[layer] != 0 ? slidingAngles : fullAngles,
                       lenderOf(layer));
    });
  const Value hidden = m.rmsNorm("guess_norm", m.wantedRows(x), config.normEpsilon);
  m.output(names::Logits, m.head(hidden, DrafterHead));
  m.output(names::States, m.linear("guess_states", hidden));
}

} // namespace ingot
