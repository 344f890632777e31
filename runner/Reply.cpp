#include "runner/Reply.h"

#include <algorithm>
#include <random>

namespace ingot::runner {

IngotRequestOptions samplingOf(const FrontendOptions &options) {
  return {.seed = options.seed ? *options.seed : std::random_device()(),
          .speculate = options.speculate == "lookup" ? INGOT_SPECULATE_LOOKUP : INGOT_SPECULATE_OFF,
          .temperature = std::max(options.temperature, 0.0F), // As llama2.c takes it.
          .top_k = options.topK,
          .top_p = options.topP,
          .min_p = options.minP,
          .repeat_penalty = options.repeatPenalty,
          .repeat_window = options.repeatWindow};
}

void announceSeed(const FrontendOptions &options, const IngotRequestOptions &sampling) {
  if (!options.seed && sampling.temperature > 0)
    note("seed: ", sampling.seed);
}

uint32_t replyLimit(const FrontendOptions &options) {
  return options.maxNewTokens.value_or(options.steps ? UINT32_MAX : options.defaultNewTokens);
}

uint32_t stepLimit(const FrontendOptions &options, const Session &session) {
  const uint32_t steps = options.steps.value_or(0);
  return steps < session.info().max_positions ? steps : 0;
}

uint32_t newTokensWithin(uint32_t steps, size_t promptTokens) {
  if (steps != 0 && promptTokens > steps)
    fail("the prompt has ", promptTokens, " tokens, but -n allows ", steps,
         " positions, the prompt included; --max-new-tokens counts only new ones");
  return steps == 0 ? UINT32_MAX : steps - promptTokens + 1;
}

} // namespace ingot::runner
