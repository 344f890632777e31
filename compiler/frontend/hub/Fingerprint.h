// Texts that change whenever files do. They go by sizes and times, since reading a checkpoint would
// take many times as long as starting its export.
#pragma once

#include <filesystem>
#include <string>

namespace ingot {

/// Empty if there is no such file.
std::string fingerprintOfFile(const std::filesystem::path &path);

/// Of all that a reader may use of the checkpoint, adapter or tokenizer at this place, and of
/// nothing else in its folder.
std::string fingerprintOfModel(const std::filesystem::path &path);

} // namespace ingot
