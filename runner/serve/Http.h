#pragma once

#include "runner/serve/Sockets.h"

#include <memory>

namespace ingot::serve {

/// One HTTP request on a socket, and its response. Reading throws Refusal if the request is
/// malformed, too large or too slow; reading and writing throw ClientGone.
class Exchange {
public:
  /// `unread` holds what has arrived beyond the previous request.
  Exchange(const Socket &socket, std::string &unread);
  ~Exchange();

  void readHead();
  std::string_view method() const;
  /// Without the query.
  std::string_view path() const;
  /// Empty if there is none.
  std::string_view header(std::string_view name) const;
  std::string readBody();

  /// Each of `headers` ends in CRLF.
  void respond(int status, std::string_view type, std::string_view body,
               std::string_view headers = "");
  void beginStream(std::string_view type);
  void stream(std::string_view bytes);
  void endStream(std::string_view lastBytes);

  bool isStreaming() const { return streaming; }
  bool isAbandoned() const { return socket.isClosedByClient(); }
  /// Whether the response has left the connection fit for another request.
  bool keepsAlive() const { return keepAlive; }

private:
  struct Parser;

  void readUntil(const std::function<bool()> &isDone);
  bool takesChunks() const;
  std::string headOf(int status, std::string_view type, bool mayKeepAlive);

  const Socket &socket;
  std::string &unread;
  std::unique_ptr<Parser> parser;
  Clock::time_point deadline;
  bool streaming = false;
  bool keepAlive = false;
};

/// Replaces each %XX with its byte.
std::string percentDecoded(std::string_view text);

} // namespace ingot::serve
