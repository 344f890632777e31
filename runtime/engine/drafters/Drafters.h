#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/engine/Drafter.h"
#include "runtime/model/ModelFile.h"

namespace ingot {

/// All the drafters that `model` can have, the lookup first. What their caches take is subtracted
/// from the sizes in `options`.
Drafters makeDrafters(Backend &model, IngotEngineOptions &options);

/// The budget of which that leaves the model enough for the whole context.
uint64_t contextBudget(const ModelFile &file);

} // namespace ingot
