#include "compiler/frontend/model/Model.h"

#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <utility>

namespace ingot {

void Model::dropDrafter() {
  if (std::exchange(config.hasDrafter, false))
    entries.pop_back();
}

void completeConfig(ModelConfig &config, const std::string &origin) {
  const auto check = [&](std::string_view what, int64_t value, int64_t most) {
    if (value < 1 || value > most)
      fail(origin, ": ", what, " is ", value, "; it must be from 1 to ", most);
  };
  check("the model's width", config.dim, limits::MaxLayerWidth);
  check("the feed-forward width", config.ffnDim, limits::MaxLayerWidth);
  check("the number of layers", config.layers, limits::MaxLayers);
  check("the number of heads", config.heads, limits::MaxHeads);
  check("the size of the vocabulary", config.vocabSize, limits::MaxVocabSize);
  check("the context length", config.contextLength, limits::MaxModelContext);
  if (config.kvHeads == 0)
    config.kvHeads = config.heads;
  check("the number of key-value heads", config.kvHeads, config.heads);
  if (config.heads % config.kvHeads != 0)
    fail(origin, ": ", config.heads, " heads cannot share ", config.kvHeads,
         " key-value heads evenly");
  if (config.headDim == 0) {
    if (config.dim % config.heads != 0)
      fail(origin, ": a width of ", config.dim, " does not divide into ", config.heads, " heads");
    config.headDim = config.dim / config.heads;
  }
  check("the size of a head", config.headDim, limits::MaxHeadDim);
  config.windows.resize(config.layers);
  const Mixture &mixture = config.mixture;
  if (mixture.experts == 0)
    return;
  check("the number of experts", mixture.experts, limits::MaxExperts);
  check("the number of experts for each token", mixture.chosen,
        std::min(mixture.experts, limits::MaxChosenExperts));
  check("the width of an expert", mixture.ffnDim, limits::MaxLayerWidth);
  if (const std::optional<SigmoidRouting> &routing = mixture.sigmoid) {
    check("the number of groups of experts", routing->groups, limits::MaxExpertGroups);
    check("the number of groups for each token", routing->keptGroups, routing->groups);
    const int64_t size = mixture.experts / routing->groups;
    if (routing->groups > 1 && (size < 2 || mixture.experts % routing->groups != 0))
      fail(origin, ": ", mixture.experts, " experts do not make ", routing->groups,
           " equal groups of two or more");
    check("the number of experts for each token", mixture.chosen, size * routing->keptGroups);
  }
  // Each expert starts a panel, and a block of int8 activations.
  constexpr int64_t Alignment = 32;
  if (config.dim % Alignment != 0 || mixture.ffnDim % Alignment != 0)
    fail(origin, ": experts need widths that are multiples of ", Alignment, ", and these are ",
         config.dim, " and ", mixture.ffnDim);
}

std::optional<std::string> extendContext(ModelConfig &config, int64_t length) {
  RopeTable &rope = config.rope;
  if (length <= config.contextLength || length > rope.longestContext)
    return std::nullopt;
  std::string notice = concat("a context of ", length, " is beyond the model's usual ",
                              config.contextLength, " positions");
  config.contextLength = length;
  if (rope.longFrequencies.empty())
    return notice + ", but within the reach of its RoPE scaling";
  // To switch within a sequence, as transformers does, would leave the cached keys stale.
  rope.frequencies = rope.longFrequencies;
  return notice + ", so LongRoPE's long factors apply throughout, to short texts too";
}

} // namespace ingot
