#pragma once

#include "runner/serve/HttpServer.h"
#include "runner/serve/Metrics.h"

#include <ctime>

namespace ingot::serve {

/// Answers HTTP requests. Each connection's thread calls it.
class Service {
public:
  /// With an empty `apiKey`, anyone is served.
  Service(ServedModel served, std::string apiKey, Dispatcher &dispatcher, MemoryPool &memory,
          HttpServer &server)
      : served(std::move(served)), apiKey(std::move(apiKey)), dispatcher(dispatcher),
        memory(memory), server(server) {}

  void answer(Exchange &exchange);

private:
  // These three return the status that they answered with.
  int route(Exchange &exchange);
  int complete(Exchange &exchange, Protocol protocol);
  int refuse(Exchange &exchange, const Refusal &refusal);

  void authorize(const Exchange &exchange) const;
  std::shared_ptr<const Completion> readCompletion(Exchange &exchange, Protocol protocol,
                                                   Account &account);

  const ServedModel served;
  const std::string apiKey;
  Dispatcher &dispatcher;
  MemoryPool &memory;
  HttpServer &server;
  const int64_t started = std::time(nullptr);
  Metrics metrics;
  std::mutex largeBodies;
};

} // namespace ingot::serve
