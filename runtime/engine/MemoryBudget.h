// How much of a device's memory the KV cache may have.
#pragma once

#include "runtime/engine/Backend.h"

#include <filesystem>
#include <string>

namespace ingot {

/// The machine's memory, or the tightest limit of this process's cgroups if that is less. `root` is
/// where /proc and /sys are found.
uint64_t hostMemory(const std::filesystem::path &root = "/");

/// What is left for the cache of a `share` of the memory, or `wantedBytes` unless that is 0. Fails,
/// showing the arithmetic, if what is left does not hold one block, or those bytes.
uint64_t cacheBudget(const ModelShape &shape, const MemoryUse &memory, float share,
                     uint64_t wantedBytes);

/// "one block needs ...", for messages.
std::string blockArithmetic(const ModelShape &shape);

} // namespace ingot
