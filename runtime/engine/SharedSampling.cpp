#include "runtime/engine/SharedSampling.h"

namespace ingot {

void SharedSampling::draw(Backend &model, std::span<Request *const> requests) {
  ready.clear();
  for (Request *request : requests) {
    request->drawn.reset();
    if (request->generates() && !request->matcher && request->sequence.pending() == request->rows)
      ready.push_back(request);
  }
  const size_t count = std::min<size_t>(ready.size(), model.threads());
  if (count < 2)
    return;
  shares.resize(std::max(shares.size(), count));
  model.forEach(count, [&](size_t number) {
    auto &[sampler, logits] = shares[number];
    for (size_t index = number; index < ready.size(); index += count) {
      Request &request = *ready[index];
      try {
        request.drawn = sampler.sample(model.outputIn(0, request.firstWanted, logits),
                                       request.sequence.tokens, request.sampling);
      } catch (const std::bad_alloc &) {
        return;
      }
    }
  });
}

} // namespace ingot
