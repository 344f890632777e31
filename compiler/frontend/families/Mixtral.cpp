// Mixtral: Mistral with experts.
#include "compiler/frontend/families/Llama.h"

namespace ingot {
namespace {

class Mixtral final : public Llama {
  ModelConfig readConfig(ConfigJson &json) override {
    ModelConfig usual = defaults();
    usual.ffnDim = 14336;
    usual.kvHeads = 8;
    usual.contextLength = 131072;
    usual.normEpsilon = 1e-5F;
    ModelConfig config = readBasics(json, usual, /*ropeBase=*/1e6);
    json.setWindows(config, json.window(0), [](int64_t) { return true; });
    json.readMixture(config, {.experts = 8, .chosen = 2});
    return config;
  }

  std::vector<ExpertNames> expertNames() const override {
    return {{}, {"block_sparse_moe.gate", "block_sparse_moe."}};
  }
};

} // namespace

const FamilyEntry MixtralFamily{{"mixtral"}, "", makeFamily<Mixtral>};

} // namespace ingot
