// Turns what a user types as MODEL into a place on disk.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace ingot {

enum class CachePolicy : uint8_t {
  CacheOnly,       ///< Never asks the hub.
  PreferCache,     ///< What is complete in the cache is used without asking the hub.
  CheckForUpdates, ///< Asks the hub for the newest revision, unless it is out of reach.
};

/// An existing path is returned as it is. An alias or "owner/name" gives a folder in the Hugging
/// Face cache, as does "owner/name/folder/"; "owner/name/path/file" gives a file there. What is
/// missing is downloaded first, with a progress bar on stderr.
std::filesystem::path resolveModel(std::string_view model,
                                   CachePolicy policy = CachePolicy::PreferCache);

/// Whether that would give a place without a download.
bool isOnDisk(std::string_view model);

bool isAlias(std::string_view model);

} // namespace ingot
