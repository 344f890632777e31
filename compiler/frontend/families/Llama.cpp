// Llama 1 to 3.3, Code Llama, SmolLM 1 and 2, and TinyLlama.
#include "compiler/frontend/families/Llama.h"

namespace ingot {

const FamilyEntry LlamaFamily{{"llama"}, "llama", makeFamily<Llama>};

ModelConfig Llama::defaults() {
  return {.dim = 4096,
          .ffnDim = 11008,
          .layers = 32,
          .heads = 32,
          .vocabSize = 32000,
          .contextLength = 2048,
          .normEpsilon = 1e-6F};
}

ModelConfig Llama::readBasics(ConfigJson &json, const ModelConfig &defaults, double ropeBase) {
  ModelConfig config = json.sizes(defaults);
  config.activation = json.activation("hidden_act", "silu");
  setRope(config, json.rope(json.ropeSettings(config, ropeBase)));
  return config;
}

ModelConfig Llama::readBasics(GgufKeys &keys) {
  ModelConfig config = keys.sizes();
  setRope(config, keys.scaledRope(keys.ropeBase(config)));
  return config;
}

void Llama::readAttentionBias(ConfigJson &json) {
  qkvBias = outputBias = json["attention_bias"].flag(false);
}

ModelConfig Llama::readConfig(ConfigJson &json) {
  readAttentionBias(json);
  ffnBias = json["mlp_bias"].flag(false);
  return readBasics(json, defaults());
}

ModelConfig Llama::readGguf(GgufKeys &keys) {
  // Mistral's and Mixtral's files pass for Llama's.
  keys.readsExperts = true;
  ModelConfig config = readBasics(keys);
  config.windows.assign(config.layers, keys.window());
  return config;
}

void Llama::mapTensors(TensorMap &t) const {
  t.embeddingAndHead({"model.embed_tokens", "token_embd", "tok_embeddings"},
                     {"lm_head", "output", "output"});
  t.forEachLayer({"model.layers", "blk", "layers"}, [&] { mapLayer(t); });
  t.rmsNorm("norm", {"model.norm", "output_norm", "norm"});
}

void Llama::mapLayer(TensorMap &t) const {
  mapNorms(t);
  mapAttention(t);
  // llama.cpp's converter puts Llama back into Meta's order, and leaves most others as they are.
  if (t.naming == Naming::Gguf) {
    t.pairsToHalves("q");
    t.pairsToHalves("k");
  }
  mapFeedForward(t);
}

void Llama::mapNorms(TensorMap &t) {
  t.rmsNorm("attention_norm", {"input_layernorm", "attn_norm", "attention_norm"});
  t.rmsNorm("ffn_norm", {"post_attention_layernorm", "ffn_norm", "ffn_norm"});
}

void Llama::mapAttention(TensorMap &t) const {
  const int64_t dim = t.config.dim;
  const int64_t queryDim = t.config.queryDim();
  const int64_t keyDim = t.config.keyDim();
  if (const StoredName fused{"self_attn.qkv_proj", "attn_qkv", "attention.wqkv"}; t.has(fused)) {
    t.linear("qkv", fused, {queryDim + 2 * keyDim, dim, qkvBias});
    t.split("qkv", {{"q", queryDim}, {"k", keyDim}, {"v", keyDim}});
  } else {
    t.linear("q", {"self_attn.q_proj", "attn_q", "attention.wq"}, {queryDim, dim, qkvBias});
    t.linear("k", {"self_attn.k_proj", "attn_k", "attention.wk"}, {keyDim, dim, qkvBias});
    t.linear("v", {"self_attn.v_proj", "attn_v", "attention.wv"}, {keyDim, dim, qkvBias});
  }
  t.linear("o", {"self_attn.o_proj", "attn_output", "attention.wo"}, {dim, queryDim, outputBias});
  if (t.naming == Naming::Meta) {
    t.pairsToHalves("q");
    t.pairsToHalves("k");
  }
}

void Llama::mapFeedForward(TensorMap &t) const {
  if (t.layerHasExperts()) {
    mapExperts(t, expertNames());
    return;
  }
  const int64_t dim = t.config.dim;
  const int64_t ffnDim = t.config.ffnDim;
  t.linear("gate", {"mlp.gate_proj", "ffn_gate", "feed_forward.w1"}, {ffnDim, dim, ffnBias});
  t.linear("up", {"mlp.up_proj", "ffn_up", "feed_forward.w3"}, {ffnDim, dim, ffnBias});
  t.linear("down", {"mlp.down_proj", "ffn_down", "feed_forward.w2"}, {dim, ffnDim, ffnBias});
}

Family::Value Llama::feedForward(ModelBuilder &m, Value input) const {
  if (m.layerHasExperts()) {
    const Value mixed = mixExperts(m, input);
    return m.config.mixture.sharedDim == 0 ? mixed : addShared(m, input, mixed);
  }
  const Value gate = m.activation(m.linear("gate", input));
  return m.linear("down", m.mul("gated", gate, m.linear("up", input)), Role::Down);
}

Family::Value Llama::addShared(ModelBuilder &m, Value input, Value mixed) const {
  return m.add("shared_sum", mixed, sharedExpert(m, input));
}

void Llama::prepareHeads(ModelBuilder &m, Heads &heads, Value angles) const {
  heads.q = m.rope("q_rope", heads.q, angles);
  heads.k = m.rope("k_rope", heads.k, angles);
}

Family::Value Llama::mixPositions(ModelBuilder &m, Value input, Value angles) const {
  Heads heads{m.linear("q", input), m.linear("k", input), m.linear("v", input, Role::Values)};
  prepareHeads(m, heads, angles);
  return m.linear("o", m.attention(heads.q, heads.k, heads.v, scoresOf(m)));
}

Family::Value Llama::forwardLayer(ModelBuilder &m, Value x, Value angles) const {
  x = m.add("attention_residual", x, mixPositions(m, m.rmsNorm("attention_norm", x), angles));
  return m.add("ffn_residual", x, feedForward(m, m.rmsNorm("ffn_norm", x)));
}

Family::Value Llama::forward(ModelBuilder &m) const {
  const Value angles = anglesOfText(m);
  Value x = withImages(m, m.embedTokens());
  m.forEachLayer([&] { x = withDeepFeatures(m, forwardLayer(m, x, angles)); });
  return x;
}

Family::Draft Llama::draft(ModelBuilder &m) const {
  const Value angles = m.ropeAngles("angles", m.config.rope);
  const Value states = forwardDrafter(m, [&](Value x) { return forwardLayer(m, x, angles); });
  return {.states = states, .hidden = states};
}

} // namespace ingot
