#pragma once

#include "compiler/tools/Commands.h"

namespace ingot::tools {

/// Says what an export will take, refuses one that the disk cannot hold, and warns of one that the
/// memory cannot. Unless `always`, a small export is passed over.
void checkRoom(const Checkpoint &checkpoint, const Recipe &recipe,
               const std::filesystem::path &output, bool always);

} // namespace ingot::tools
