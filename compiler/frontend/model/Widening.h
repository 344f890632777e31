#pragma once

#include "compiler/format/Description.h"
#include "compiler/frontend/model/Model.h"

namespace ingot {

/// A notice of the matrices that `entries` hold in more bits than the model's file does, if there
/// are any. Those that a recipe quantized or widened are the user's own choice, and do not count.
std::optional<std::string> describeWidening(std::span<const TensorEntry> entries,
                                            const Model &model);

} // namespace ingot
