// Boost.Beast behind a blocking interface. Beast's operations have no deadline unless they are
// asynchronous, so they run on the thread of Asio's context while the connection's thread waits.
#pragma once

#include "runner/http/Exchange.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

namespace ingot::serve {

/// What a server's connections share.
struct HttpShared {
  size_t maxConnections;
  size_t maxBodyBytes;
  boost::asio::io_context context{1};
  std::function<void(Exchange &)> answer;
  /// The connections within the limit. Any others are answered with a 503.
  std::atomic<size_t> admitted = 0;
  std::atomic<bool> isDraining = false;
};

class HttpConnection {
public:
  static std::shared_ptr<HttpConnection> create(HttpShared &server,
                                                boost::asio::ip::tcp::socket socket);
  virtual ~HttpConnection() = default;

  /// On a thread of its own: answers requests until the connection is to be closed.
  virtual void serve() = 0;
  /// On the context's thread: stops waiting for another request.
  virtual void endIfIdle() = 0;
};

} // namespace ingot::serve
