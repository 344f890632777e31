#pragma once

#include "runner/http/Exchange.h"
#include "runner/request/Response.h"

#include <chrono>
#include <optional>
#include <string>

namespace ingot::serve {

/// One line of the log. Of a request's body, query or headers it has only a refused field's name.
struct LogEntry {
  /// Writes it to stderr, unless that would wait.
  void write(const Exchange &exchange) const;

  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  /// The method and the route's own path, where they are known to us.
  std::string route = "- -";
  int status = 200;
  /// Our name for it, if there are several.
  std::string model;
  /// Of a refusal.
  std::string code;
  std::string parameter;
  std::optional<Usage> usage;
};

} // namespace ingot::serve
