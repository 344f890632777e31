#include "runner/models/MemoryPlan.h"

#include <algorithm>

namespace ingot::serve {
namespace {

/// An agent's prompt fits in this. A longer context is not worth making models take turns.
constexpr double EnoughPositions = 32768;

uint64_t enoughFor(const Demand &model) {
  return static_cast<uint64_t>(static_cast<double>(model.contextBytes) *
                               std::min(1.0, EnoughPositions / model.contextLength));
}

/// What is spare first brings each cache nearer to its whole context, and the rest is shared
/// evenly.
std::vector<uint64_t> planForAll(std::span<const Demand> models, uint64_t spare) {
  uint64_t lacking = 0;
  uint64_t caches = 0;
  for (const Demand &model : models) {
    lacking += model.contextBytes - enoughFor(model);
    caches += model.contextBytes != 0 ? 1 : 0;
  }
  std::vector<uint64_t> sizes;
  for (const Demand &model : models) {
    if (model.contextBytes == 0)
      sizes.push_back(0);
    else if (spare >= lacking)
      sizes.push_back(model.contextBytes + (spare - lacking) / caches);
    else
      sizes.push_back(
          enoughFor(model) +
          static_cast<uint64_t>(static_cast<double>(spare) / static_cast<double>(lacking) *
                                static_cast<double>(model.contextBytes - enoughFor(model))));
  }
  return sizes;
}

} // namespace

std::vector<uint64_t> planCaches(std::span<const Demand> models, uint64_t budget,
                                 uint64_t sharedBudget) {
  uint64_t all = 0;
  uint64_t encoders = 0;
  for (const Demand &model : models) {
    all += model.modelBytes + enoughFor(model);
    encoders += model.contextBytes == 0 ? model.modelBytes : 0;
  }
  if (all <= sharedBudget)
    return planForAll(models, sharedBudget - all);
  std::vector<uint64_t> sizes;
  for (const Demand &model : models) {
    const uint64_t room = budget - std::min(budget, model.modelBytes);
    sizes.push_back(std::min(model.contextBytes, encoders <= room / 2 ? room - encoders : room));
  }
  return sizes;
}

} // namespace ingot::serve
