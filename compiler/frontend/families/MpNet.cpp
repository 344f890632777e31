// MPNet: RoBERTa without token types, whose scores gain a bias by the distance of query and key.
#include "compiler/frontend/families/Bert.h"

#include <cmath>

namespace ingot {
namespace {

// transformers fixes both, whatever the config says.
constexpr int64_t Buckets = 32;
constexpr int64_t Farthest = 128;

/// Half of the buckets are for keys after the query. In each half, the nearest distances have a
/// bucket each, and the others share buckets that widen by a constant factor.
int64_t bucketOf(int64_t offset) {
  constexpr int64_t Half = Buckets / 2;
  constexpr int64_t Exact = Half / 2;
  int64_t bucket = std::abs(offset);
  if (bucket >= Exact) {
    const double part =
        std::log2(static_cast<double>(bucket) / Exact) / std::log2(Farthest / Exact);
    bucket = std::min(Exact + static_cast<int64_t>(part * (Half - Exact)), Half - 1);
  }
  return offset > 0 ? Half + bucket : bucket;
}

class MpNet final : public Bert {
  ModelConfig readConfig(ConfigJson &json) override {
    stored = {.q = "attention.attn.q",
              .k = "attention.attn.k",
              .v = "attention.attn.v",
              .o = "attention.attn.o",
              .attentionNorm = "attention.LayerNorm",
              .pooler = "classifier.dense",
              .classifier = "classifier.out_proj"};
    ModelConfig usual = defaults();
    usual.vocabSize = 30527;
    ModelConfig config = readBasics(json, usual);
    skipPadding(json, config, /*paddingId=*/1);
    if (const JsonValue buckets = json["relative_attention_num_buckets"];
        buckets.count(INT32_MAX, Buckets) != Buckets)
      buckets.refuse("other than ", Buckets, " is not implemented");
    return config;
  }

  void mapTensors(TensorMap &t) const override {
    Bert::mapTensors(t);
    const int64_t heads = t.config.heads;
    const std::vector<float> byBucket =
        t.values({"bert.encoder.relative_attention_bias.weight"}, heads, Buckets);
    std::vector<float> byDistance;
    for (int64_t head = 0; head < heads; ++head)
      for (int64_t offset = -Farthest; offset <= Farthest; ++offset)
        byDistance.push_back(byBucket[bucketOf(offset) * heads + head]);
    t.define("distance_bias", std::move(byDistance));
  }

  Value forward(ModelBuilder &m) const override {
    const Value x = embed(m);
    return runLayers(m, x, {.bias = m.vector("distance_bias")});
  }
};

} // namespace

const FamilyEntry MpNetFamily{{"mpnet"}, "", makeFamily<MpNet>};

} // namespace ingot
