#include "runtime/reply/Logprobs.h"

#include "runtime/support/Failures.h"

#include <algorithm>
#include <cmath>

namespace ingot::reply {

float scoreToken(std::span<const float> logits, int32_t token,
                 std::span<IngotTokenScore> likeliest) {
  if (token < 0 || token >= std::ssize(logits) || likeliest.size() > logits.size())
    failAs<InvalidArgument>("there are ", logits.size(), " logits, so the token ", token,
                            " and the ", likeliest.size(), " likeliest cannot be scored");
  const float top = std::ranges::max(logits);
  double mass = 0;
  for (const float logit : logits)
    mass += std::exp(logit - top);
  const auto logMass = static_cast<float>(std::log(mass));
  const auto logprobOf = [&](size_t id) { return logits[id] - top - logMass; };

  for (size_t id = 0; id < logits.size() && !likeliest.empty(); ++id) {
    const float logprob = logprobOf(id);
    size_t place = std::min(id, likeliest.size());
    for (; place > 0 && likeliest[place - 1].logprob < logprob; --place)
      if (place < likeliest.size())
        likeliest[place] = likeliest[place - 1];
    if (place < likeliest.size())
      likeliest[place] = {static_cast<int32_t>(id), logprob};
  }
  return logprobOf(token);
}

} // namespace ingot::reply
