#pragma once

#include <filesystem>
#include <string>

namespace ingot {

/// `XDG_CACHE_HOME`, or else ~/.cache.
std::filesystem::path userCacheFolder();

/// What the environment says, read as huggingface_hub reads it.
struct HubSettings {
  static HubSettings fromEnvironment();

  std::filesystem::path cache;
  std::string endpoint; ///< Without a trailing slash.
  std::string token;
  std::string tokenOrigin; ///< A variable or a file.
  bool withholdsToken = false;
  std::string certificates; ///< A file of trusted authorities; empty for the system's.
  long timeoutSeconds = 0;  ///< For connecting, and for a transfer that has stalled.
  bool offline = false;
  bool showProgress = true;
};

} // namespace ingot
