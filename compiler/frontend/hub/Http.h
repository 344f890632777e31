// One request to the hub, through libcurl.
#pragma once

#include "compiler/frontend/hub/HubSettings.h"

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string_view>

namespace ingot {

struct HttpResponse {
  long status = 0;
  /// Of the last response in a chain of redirects, with names in lower case.
  std::map<std::string, std::string, std::less<>> headers;
  std::string failure; ///< Why the exchange broke off; empty if it did not.
  bool isUnreachable = false;
  int64_t retryAfter = 0; ///< In seconds, also if the header gave a date.

  std::string header(std::string_view name) const;
  bool succeeded() const { return failure.empty() && status / 100 == 2; }
  /// Whether the same request may well succeed in a moment.
  bool isTransient() const;
  /// How long the server asks to be left alone, by its rate limit or by Retry-After.
  std::optional<std::chrono::seconds> requestedPause() const;
};

struct HttpRequest {
  std::string path; ///< After the endpoint.
  /// Gets the body of a successful response, and may throw. Without it the request is a HEAD.
  std::function<void(const HttpResponse &, std::string_view)> receive;
  uint64_t offset = 0; ///< The first byte wanted. A server is free to send all of them.
  uint64_t length = 0; ///< 0 for all the rest.
  /// A redirect that has this header, named in lower case, is the response. Others are followed.
  std::string_view finalHeader;
};

/// The token goes to the endpoint's scheme, host and port alone, whatever redirects say.
HttpResponse send(const HubSettings &settings, const HttpRequest &request);

/// Repeats an attempt, while its response is transient, with the pauses that the server asks for,
/// or else growing ones.
HttpResponse withRetries(const std::function<HttpResponse()> &attempt);

/// Percent-encodes one segment of a path.
std::string escapeSegment(const std::string &segment);

} // namespace ingot
