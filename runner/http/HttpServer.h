// Listens through Boost.Asio, and gives each connection a thread.
#pragma once

#include "runner/http/Exchange.h"

#include <memory>
#include <string>

namespace ingot::serve {

class HttpServer {
public:
  /// Listens, and takes over SIGTERM and SIGINT. Port 0 takes any that is free.
  HttpServer(const std::string &host, uint16_t port, size_t maxConnections, size_t maxBodyBytes);
  ~HttpServer();

  /// Such as "http://127.0.0.1:8080".
  std::string url() const;
  bool isLoopback() const;
  size_t connections() const;

  /// Calls `answer` for each request, on its connection's thread. After a signal it takes no more,
  /// and returns when all have ended. A second signal ends the process.
  void run(std::function<void(Exchange &)> answer);
  /// As a first signal does. Any thread may call it.
  void drain();

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace ingot::serve
