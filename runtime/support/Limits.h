// Every limit on what Ingot accepts, each with its reason. docs/limits.md lists them for users.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::limits {

// Models

// Recipes

// Text

// Running

} // namespace ingot::limits
