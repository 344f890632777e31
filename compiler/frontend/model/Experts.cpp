#include "compiler/frontend/model/Experts.h"
#include <algorithm>

namespace ingot {
namespace {

/// Each expert has its gate's rows, and then those of its up.
void mapFused(TensorMap &t, const StoredName &gateUp, const StoredName &down) {
  const Mixture &mixture = t.config.mixture;
  const int64_t rows = mixture.experts * mixture.ffnDim;
  t.stackedExperts("gate_up", gateUp, {2 * mixture.ffnDim, t.config.dim});
  t.split("gate_up", {{"gate", rows}, {"up", rows}}, mixture.experts);
  t.stackedExperts("down", down, {t.config.dim, mixture.ffnDim});
}

void mapGgufExperts(TensorMap &t, const TensorMap::Linear &up, const TensorMap::Linear &down) {
  if (const StoredName fused{.gguf = "ffn_gate_up_exps.weight"}; t.holds(fused)) {
    mapFused(t, fused, {.gguf = "ffn_down_exps.weight"});
    return;
  }
  t.stackedExperts("gate", {.gguf = "ffn_gate_exps.weight"}, up);
  t.stackedExperts("up", {.gguf = "ffn_up_exps.weight"}, up);
  t.stackedExperts("down", {.gguf = "ffn_down_exps.weight"}, down);
}

} // namespace

void mapExperts(TensorMap &t, const std::vector<ExpertNames> &spellings) {
  const Mixture &mixture = t.config.mixture;
  const TensorMap::Linear up{mixture.ffnDim, t.config.dim};
  const TensorMap::Linear down{t.config.dim, mixture.ffnDim};
  const auto present = std::ranges::find_if(
      spellings, [&](const ExpertNames &each) { return t.has({each.router}); });
  const ExpertNames &names = present != spellings.end() ? *present : spellings.front();
  t.linear("router", {names.router, "ffn_gate_inp"}, {mixture.experts, t.config.dim});
  if (t.naming == Naming::Gguf) {
    mapGgufExperts(t, up, down);
    return;
  }

  const std::string block(names.block);
  for (const auto &[gateUp, last] : {std::pair("experts.gate_up_proj", "experts.down_proj"),
                                     std::pair("input_linear.weight", "output_linear.weight")}) {
    if (t.holds({block + gateUp}) || t.holds({block + last})) {
      mapFused(t, {block + gateUp}, {block + last});
      return;
    }
  }
  const std::string before = block + "experts.";
  const bool isNumbered = t.has({before + "0.w1"}) || t.has({before + "0.w2"});
  t.separateExperts("gate", before, isNumbered ? ".w1" : ".gate_proj", up);
  t.separateExperts("up", before, isNumbered ? ".w3" : ".up_proj", up);
  t.separateExperts("down", before, isNumbered ? ".w2" : ".down_proj", down);
}

ModelBuilder::Value mixExperts(ModelBuilder &m, ModelBuilder::Value input) {
  using enum ModelBuilder::Role;
  const auto route = m.route(input);
  const auto gate = m.activation(m.experts("gate", input, route, Other));
  const auto gated = m.mul("gated", gate, m.experts("up", input, route, Other));
  return m.combine(m.experts("down", gated, route, Down), route);
}

ModelBuilder::Value sharedExpert(ModelBuilder &m, ModelBuilder::Value input) {
  const auto gate =
      m.activation("shared_activation", m.linear("shared_gate", input), m.config.activation);
  const auto gated = m.mul("shared_gated", gate, m.linear("shared_up", input));
  return m.linear("shared_down", gated, ModelBuilder::Role::Down);
}

} // namespace ingot
