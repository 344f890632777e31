// The flags and the whole run of the server, for `ingot-serve` and `ingot serve`.
#pragma once

#include "runner/models/Catalog.h"

namespace CLI { // NOLINT(readability-identifier-naming)
class App;
} // namespace CLI

namespace ingot::serve {

struct ModelFileToServe {
  std::string path;
  /// If it is empty, the file's name less its extension.
  std::string name;
  /// These two are as in ModelSource.
  std::vector<std::string> aliases;
  std::function<void()> onDamage;
};

struct ServerOptions : HostOptions {
  std::vector<ModelFileToServe> models;
  /// None, or one for each model.
  std::vector<std::string> modelNames;
  std::string host = "127.0.0.1";
  uint16_t port = 8080;
  std::optional<std::string> apiKey;
  std::vector<std::string> origins;
  bool isUnlogged = false;
  std::optional<uint64_t> requestMemory;
  uint32_t maxConnections = 512;
};

/// All but those that name the models and a tokenizer.
void addServerFlags(CLI::App &app, ServerOptions &options);
/// Nothing after --help or --version, which it answers.
std::optional<ServerOptions> parseServerFlags(int argc, char **argv);

/// Returns when a signal has stopped the server.
void serveModels(const ServerOptions &options);

} // namespace ingot::serve
