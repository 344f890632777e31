// Turns what a user types as MODEL into a place on disk.
#pragma once

#include <filesystem>
#include <string_view>

namespace ingot {

/// An existing path is returned as it is. An alias or a Hugging Face id gives a folder in the
/// Hugging Face cache, after downloading what is missing there with a progress bar on stderr.
std::filesystem::path resolveModel(std::string_view model);

} // namespace ingot
