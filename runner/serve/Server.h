// The flags and the whole run of the server, for `ingot-serve` and `ingot serve`.
#pragma once

#include "runner/Frontend.h"

namespace CLI { // NOLINT(readability-identifier-naming)
class App;
} // namespace CLI

namespace ingot::serve {

struct ServerOptions {
  static constexpr float DefaultUtilization = 0.8F;

  std::string modelPath;
  runner::FrontendOptions common;
  std::string host = "127.0.0.1";
  uint16_t port = 8080;
  std::optional<std::string> apiKey;
  std::vector<std::string> origins;
  bool isUnlogged = false;
  std::optional<std::string> modelName;
  std::optional<uint64_t> prefixMemory;
  std::optional<uint64_t> requestMemory;
  std::optional<float> utilization;
  uint32_t batchSize = 128;
  uint32_t maxRequests = 256;
  uint32_t maxConnections = 512;
};

/// All but those that name the model and its tokenizer.
void addServerFlags(CLI::App &app, ServerOptions &options);
/// Nothing after --help or --version, which it answers.
std::optional<ServerOptions> parseServerFlags(int argc, char **argv);

/// Returns when a signal has stopped the server.
void serveModel(const ServerOptions &options);

} // namespace ingot::serve
