#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/engine/Drafter.h"

namespace ingot {

/// All the drafters that `model` can have, the cheapest first. What their caches take is subtracted
/// from the sizes in `options`.
Drafters makeDrafters(Backend &model, IngotEngineOptions &options);

/// The budget of which that leaves the model enough for the whole context.
uint64_t contextBudget(const ModelShape &model, const ModelShape &draft);

} // namespace ingot
