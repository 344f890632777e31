#pragma once

#include "runner/http/Exchange.h"
#include "runner/request/Response.h"

#include <chrono>
#include <optional>
#include <string>

namespace ingot::serve {

/// One line of the log. Of a request's body, query or headers it has only a refused field's name.
struct LogEntry {
  /// Writes it to stderr, unless that would wait: a log that nobody reads must not stop the server.
  void write(const Exchange &exchange) const;

  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  /// The method and the route's own path, where they are known to us.
  std::string route = "- -";
  int status = 200;
  /// Of a refusal.
  std::string code;
  std::string parameter;
  std::optional<Usage> usage;
};

} // namespace ingot::serve
