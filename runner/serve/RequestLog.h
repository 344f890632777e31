#pragma once

#include "runner/serve/Exchange.h"
#include "runner/serve/Response.h"

#include <chrono>
#include <optional>
#include <string>

namespace ingot::serve {

/// One line of the log. It has no room for anything from a request's body, query or headers.
struct LogEntry {
  /// Writes it to stderr, unless that would wait: a log that nobody reads must not stop the server.
  void write(const Exchange &exchange) const;

  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  /// The method and the route's own path, where they are known to us.
  std::string route = "- -";
  int status = 200;
  /// Of a refusal.
  std::string code;
  std::optional<Usage> usage;
};

} // namespace ingot::serve
