// Qwen4-Exp has the blocks of Qwen3.5 with experts. They read from and write to several residual
// streams, an indexer narrows their attention, and some layers add embeddings of hashed n-grams.
#include "compiler/frontend/families/Qwen35.h"
#include "runtime/model/Task.h"
#include "runtime/support/Limits.h"

#include <bit>
#include <cmath>

namespace ingot {
namespace {

constexpr int64_t MostStreams = 16;
constexpr int64_t MostTablesOfLength = 64;

class Qwen4Exp final : public Qwen35Moe {
  struct Indexer {
    int64_t heads = 0;
    int64_t headDim = 0;
    /// Both in positions.
    int64_t budget = 0;
    int64_t group = 0;
  };
  /// A layer has so many tables for each length of n-gram, from 2 on.
  struct Ngrams {
    int64_t tables() const { return (longest - 1) * tablesOfLength; }

    std::set<int64_t> layers;
    int64_t longest = 0;
    int64_t tablesOfLength = 0;
    int64_t tableDim = 0;
    int64_t taps = 0;
    int64_t boundary = 0;
    /// Of a GGUF file. transformers has them as tensors.
    std::vector<int64_t> multipliers, firstRows, rows;
  };
  /// What a block reads, and how much of its result goes to each stream.
  struct Mixed {
    Value input;
    Value shares;
  };

  Mixture usualMixture(ConfigJson &json, const ModelConfig & /*config*/) const override {
    return {.experts = 512,
            .chosen = 10,
            .ffnDim = 512,
            .normalizes = json["norm_topk_prob"].flag(true)};
  }

  ModelConfig readConfig(ConfigJson &json) override {
    json.attentionType = "indexed_attention";
    ModelConfig config = Qwen35Moe::readConfig(json);
    const JsonValue gate = json["output_gate_type"];
    if (gate && gate.string() != "sigmoid" && gate.string() != "silu")
      gate.refuse("must be 'sigmoid' or 'silu'");
    deltaGate = gate ? Activation::Silu : config.activation;
    if (gate.string("") == "sigmoid")
      deltaGate = Activation::Sigmoid;
    streams = json["hc_count"].count(MostStreams, 4);
    rank = json["hc_lowrank"].count(limits::MaxLayerWidth, 320);
    json.expectNumber("indexer_kv_heads", 1);
    indexer = {.heads = json["indexer_n_heads"].count(limits::MaxHeads),
               .headDim = json["indexer_head_dim"].count(limits::MaxHeadDim),
               .budget = json["indexer_budget"].count(limits::MaxLayerWidth),
               .group = json["indexer_compress_ratio"].count(limits::MaxTaps)};
    for (const JsonValue &number : json["ple_layer_ids"].elements())
      ngrams.layers.insert(number.integer(1, config.layers) - 1);
    if (!ngrams.layers.empty()) {
      const JsonValue longest = json["ngram_size"];
      ngrams.longest = longest ? longest.integer(2, limits::MaxNgramLength) : 3;
      ngrams.tablesOfLength = json["heads_per_ngram"].count(MostTablesOfLength, 8);
      ngrams.tableDim =
          json["ple_embed_dim"].count(limits::MaxLayerWidth, config.dim) / ngrams.tables();
      ngrams.taps = json["ple_conv_kernel_size"].count(limits::MaxTaps, 4);
      const JsonValue ends = json["eos_token_id"];
      const JsonValue end = ends.isList() && !ends.elements().empty() ? ends.elements()[0] : ends;
      ngrams.boundary = end.integer(0, limits::MaxVocabSize);
    }
    check(config, json.origin());
    return config;
  }

  ModelConfig readGguf(GgufKeys &keys) override {
    ModelConfig config = Qwen35Moe::readGguf(keys);
    // The file does not say; llama.cpp takes it so.
    deltaGate = Activation::Sigmoid;
    streams = keys.count("hyper_connection.count", 1, MostStreams);
    rank = keys.count("hyper_connection.low_rank", 1, limits::MaxLayerWidth);
    indexer = {.heads = keys.count("attention.indexer.head_count", 1, limits::MaxHeads),
               .headDim = keys.count("attention.indexer.key_length", 1, limits::MaxHeadDim),
               .budget = keys.count("attention.indexer.top_k", 1, limits::MaxLayerWidth)};
    const std::vector<int64_t> groups =
        keys.sizeOfLayers("attention.compress_ratios", config.layers + config.predictionLayers);
    indexer.group = std::ranges::max(groups);
    // With some versions of transformers, the converter writes 0 for all layers but the drafter's.
    if (indexer.group == 0)
      keys.refuse("attention.compress_ratios",
                  "is 0 for every layer, so the converter lost the indexer's ratio; export the "
                  "folder, or convert it again with its multi-token head");
    for (const int64_t group : groups)
      if (group != 0 && group != indexer.group)
        keys.refuse("attention.compress_ratios", "must be the same for all layers of attention");
    if (!keys.numbers("ple.layers").empty()) {
      ngrams = {.layers = {keys.count("ple.layers", 0, config.layers - 1)},
                .longest = keys.count("ple.ngram_size", 2, limits::MaxNgramLength),
                .tablesOfLength = keys.count("ple.heads_per_ngram", 1, MostTablesOfLength),
                .tableDim = keys.count("embedding_length_per_layer_input", 1, limits::MaxHeadDim),
                .taps = keys.count("ple.conv_kernel", 1, limits::MaxTaps),
                .boundary = keys.count("ple.eos_token_id", 0, limits::MaxVocabSize)};
      ngrams.multipliers = keys.wideIntegers("ple.layer_multipliers", ngrams.longest);
      ngrams.firstRows = keys.wideIntegers("ple.head_offsets", ngrams.tables());
      ngrams.rows = keys.wideIntegers("ple.head_vocab_sizes", ngrams.tables());
      keys.integer("ple.image_token_id");
    }
    check(config, keys.origin());
    return config;
  }

  void check(const ModelConfig &config, const std::string &origin) const {
    if (indexer.group < 2 || indexer.group > limits::MaxTaps ||
        !std::has_single_bit<uint64_t>(indexer.group) || indexer.budget % indexer.group != 0)
      fail(origin, ": the indexer's compress ratio is ", indexer.group,
           "; it must be 2, 4, 8 or 16, and divide its budget of ", indexer.budget);
    if (indexer.headDim < 2 * std::ssize(config.rope.frequencies))
      fail(origin, ": the indexer's heads are smaller than the part of a head that RoPE turns");
    const int64_t reach = (ngrams.taps - 1) * ngrams.longest + 1;
    if (!ngrams.layers.empty() && (reach < 2 || reach > limits::MaxTaps))
      fail(origin, ": the convolution of the n-grams' embeddings spans ", reach,
           " positions; it must be from 2 to ", limits::MaxTaps);
  }

  // Tensors

  void mapTensors(TensorMap &t) const override {
    t.embeddingAndHead({"model.embed_tokens", "token_embd"}, {"lm_head", "output"});
    for (const int64_t layer : ngrams.layers)
      mapNgramTables(t, layer);
    t.forEachLayer({"model.layers", "blk"}, [&] { mapLayer(t); });
    mapMixer(t, "mixer", "model.hyper_connection_mixer", "output_hc", /*writes=*/false);
  }

  void mapLayer(TensorMap &t) const override {
    mapMixer(t, "attention_mixer", "attn_hyper_connection", "hc_attn", /*writes=*/true);
    mapMixer(t, "ffn_mixer", "mlp_hyper_connection", "hc_ffn", /*writes=*/true);
    mapBlocks(t);
    if (!t.layerRecurs())
      mapIndexer(t);
    if (ngrams.layers.contains(t.layerNumber()))
      mapNgramBlock(t);
  }

  /// Each stream is normed by itself, and has weights of its own.
  void mapStreamNorm(TensorMap &t, const std::string &name, const StoredName &stored) const {
    t.define(name, std::vector(t.config.dim, 1.0F));
    t.offsetNorm(name + "_gain", stored, streams * t.config.dim);
  }

  void mapMixer(TensorMap &t, const std::string &name, const std::string &module,
                const std::string &gguf, bool writes) const {
    const int64_t width = streams * t.config.dim;
    mapStreamNorm(t, name + "_norm", {module + ".hc_norm", gguf + "_norm"});
    t.linear(name + "_up", {module + ".input_mix_weight_up", gguf + "_up"}, {width, rank});
    if (const std::string joined = gguf + "_down_inject"; t.has({.gguf = joined})) {
      t.linear("fused", {.gguf = joined}, {rank + streams, width});
      t.split("fused", {{name + "_down", rank}, {name + "_inject", streams}});
      return;
    }
    t.linear(name + "_down", {module + ".input_mix_weight_down", gguf + "_down"}, {rank, width});
    if (writes)
      t.linear(name + "_inject", {module + ".block_inject_weight", gguf + "_inject"},
               {streams, width});
  }

  void mapIndexer(TensorMap &t) const {
    const auto [heads, headDim, budget, group] = indexer;
    const int64_t dim = t.config.dim;
    if (t.naming == Naming::Gguf) {
      t.linear("index_q", {.gguf = "indexer.q_proj"}, {heads * headDim, dim});
      t.linear("index_k", {.gguf = "indexer.k_proj"}, {headDim, dim});
    } else {
      t.linear("fused", {"self_attn.indexer.index_qk_proj"}, {(heads + 1) * headDim, dim});
      t.split("fused", {{"index_q", heads * headDim}, {"index_k", headDim}});
    }
    t.offsetNorm("index_q_norm", {"self_attn.indexer.q_layernorm", "indexer.q_norm"}, headDim);
    t.offsetNorm("index_k_norm", {"self_attn.indexer.k_layernorm", "indexer.k_norm"}, headDim);
    // Two convolutions give the last position of a group its mean, and the angles of its first.
    t.define("index_mean", std::vector(group * headDim, 1 / static_cast<float>(group)));
    std::vector<float> oldest(2 * t.config.rope.frequencies.size(), 1);
    oldest.resize(group * oldest.size());
    t.define("index_angles", std::move(oldest));
  }

  void mapNgramTables(TensorMap &t, int64_t layer) const {
    const std::string module = concat("model.layers.", layer, ".ple.ple_embedding.");
    Ngrams own = ngrams;
    if (t.naming == Naming::HuggingFace) {
      own.multipliers = t.integers({module + "layer_multipliers"}, own.longest);
      own.firstRows = t.integers({module + "ngram_heads_offsets"}, own.tables());
      own.rows = t.integers({module + "ngram_heads_vocab_sizes"}, own.tables());
    }
    std::vector<TensorMap::HashedRows> parts;
    for (int64_t table = 0; table < own.tables(); ++table) {
      const auto length = 2 + table / own.tablesOfLength;
      parts.push_back({.name = tableName(layer, table),
                       .first = own.firstRows[table],
                       .count = own.rows[table],
                       .multipliers = {own.multipliers.begin(), own.multipliers.begin() + length},
                       .boundary = static_cast<int32_t>(own.boundary)});
    }
    t.hashedTables({module + "ngram_embedding", "per_layer_token_embd"}, own.tableDim, parts);
  }

  static std::string tableName(int64_t layer, int64_t table) {
    return concat("ngrams.", layer, ".", table);
  }

  void mapNgramBlock(TensorMap &t) const {
    const int64_t dim = t.config.dim;
    const int64_t inputs = ngrams.tables() * ngrams.tableDim;
    t.linear("ngram_k", {"ple.key_proj", "ple_key"}, {streams * dim, inputs});
    t.linear("ngram_v", {"ple.value_proj", "ple_value"}, {dim, inputs});
    mapStreamNorm(t, "ngram_k_norm", {"ple.norm_key", "ple_norm_key"});
    mapStreamNorm(t, "ngram_q_norm", {"ple.norm_query", "ple_norm_query"});
    mapStreamNorm(t, "ngram_conv_norm", {"ple.norm_conv", "ple_norm_conv"});
    t.convolution({{"ngram_conv", streams * dim}}, {"ple.conv1d", "ple_conv1d"}, ngrams.taps,
                  /*hasBias=*/false, /*dilation=*/ngrams.longest);
    // Its row s adds up the columns of stream s.
    std::vector<float> sums(streams * streams * dim);
    for (int64_t stream = 0; stream < streams; ++stream)
      std::fill_n(&sums[stream * (streams + 1) * dim], dim, 1.0F);
    t.define("ngram_scores", std::move(sums), streams);
  }

  void mapDrafter(TensorMap &t) const override {
    const int64_t dim = t.config.dim;
    const std::string block = concat("blk.", t.config.layers);
    const std::string own = block + ".nextn.";
    if (!t.has({"mtp.fc_hidden", own + "eh_proj"}))
      return;
    t.takeDrafter([&] {
      t.offsetNorm("guess_token_norm", {"mtp.pre_fc_norm_embedding", own + "enorm"});
      mapStreamNorm(t, "guess_states_norm", {"mtp.pre_fc_norm_hidden", own + "hnorm"});
      if (t.naming == Naming::Gguf)
        t.linear("guess_projection", {.gguf = own + "eh_proj"}, {dim, 2 * dim});
      else
        t.sideBySide("guess_projection", {{"mtp.fc_embedding"}, {"mtp.fc_hidden"}}, {dim, dim});
      t.repeat("guess_projection", streams);
      t.inLayer(t.config.layers, {"mtp.layers.0", block}, [&] { mapLayer(t); });
      mapMixer(t, "guess_mixer", "mtp.hyper_connection_mixer", own + "hc_head", /*writes=*/false);
    });
  }

  // The forward pass. A value of all streams has them side by side.

  static Value streamNorm(ModelBuilder &m, const std::string &name, Value x) {
    return m.gain(name + "_gain", m.rmsNorm(name, x));
  }

  Mixed mix(ModelBuilder &m, const std::string &name, Value x) const {
    const Value normed = streamNorm(m, name + "_norm", x);
    const float share = 1 / static_cast<float>(streams);
    const auto narrowed = [&](const std::string &linear, Activation function) {
      return m.activation(linear + "_activation",
                          m.scale(linear + "_scaled", m.linear(linear, normed), share), function);
    };
    const Value low = narrowed(name + "_down", Activation::Silu);
    Value shares;
    if (m.has(name + "_inject"))
      shares = m.scale(name + "_shares", narrowed(name + "_inject", Activation::Sigmoid), 2);
    const Value gate =
        m.activation(name + "_gate", m.linear(name + "_up", low), Activation::Sigmoid);
    const Value gated = m.mul(name + "_gated", gate, normed);
    Value sum;
    for (int64_t stream = 0; stream < streams; ++stream) {
      const int64_t dim = m.config.dim;
      const Value own = m.slice(concat(name, "_stream.", stream), gated, stream * dim, dim);
      sum = stream == 0 ? own : m.add(concat(name, "_sum.", stream), sum, own);
    }
    return {m.scale(name, sum, share), shares};
  }

  /// Each stream's share of one value.
  Value sharedOut(ModelBuilder &m, const std::string &name, Value value, Value shares) const {
    return m.mul(name, m.tile(name + "_copies", value, streams),
                 m.spread(name + "_shares", shares, streams * m.config.dim));
  }

  Value choose(ModelBuilder &m, Value input, Value angles) const {
    const Value q = m.rmsNorm("index_q_norm", m.linear("index_q", input, Role::Router));
    const Value mean = m.convolve("index_mean", m.linear("index_k", input, Role::Router));
    const Value k = m.rope("index_k_rope", m.rmsNorm("index_k_norm", mean),
                           m.convolve("index_angles", angles), indexer.headDim);
    return m.index(m.rope("index_q_rope", q, angles, indexer.headDim), k,
                   indexer.budget / indexer.group, indexer.group);
  }

  /// A drafter may keep no recurrent state, and so attends to all. Within the indexer's budget that
  /// is exact.
  Value mixPositions(ModelBuilder &m, Value input, Value angles) const override {
    if (m.layerRecurs())
      return gatedDeltaRule(m, input);
    return gatedAttention(
        m, input, angles,
        {.chosen = m.layer() < m.config.layers ? choose(m, input, angles) : Value()});
  }

  Value embedNgrams(ModelBuilder &m, int64_t layer) const {
    Value all;
    for (int64_t table = 0; table < ngrams.tables(); ++table) {
      const Value own = m.embedNgrams(tableName(layer, table));
      all = table == 0 ? own : m.join(tableName(layer, table) + ".joined", all, own, 1);
    }
    return all;
  }

  Value addNgrams(ModelBuilder &m, Value x, Value embedded) const {
    const Value k = streamNorm(m, "ngram_k_norm", m.linear("ngram_k", embedded));
    const Value v = m.linear("ngram_v", embedded);
    const Value products = m.mul("ngram_products", k, streamNorm(m, "ngram_q_norm", x));
    const Value scores = m.scale("ngram_scaled", m.linear("ngram_scores", products, Role::Router),
                                 static_cast<float>(1 / std::sqrt(m.config.dim)));
    const Value gate =
        m.activation("ngram_gate", m.activation("ngram_root", scores, Activation::SignedRoot),
                     Activation::Sigmoid);
    const Value gated = sharedOut(m, "ngram_gated", v, gate);
    const Value local = m.activation(
        "ngram_activation", m.convolve("ngram_conv", streamNorm(m, "ngram_conv_norm", gated)),
        Activation::Silu);
    return m.add("ngram_residual", x, m.add("ngram_sum", gated, local));
  }

  Value forwardStreams(ModelBuilder &m, Value x, Value angles) const {
    Mixed mixed = mix(m, "attention_mixer", x);
    const Value attended = mixPositions(m, mixed.input, angles);
    x = m.add("attention_residual", x, sharedOut(m, "attention_shared", attended, mixed.shares));
    mixed = mix(m, "ffn_mixer", x);
    const Value fed = feedForward(m, mixed.input);
    return m.add("ffn_residual", x, sharedOut(m, "ffn_shared", fed, mixed.shares));
  }

  Value forward(ModelBuilder &m) const override {
    const Value angles = anglesOfText(m);
    Value x = m.tile("streams", m.embedTokens(), streams);
    std::map<int64_t, Value> embedded;
    for (const int64_t layer : ngrams.layers)
      embedded[layer] = embedNgrams(m, layer);
    m.forEachLayer([&] {
      if (embedded.contains(m.layer()))
        x = addNgrams(m, x, embedded[m.layer()]);
      x = forwardStreams(m, x, angles);
    });
    return x;
  }

  Value finalNorm(ModelBuilder &m, Value x) const override { return mix(m, "mixer", x).input; }

  bool draftsBeforeNorm() const override { return true; }

  Draft draft(ModelBuilder &m) const override {
    const Value angles = m.ropeAngles("angles", m.config.rope);
    const Value token =
        m.tile("guess_tokens", m.rmsNorm("guess_token_norm", m.embedTokens()), streams);
    const Value states =
        streamNorm(m, "guess_states_norm", m.input(names::States, streams * m.config.dim));
    Value x = m.linearByHead("guess_projection", m.join("guess_input", token, states, streams),
                             Role::Other);
    m.inLayer(m.config.layers, [&] { x = forwardStreams(m, x, angles); });
    x = m.wantedRows(x);
    return {.states = x, .hidden = mix(m, "guess_mixer", x).input};
  }

  int64_t streams = 0;
  /// Of the linears that weigh the streams.
  int64_t rank = 0;
  Indexer indexer;
  Ngrams ngrams;
};

} // namespace

const FamilyEntry Qwen4ExpFamily{{"qwen4_exp_text", "qwen4_exp"}, "qwen4exp", makeFamily<Qwen4Exp>};

} // namespace ingot
