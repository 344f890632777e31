// The ways in which people name a model of the hub.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace ingot {

struct HubName {
  std::string repository;
  std::string folder; ///< Within it: empty, or ending in a slash.
  std::string file;   ///< In that folder; empty if it is to be chosen.
  std::string tag;    ///< Such as "Q4_K_M", which chooses among GGUF files.
};

/// "hf.co/OWNER/NAME" and the addresses of the hub's pages and files become "OWNER/NAME", with any
/// folder, file or tag after it. All else stays. Fails for another branch than main.
std::string withoutHubAddress(std::string_view model);

/// Nothing if it is no such name, or is more likely a mistyped path.
std::optional<HubName> parseHubName(std::string_view model);

/// The name with its folder and file, which the tag chooses from the repository's `paths`.
HubName withFileOfTag(HubName name, std::span<const std::string> paths);

} // namespace ingot
