#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/engine/Drafter.h"

namespace ingot {

/// All the drafters that `model` can have, the cheapest first. What their caches take is subtracted
/// from the sizes in `options`.
Drafters makeDrafters(Backend &model, IngotEngineOptions &options);

} // namespace ingot
