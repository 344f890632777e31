// GPT-2, and GPT-BigCode (StarCoder, SantaCoder), which is GPT-2 with one key-value head.
#include "compiler/frontend/families/Families.h"
#include "runtime/support/Limits.h"

#include <cmath>

namespace ingot {
namespace {

class Gpt2 : public Family {
protected:
  ModelConfig readSizes(ConfigJson &json, int64_t kvHeads) {
    const auto size = [&](const char *key, const char *alias, int64_t most, int64_t fallback) {
      return json[alias].count(most, json[key].count(most, fallback));
    };
    const int64_t dim = size("n_embd", "hidden_size", limits::MaxLayerWidth, 768);
    ModelConfig config{.dim = dim,
                       .ffnDim = json["n_inner"].count(limits::MaxLayerWidth, 4 * dim),
                       .layers = size("n_layer", "num_hidden_layers", limits::MaxLayers, 12),
                       .heads = size("n_head", "num_attention_heads", limits::MaxHeads, 12),
                       .kvHeads = kvHeads,
                       .vocabSize = json["vocab_size"].count(limits::MaxVocabSize, 50257),
                       .contextLength = size("n_positions", "max_position_embeddings",
                                             limits::MaxModelContext, 1024),
                       .normEpsilon = static_cast<float>(json["layer_norm_epsilon"].positive(1e-5)),
                       .activation = json.activation("activation_function", "gelu_new"),
                       .tiesHead = json["tie_word_embeddings"].flag(true)};
    completeConfig(config, json.origin());
    scalesByWidth = json["scale_attn_weights"].flag(true);
    return config;
  }

  ModelConfig readConfig(ConfigJson &json) override {
    isTransposed = true;
    scalesByDepth = json["scale_attn_by_inverse_layer_idx"].flag(false);
    return readSizes(json, /*kvHeads=*/0);
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    ModelConfig config = keys.sizes("attention.layer_norm_epsilon");
    config.activation = Activation::GeluTanh;
    return config;
  }

  void mapTensors(TensorMap &t) const override {
    const ModelConfig &c = t.config;
    const auto shape = [&](int64_t outputs, int64_t inputs) {
      return TensorMap::Linear{outputs, inputs, /*hasBias=*/true, isTransposed};
    };
    t.embeddingAndHead({"transformer.wte", "token_embd"}, {"lm_head", "output"});
    t.table("positions", {"transformer.wpe", "position_embd"}, c.contextLength);
    t.ignore({"transformer.bias"}); // Causal masks, here and in each layer.
    t.forEachLayer({"transformer.h", "blk"}, [&] {
      t.ignore({"attn.bias"});
      t.ignore({"attn.masked_bias"});
      t.layerNorm("attention_norm", {"ln_1", "attn_norm"});
      t.linear("qkv", {"attn.c_attn", "attn_qkv"}, shape(c.dim + 2 * c.keyDim(), c.dim));
      t.split("qkv", {{"q", c.dim}, {"k", c.keyDim()}, {"v", c.keyDim()}}, qkvBlocks);
      t.linear("o", {"attn.c_proj", "attn_output"}, shape(c.dim, c.dim));
      t.layerNorm("ffn_norm", {"ln_2", "ffn_norm"});
      t.linear("up", {"mlp.c_fc", "ffn_up"}, shape(c.ffnDim, c.dim));
      t.linear("down", {"mlp.c_proj", "ffn_down"}, shape(c.dim, c.ffnDim));
    });
    t.layerNorm("norm", {"transformer.ln_f", "output_norm"});
  }

  Value forward(ModelBuilder &m) const override {
    const Value tokens = m.embedTokens();
    Value x = m.add("input", tokens, m.embedPositions());
    m.forEachLayer([&] {
      Value h = m.layerNorm("attention_norm", x);
      const Value q = m.linear("q", h);
      const Value k = m.linear("k", h);
      const Value v = m.linear("v", h, Role::Values);
      x = m.add("attention_residual", x, m.linear("o", m.attention(q, k, v, {scoreScale(m)})));

      h = m.activation(m.linear("up", m.layerNorm("ffn_norm", x)));
      x = m.add("ffn_residual", x, m.linear("down", h, Role::Down));
    });
    return x;
  }

  Value finalNorm(ModelBuilder &m, Value x) const override { return m.layerNorm("norm", x); }

  float scoreScale(const ModelBuilder &m) const {
    return static_cast<float>(1 / (scalesByWidth ? std::sqrt(m.config.headDim) : 1) /
                              static_cast<double>(scalesByDepth ? m.layer() + 1 : 1));
  }

  bool scalesByWidth = true;
  bool scalesByDepth = false;
  bool isTransposed = false; ///< transformers holds GPT-2's linears as [inputs, outputs].
  int64_t qkvBlocks = 1;
};

class GptBigCode final : public Gpt2 {
  ModelConfig readConfig(ConfigJson &json) override {
    const bool isMultiQuery = json["multi_query"].flag(true);
    ModelConfig config = readSizes(json, isMultiQuery ? 1 : 0);
    // With several key-value heads, it holds q, k and v of one head, then of the next.
    qkvBlocks = config.kvHeads;
    return config;
  }
};

} // namespace

const FamilyEntry Gpt2Family{{"gpt2"}, "gpt2", makeFamily<Gpt2>};
const FamilyEntry GptBigCodeFamily{{"gpt_bigcode"}, "starcoder", makeFamily<GptBigCode>};

} // namespace ingot
