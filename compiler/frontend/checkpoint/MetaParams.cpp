#include "compiler/frontend/checkpoint/MetaParams.h"

#include "compiler/frontend/model/RopeJson.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <array>

namespace ingot {
namespace {

/// Keys that say nothing beyond the tensors, or nothing about the forward pass.
constexpr auto IdleKeys = std::to_array<std::string_view>(
    {"multiple_of", "ffn_dim_multiplier", "attention_bias", "feed_forward_bias",
     "tie_word_embeddings", "dropout", "max_batch_size", "use_tiktoken", "use_hf_tokenizer",
     "tokenizer_prepend_bos", "n_stages", "stage_idx", "vision_chunk_size", "vision_max_num_chunks",
     "vision_num_cross_attention_layers"});

/// Looks keys up under all their spellings, and remembers which ones it knows.
class Params {
public:
  explicit Params(const MetaDescription &description)
      : sources{description.params, description.embedded}, known(IdleKeys.begin(), IdleKeys.end()) {
  }

  JsonValue get(std::initializer_list<std::string_view> spellings) {
    known.insert(known.end(), spellings);
    for (const JsonValue &source : sources)
      for (const std::string_view key : spellings)
        if (source[key])
          return source[key];
    return {};
  }

  /// 0 if it is left open, as Meta does with -1.
  int64_t size(std::initializer_list<std::string_view> spellings, int64_t most) {
    const JsonValue value = get(spellings);
    return !value || value.integer(-1, most) == -1 ? 0 : value.count(most);
  }

  void confirm(std::initializer_list<std::string_view> spellings, int64_t actual,
               const std::string &origin) {
    if (const int64_t stated = size(spellings, INT32_MAX); stated != 0 && stated != actual)
      get(spellings).refuse("is ", stated, ", but the tensors of ", origin, " imply ", actual);
  }

  void refuseUnknownKeys() const {
    for (const JsonValue &source : sources)
      for (const std::string &key : source.keys())
        if (source[key] && std::ranges::find(known, key) == known.end())
          source[key].refuse("is not a parameter that Ingot implements");
  }

private:
  std::array<JsonValue, 2> sources;
  std::vector<std::string_view> known;
};

class Configurer {
public:
  Configurer(Checkpoint &checkpoint, const MetaDescription &description)
      : config(checkpoint.config), notices(checkpoint.notices), description(description),
        params(description), isComplete(description.params["dim"]),
        base(params.get({"rope_theta", "rope_base"})), scaling(params.get({"rope_scaling"})),
        isScaled(params.get({"use_scaled_rope"})), epsilon(params.get({"norm_eps"})) {}

  /// Returns the notice, if there is one to give.
  std::string configure() {
    chooseKnownModel();
    configureSizes();
    config.normEpsilon =
        static_cast<float>(epsilon ? epsilon.positive() : assume("norm_eps", model.normEpsilon));
    configureRope();
    int64_t window = params.size({"sliding_window"}, INT32_MAX);
    if (window == 0 && model.window != 0)
      window = assume("sliding_window", model.window);
    config.windows.assign(config.layers, window);
    params.refuseUnknownKeys();
    if (assumptions.empty())
      return {};
    return concat(description.weightsOrigin, ": assuming ", assumptions,
                  model.name.empty() ? ", by default" : concat(", as in ", model.name),
                  "; --params-path can say otherwise");
  }

private:
  template <typename T>
  T assume(std::string_view key, T value) {
    assumptions += concat(assumptions.empty() ? "" : ", ", key, " ", value);
    return value;
  }

  /// A whole params.json that is silent about RoPE means the format's default.
  bool agrees(const KnownModel &candidate) const {
    const bool scales = scaling || isScaled.flag(false);
    return (base ? base.positive() == candidate.ropeBase
                 : !isComplete || candidate.ropeBase == DefaultRopeBase) &&
           (scales == (candidate.llama3Factor != 0) || (!isComplete && !scaling && !isScaled));
  }

  void chooseKnownModel() {
    std::vector<KnownModel> models = findKnownModels(description.shape);
    if (isComplete || std::ranges::any_of(models, [&](auto &each) { return agrees(each); }))
      std::erase_if(models, [&](auto &each) { return !agrees(each); });
    if (models.empty())
      return;
    refuseTwins(models);
    const auto sameNorms = std::ranges::find(models, epsilon.number(), &KnownModel::normEpsilon);
    model = sameNorms != models.end() ? *sameNorms : models.front();
  }

  /// With a twin's RoPE a model still writes fluently, only worse, so nobody would notice.
  void refuseTwins(const std::vector<KnownModel> &models) const {
    const auto differs = [&](const KnownModel &other) {
      return (!base && other.ropeBase != models.front().ropeBase) ||
             (!scaling && !isScaled && other.llama3Factor != models.front().llama3Factor);
    };
    if (std::ranges::none_of(models, differs))
      return;
    std::string choices;
    for (const KnownModel &each : models)
      choices +=
          concat("\n  ", each.name, R"(: {"rope_theta": )", static_cast<int64_t>(each.ropeBase),
                 R"(, "use_scaled_rope": )", each.llama3Factor != 0 ? "true" : "false",
                 R"(, "norm_eps": )", each.normEpsilon, "}");
    fail(description.weightsOrigin,
         ": the file does not state its RoPE, and models of its shape differ in that. Give "
         "--params-path the model's params.json, or a file with one of these:",
         choices);
  }

  void configureSizes() {
    const std::string &origin = description.weightsOrigin;
    const ModelSizes &shape = description.shape;
    params.confirm({"dim"}, shape.dim, origin);
    params.confirm({"hidden_dim", "intermediate_size"}, shape.ffnDim, origin);
    params.confirm({"n_layers", "n_layer"}, shape.layers, origin);
    params.confirm({"vocab_size"}, shape.vocabSize, origin);
    config = {.family = "llama",
              .dim = shape.dim,
              .ffnDim = shape.ffnDim,
              .layers = shape.layers,
              .heads = params.size({"n_heads", "n_head"}, limits::MaxHeads),
              .headDim = params.size({"head_dim"}, limits::MaxHeadDim),
              .vocabSize = shape.vocabSize,
              .contextLength = params.size(
                  {"max_seq_len", "block_size", "max_position_embeddings", "max_seq_length"},
                  limits::MaxModelContext)};
    if (const JsonValue heads = description.embedded["n_heads"])
      params.confirm({"n_heads", "n_head"}, heads.count(limits::MaxHeads), origin);
    if (config.heads == 0 && model.heads == 0)
      fail(origin, ": the file does not say how many heads the model has, and no known model has "
                   "its shape; give --params-path a params.json with 'n_heads'");
    if (config.heads == 0)
      config.heads = assume("n_heads", model.heads);
    if (config.contextLength == 0)
      config.contextLength = assume("max_seq_len", model.contextLength);
    // The tensors give the width of k; the size of a head must be settled to divide it.
    completeConfig(config, origin);
    config.kvHeads = std::max<int64_t>(description.keyDim / config.headDim, 1);
    params.confirm({"n_kv_heads", "n_local_heads"}, config.kvHeads, origin);
    completeConfig(config, origin);
  }

  void configureRope() {
    const double theta = base ? base.positive() : assume("rope_theta", model.ropeBase);
    const JsonValue factor = params.get({"rope_scale_factor", "rope_scaling_factor"});
    const RopeBase rope{theta, config.headDim, config.contextLength};
    const double usual = model.llama3Factor != 0 ? model.llama3Factor : Llama3Scaling().factor;
    if (scaling["partial_rotary_factor"])
      scaling["partial_rotary_factor"].refuse("is not implemented");
    if (scaling)
      setRope(config, readRope({scaling, rope, ropeTypeOf(scaling, "llama3")}, notices));
    else if (isScaled.flag(factor || model.llama3Factor != 0))
      setRope(config,
              llama3Rope(rope, {factor ? factor.positive() : assume("rope_scale_factor", usual)}));
    else
      setRope(config, plainRope(rope));
    checkRope(config.rope, rope.width, description.weightsOrigin);
  }

  ModelConfig &config;
  std::vector<std::string> &notices;
  const MetaDescription &description;
  Params params;
  bool isComplete;
  JsonValue base;
  JsonValue scaling;
  JsonValue isScaled;
  JsonValue epsilon;
  KnownModel model{.contextLength = 2048}; ///< Nameless while it holds the format's defaults.
  std::string assumptions;
};

} // namespace

void configureMeta(Checkpoint &checkpoint, const MetaDescription &description) {
  if (std::string notice = Configurer(checkpoint, description).configure(); !notice.empty())
    checkpoint.notices.push_back(std::move(notice));
}

} // namespace ingot
