#include "runner/terminal/Reply.h"

#include "runtime/support/MappedFile.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace ingot::runner {
namespace {

/// Says which settings of the model's have replaced the program's own.
void announceModelsChoices(const FrontendOptions &options, const IngotRequestOptions &sampling) {
  std::vector<std::string> flags;
  const auto compare = [&](const char *flag, const auto &given, auto field) {
    if (!given && sampling.*field != options.defaultSampling.*field)
      flags.push_back(concat(flag, " ", sampling.*field));
  };
  compare("-t", options.temperature, &IngotRequestOptions::temperature);
  if (sampling.temperature > 0) {
    compare("--top-k", options.topK, &IngotRequestOptions::top_k);
    compare("-p", options.topP, &IngotRequestOptions::top_p);
    compare("--min-p", options.minP, &IngotRequestOptions::min_p);
  }
  compare("--repeat-penalty", options.repeatPenalty, &IngotRequestOptions::repeat_penalty);
  compare("--repeat-last-n", options.repeatWindow, &IngotRequestOptions::repeat_window);
  if (!flags.empty())
    note("as the model recommends: ", listed(flags));
}

} // namespace

IngotRequestOptions samplingOf(const IngotModel &model, const FrontendOptions &options) {
  IngotRequestOptions sampling = options.defaultSampling;
  check(ingot_model_sampling(&model, &sampling));
  sampling.seed = options.seed ? *options.seed : std::random_device()();
  sampling.speculate = options.speculate;
  // As in llama2.c, a temperature below 0 is greedy.
  sampling.temperature = std::max(options.temperature.value_or(sampling.temperature), 0.0F);
  sampling.top_k = options.topK.value_or(sampling.top_k);
  sampling.top_p = options.topP.value_or(sampling.top_p);
  sampling.min_p = options.minP.value_or(sampling.min_p);
  sampling.repeat_penalty = options.repeatPenalty.value_or(sampling.repeat_penalty);
  sampling.repeat_window = options.repeatWindow.value_or(sampling.repeat_window);
  sampling.flags |= options.topLogprobs ? INGOT_REQUEST_TOKEN_LOGITS : 0;
  sampling.flags |= options.usesGumbel ? INGOT_REQUEST_GUMBEL : 0;
  return sampling;
}

void announceSampling(const FrontendOptions &options, const IngotRequestOptions &sampling) {
  announceModelsChoices(options, sampling);
  if (const float given = options.temperature.value_or(0);
      given >= 2 && given == std::floor(given) && options.threads == 0)
    note("note: -t sets the temperature, and at ", given, " the text is close to random; for ",
         given, " threads, give --threads ", given);
  if (!options.seed && sampling.temperature > 0)
    note("seed: ", sampling.seed);
}

uint32_t replyLimit(const FrontendOptions &options) {
  return options.maxNewTokens.value_or(options.steps ? UINT32_MAX
                                                     : options.defaultSampling.max_new_tokens);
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

std::string readJson(const std::string &given) {
  const size_t start = given.find_first_not_of(" \t\r\n");
  const bool looksInline =
      start != std::string::npos && (given[start] == '{' || given[start] == '[');
  if (std::error_code ignored;
      given.empty() || (looksInline && !std::filesystem::exists(given, ignored)))
    return given;
  std::string text = readTextFile(given);
  if (text.empty() || text.find('\0') != std::string::npos)
    fail(given, " is not JSON: it is empty or not text");
  return text;
}

} // namespace ingot::runner
