#pragma once

#include "runner/http/Origins.h"
#include "runner/protocols/Endpoint.h"
#include "runner/service/Metrics.h"
#include "runner/service/RequestLog.h"

#include <ctime>

namespace ingot::serve {

/// Routes requests, and checks who may make them. Any number of threads may call it.
class Service {
public:
  struct Settings {
    /// If it is empty, anyone is served.
    std::string apiKey;
    Origins origins;
    bool logs = false;
    /// Makes the server finish the requests that it has, and end.
    std::function<void()> stop;
    /// For /metrics.
    std::function<size_t()> countConnections;
  };

  Service(Settings settings, ModelHost &models, MemoryPool &memory);

  void answer(Exchange &exchange);

private:
  struct Route {
    /// One that ends in "*" stands for all that begin so.
    std::string_view path;
    std::string_view method;
    std::function<void(Exchange &, LogEntry &)> answer;
    /// Null if it is the client's own.
    const Protocol *protocol = nullptr;
    bool needsKey = true;
    /// Unless it fails. Monitors and the page's own files would crowd out the rest.
    bool isLogged = true;
  };

  std::vector<Route> makeRoutes();
  /// Null if there is none.
  const Route *findRoute(std::string_view path) const;
  /// Returns whether the request is worth a line of the log.
  bool follow(const Route *route, Exchange &exchange, LogEntry &entry);
  void authorize(const Exchange &exchange) const;

  const Settings settings;
  ModelHost &models;
  MemoryPool &memory;
  const int64_t started = std::time(nullptr);
  Metrics metrics;
  std::mutex largeBodies;
  const std::vector<Route> routes = makeRoutes();
};

} // namespace ingot::serve
