#pragma once

#include "compiler/format/Description.h"

namespace ingot {

/// Formats 1 and 2 list no ops and no layers, so there they are worked out from the labels.
void completeOldDescription(Description &description);

} // namespace ingot
