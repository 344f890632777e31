#include "runner/models/Scoring.h"

namespace ingot::serve {

ScoredToken scoreToken(std::span<const float> logits, int32_t token, size_t topCount) {
  std::vector<IngotTokenScore> best(std::min(topCount, logits.size()));
  float logprob = 0;
  runner::check(
      ingot_logprobs(logits.data(), logits.size(), token, &logprob, best.data(), best.size()));
  ScoredToken scored{{token, logprob}};
  scored.likeliest.reserve(best.size());
  for (const IngotTokenScore &score : best)
    scored.likeliest.push_back({score.token, score.logprob});
  return scored;
}

} // namespace ingot::serve
