#pragma once

#include "runner/serve/Http.h"
#include "runner/serve/Metrics.h"

#include <ctime>
#include <semaphore>

namespace ingot::serve {

/// Answers HTTP requests. Each connection's thread calls it.
class Service {
public:
  /// With an empty `apiKey`, anyone is served.
  Service(ServedModel served, std::string apiKey, Dispatcher &dispatcher, const Listener &listener)
      : served(std::move(served)), apiKey(std::move(apiKey)), dispatcher(dispatcher),
        listener(listener) {}

  /// Until the connection is to be closed.
  void serve(const Socket &socket);
  /// Says that there are too many connections.
  void turnAway(const Socket &socket);

private:
  void answer(Exchange &exchange);
  void route(Exchange &exchange);
  void authorize(const Exchange &exchange) const;
  std::shared_ptr<const Completion> readCompletion(Exchange &exchange, bool isChat);
  void complete(Exchange &exchange, bool isChat);
  void refuse(Exchange &exchange, const Refusal &refusal);

  const ServedModel served;
  const std::string apiKey;
  Dispatcher &dispatcher;
  const Listener &listener;
  const int64_t started = std::time(nullptr);
  Metrics metrics;
  /// Parsing and tokenizing take many times a body's size in memory, so few do it at once.
  std::counting_semaphore<> parsers{4};
};

} // namespace ingot::serve
