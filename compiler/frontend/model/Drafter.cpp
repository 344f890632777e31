#include "compiler/frontend/model/Drafter.h"

#include "runtime/model/Task.h"

namespace ingot {

DrafterNames DrafterNames::after(int64_t layers) {
  const std::string layer = concat("model.layers.", layers);
  return {layer, layer + ".enorm", layer + ".hnorm", layer + ".eh_proj",
          layer + ".shared_head.norm"};
}

void mapDrafter(TensorMap &t, const DrafterNames &names, const std::function<void()> &mapLayer) {
  const int64_t dim = t.config.dim;
  const std::string block = concat("blk.", t.config.layers);
  const auto norm = [&](std::string_view name, const std::string &stored, std::string_view gguf) {
    const std::string inGguf = concat(block, ".nextn.", gguf);
    names.hasOffsetNorms ? t.offsetNorm(name, {stored, inGguf}) : t.rmsNorm(name, {stored, inGguf});
  };
  const std::string projection = block + ".nextn.eh_proj";
  if (!t.has({names.projection, projection}))
    return;
  t.takeDrafter([&] {
    norm("guess_token_norm", names.tokenNorm, "enorm");
    norm("guess_states_norm", names.statesNorm, "hnorm");
    t.linear("guess_projection", {names.projection, projection}, {dim, 2 * dim});
    t.inLayer(t.config.layers, {names.layer, block}, mapLayer);
    norm("guess_norm", names.lastNorm, "shared_head_norm");
  });
}

ModelBuilder::Value
forwardDrafter(ModelBuilder &m,
               const std::function<ModelBuilder::Value(ModelBuilder::Value)> &forwardLayer) {
  const auto token = m.rmsNorm("guess_token_norm", m.embedTokens());
  const auto states = m.rmsNorm("guess_states_norm", m.input(names::States, m.config.dim));
  auto x = m.linear("guess_projection", m.join("guess_input", token, states, 1));
  m.inLayer(m.config.layers, [&] { x = forwardLayer(x); });
  return m.rmsNorm("guess_norm", m.wantedRows(x));
}

} // namespace ingot
