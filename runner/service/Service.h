#pragma once

#include "runner/http/HttpServer.h"
#include "runner/http/Origins.h"
#include "runner/service/Metrics.h"
#include "runner/service/RequestLog.h"

#include "runner/protocols/PooledTexts.h"
#include <ctime>

namespace ingot::serve {

/// Answers HTTP requests. Each connection's thread calls it.
class Service {
public:
  struct Settings {
    /// If it is empty, anyone is served.
    std::string apiKey;
    Origins origins;
    bool logs;
  };

  Service(ServedModel served, Settings settings, Dispatcher &dispatcher, MemoryPool &memory,
          HttpServer &server);

  void answer(Exchange &exchange);

private:
  struct Route {
    /// One that ends in "*" stands for all that begin so.
    std::string_view path;
    std::string_view method;
    std::function<void(Exchange &, LogEntry &)> answer;
    bool needsKey = true;
    /// Unless it fails. Monitors and the page's own files would crowd out the rest.
    bool isLogged = true;
  };

  std::vector<Route> makeRoutes();
  /// Returns whether the request is worth a line of the log.
  bool route(Exchange &exchange, LogEntry &entry);
  void complete(Exchange &exchange, LogEntry &entry, Protocol protocol);
  void pool(PooledRoute *read, Exchange &exchange, LogEntry &entry);
  void authorize(const Exchange &exchange) const;
  /// Returns what `parse` makes of the request's body.
  template <typename Parse>
  auto readBody(Exchange &exchange, Account &account, Parse parse);

  const ServedModel served;
  const Settings settings;
  Dispatcher &dispatcher;
  MemoryPool &memory;
  HttpServer &server;
  const int64_t started = std::time(nullptr);
  Metrics metrics;
  std::mutex largeBodies;
  const std::vector<Route> routes = makeRoutes();
};

} // namespace ingot::serve
