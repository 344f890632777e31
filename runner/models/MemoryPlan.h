// How the memory of one device is shared out among the KV caches of several models.
//
// A cache's size is settled at start-up, so that no answer depends on what else is loaded. Say the
// budget is 10 GB, and there are an encoder of 1 GB and two chat models of 2 GB.
//
// - If 32,768 positions take 2 GB in each, all three can stay loaded with that, which makes 9 GB.
//   The last GB goes to the two caches.
// - If they take 4 GB, the chat models must take turns. Each then gets its whole context, up to the
//   7 GB that it and the encoder leave.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot::serve {

struct Demand {
  /// The weights and the activations.
  uint64_t modelBytes;
  /// A cache for the whole context. 0 for a model that needs none.
  uint64_t contextBytes;
  uint32_t contextLength;
};

/// The size of each model's cache. One model may take all of `budget`, and those that are loaded
/// together take `sharedBudget` at most.
std::vector<uint64_t> planCaches(std::span<const Demand> models, uint64_t budget,
                                 uint64_t sharedBudget);

} // namespace ingot::serve
