#include "compiler/frontend/model/RopeJson.h"

#include "runtime/support/Text.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ingot {
namespace {

/// transformers passes over any key that the type has no use for. These are known to be harmless
/// leftovers of another type, or to be read by other runtimes only.
constexpr auto IgnorableKeys = std::to_array<std::string_view>(
    {"attention_factor", "attn_factor", "beta_fast", "beta_slow", "extrapolation_factor",
     "high_freq_factor", "long_factor", "low_freq_factor", "mscale", "mscale_all_dim",
     "short_factor", "truncate"});

class RopeReader {
public:
  explicit RopeReader(const RopeJson &json) : json(json), rope(json.rope) {
    rope.base = get("rope_theta").positive(rope.base);
    known.insert(known.end(), json.idleKeys.begin(), json.idleKeys.end());
  }

  RopeTable read() {
    const JsonValue typeKey = json.parameters.either("rope_type", "type");
    if (json.type == "default" && !typeKey && get("factor").positive(1) != 1)
      typeKey.refuse("is missing, so 'factor' has no meaning");
    // Dynamic scaling sets in only beyond the stated context.
    if (json.type == "default" || json.type == "dynamic")
      return plainRope(rope);
    if (json.type == "linear")
      return linearRope(rope, get("factor").positive());
    if (json.type == "llama3")
      return readLlama3();
    if (json.type == "yarn")
      return readYarn();
    if (json.type == "longrope")
      return readLongRope();
    if (json.type == "proportional")
      return readProportional();
    typeKey.refuse("is ", quote(json.type),
                   ", which is not implemented; Ingot has default, linear, dynamic, llama3, yarn, "
                   "longrope and proportional");
  }

  void checkOtherKeys(std::vector<std::string> &notices) const {
    for (const std::string &key : json.parameters.keys()) {
      if (!json.parameters[key] || std::ranges::find(known, key) != known.end())
        continue;
      if (std::ranges::find(IgnorableKeys, key) == IgnorableKeys.end())
        json.parameters[key].refuse("is not implemented");
      notices.push_back(concat(json.parameters.origin(), ": ignoring ", quote(key),
                               " in RoPE of "
                               "the type ",
                               quote(json.type), ", as transformers does"));
    }
  }

private:
  JsonValue get(std::string_view key) {
    known.push_back(key);
    return json.parameters[key];
  }

  double originalContext() {
    return json.originalContext.value_or(
        get("original_max_position_embeddings").positive(static_cast<double>(rope.context)));
  }

  double factorOrImplied() {
    return get("factor").positive(static_cast<double>(rope.context) / originalContext());
  }

  /// The pairs and frequencies are those of a whole head, but only the first pairs turn.
  RopeTable readProportional() {
    const JsonValue part = get("partial_rotary_factor");
    if (part.positive(1) > 1)
      part.refuse("must not be above 1");
    RopeTable table = linearRope(rope, get("factor").positive(1));
    const auto turning = static_cast<ptrdiff_t>(part.positive(1) * rope.width / 2);
    std::fill(table.frequencies.begin() + turning, table.frequencies.end(), 0);
    return table;
  }

  RopeTable readLlama3() {
    const Llama3Scaling scaling{.factor = get("factor").positive(),
                                .lowFrequencyFactor = get("low_freq_factor").positive(),
                                .highFrequencyFactor = get("high_freq_factor").positive(),
                                .originalContext = originalContext()};
    if (scaling.highFrequencyFactor < scaling.lowFrequencyFactor)
      get("high_freq_factor").refuse("must not be below 'low_freq_factor'");
    return llama3Rope(rope, scaling);
  }

  RopeTable readYarn() {
    YarnScaling scaling{.factor = factorOrImplied(), .originalContext = originalContext()};
    scaling.betaFast = get("beta_fast").positive(scaling.betaFast);
    scaling.betaSlow = get("beta_slow").positive(scaling.betaSlow);
    scaling.truncate = get("truncate").flag(true);
    RopeTable table = yarnRope(rope, scaling);
    const JsonValue weight = get("mscale");
    const JsonValue overallWeight = get("mscale_all_dim");
    const double usual = weight && overallWeight
                             ? yarnAmplitude(scaling.factor, weight.positive()) /
                                   yarnAmplitude(scaling.factor, overallWeight.positive())
                             : table.amplitude;
    table.amplitude = static_cast<float>(get("attention_factor").positive(usual));
    return table;
  }

  std::vector<float> readFactors(std::string_view key) {
    std::vector<float> factors;
    for (const JsonValue &factor : get(key).elements())
      factors.push_back(static_cast<float>(factor.positive()));
    if (std::ssize(factors) != rope.width / 2)
      get(key).refuse("has ", factors.size(), " entries, but ", rope.width / 2,
                      " pairs of a head turn");
    return factors;
  }

  RopeTable readLongRope() {
    RopeTable table = longRope(
        rope, {originalContext(), readFactors("short_factor"), readFactors("long_factor")});
    const double factor = factorOrImplied();
    const double usual =
        factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(originalContext()));
    table.amplitude = static_cast<float>(get("attention_factor").positive(usual));
    return table;
  }

  const RopeJson &json;
  RopeBase rope;
  /// "finetuned" is a note that the YaRN authors' configs carry; it enters no formula.
  std::vector<std::string_view> known = {"rope_type", "type",
                                         "factor",    "partial_rotary_factor",
                                         "finetuned", "original_max_position_embeddings"};
};

} // namespace

std::string ropeTypeOf(const JsonValue &parameters, std::string_view fallback) {
  return parameters.either("rope_type", "type").string(fallback);
}

RopeTable readRope(const RopeJson &json, std::vector<std::string> &notices) {
  RopeReader reader(json);
  RopeTable table = reader.read();
  reader.checkOtherKeys(notices);
  checkRope(table, json.rope.width, json.parameters.origin());
  return table;
}

} // namespace ingot
