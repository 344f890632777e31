#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/engine/Request.h"

namespace ingot {

/// Draws the next tokens of a step's requests on all of the model's threads at once.
class SharedSampling {
public:
  /// Sets `drawn` for each request that has its logits and no grammar, if there are several. One
  /// that is left without, as for lack of memory, is for the caller to sample.
  void draw(Backend &model, std::span<Request *const> requests);

private:
  struct Share {
    Sampler sampler;
    RowBuffer logits;
  };

  std::vector<Request *> ready;
  std::vector<Share> shares;
};

} // namespace ingot
