#pragma once

#include "runtime/api/Boundary.h"
#include "runtime/engine/Engine.h"

struct IngotEngine {
  std::shared_ptr<const ingot::api::Model> model;
  /// The backend's, or null.
  const ingot::Profile *profile;
  ingot::Engine engine;
};
