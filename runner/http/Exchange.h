#pragma once

#include <functional>
#include <string>
#include <vector>

namespace ingot::serve {

using HttpHeaders = std::vector<std::pair<std::string_view, std::string_view>>;

/// One request and its response. Reading throws Refusal if the request is malformed, too large or
/// too slow, or if its connection is one too many. Reading and writing throw ClientGone.
class Exchange {
public:
  virtual ~Exchange() = default;

  /// The client's address.
  virtual std::string peer() const = 0;
  virtual void readHead() = 0;
  virtual std::string_view method() const = 0;
  /// Without the query.
  virtual std::string_view path() const = 0;
  /// Empty if there is none.
  virtual std::string_view header(std::string_view name) const = 0;
  virtual void readBody(const std::function<void(std::string_view piece)> &receive) = 0;

  /// For whatever response follows. The texts must last until then.
  virtual void addHeader(std::string_view name, std::string_view value) = 0;
  virtual void respond(int status, const HttpHeaders &headers, std::string_view body) = 0;
  /// A 200 of unknown length. Without `end`, the client sees that it broke off.
  virtual void begin(const HttpHeaders &headers) = 0;
  virtual void write(std::string_view bytes) = 0;
  virtual void end(std::string_view lastBytes) = 0;

  virtual bool hasBegun() const = 0;
  /// Whether the client has closed the connection, or its own half of it.
  virtual bool isAbandoned() = 0;
};

} // namespace ingot::serve
