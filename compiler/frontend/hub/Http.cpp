#include "compiler/frontend/hub/Http.h"

#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"
#include "runtime/support/Text.h"

#include <curl/curl.h>
#include <iostream>
#include <memory>
#include <thread>

// Older versions keep sending credentials after a redirect to another port or scheme.
static_assert(CURL_AT_LEAST_VERSION(7, 85, 0));

namespace ingot {
namespace {

struct Exchange {
  const HttpRequest &request;
  CURL *curl;
  HttpResponse response;
  std::exception_ptr thrown;
  bool isAtFinalHeader = false;
};

size_t receiveHeader(char *data, size_t /*one*/, size_t size, void *context) {
  Exchange &exchange = *static_cast<Exchange *>(context);
  curl_easy_getinfo(exchange.curl, CURLINFO_RESPONSE_CODE, &exchange.response.status);
  std::string_view line(data, size);
  line = line.substr(0, line.find_last_not_of(" \t\r\n") + 1);
  if (line.starts_with("HTTP/"))
    exchange.response.headers.clear();
  else if (const size_t colon = line.find(':'); colon != std::string_view::npos)
    exchange.response.headers[lowerCase(line.substr(0, colon))] =
        line.substr(std::min(line.find_first_not_of(" \t", colon + 1), line.size()));
  // An empty line ends the headers, and any other count than `size` ends the exchange.
  const std::string_view finalHeader = exchange.request.finalHeader;
  exchange.isAtFinalHeader =
      line.empty() && !finalHeader.empty() && exchange.response.headers.contains(finalHeader);
  return exchange.isAtFinalHeader ? 0 : size;
}

size_t receiveBody(char *data, size_t /*one*/, size_t size, void *context) {
  Exchange &exchange = *static_cast<Exchange *>(context);
  try {
    if (exchange.response.succeeded())
      exchange.request.receive(exchange.response, {data, size});
    return size;
  } catch (...) {
    exchange.thrown = std::current_exception();
    return 0;
  }
}

} // namespace

std::string HttpResponse::header(std::string_view name) const {
  const auto entry = headers.find(name);
  return entry == headers.end() ? "" : entry->second;
}

bool HttpResponse::isTransient() const {
  return failure.empty() ? status == 408 || status == 429 || status >= 500 : !isUnreachable;
}

std::optional<std::chrono::seconds> HttpResponse::requestedPause() const {
  // Such as `"api";r=0;t=55`. Every response has it, so it counts only when nothing remains.
  std::string limit = header("ratelimit");
  std::erase(limit, ' ');
  constexpr std::string_view Spent = ";r=0;t=";
  if (const size_t at = limit.find(Spent); status == 429 && at != std::string::npos)
    return std::chrono::seconds(std::strtoll(&limit[at + Spent.size()], nullptr, 10));
  if (retryAfter > 0)
    return std::chrono::seconds(retryAfter);
  return std::nullopt;
}

HttpResponse send(const HubSettings &settings, const HttpRequest &request) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(),
                                                                   curl_easy_cleanup);
  CURL *curl = handle.get();
  if (curl == nullptr)
    fail("cannot start libcurl");
  Exchange exchange{.request = request, .curl = curl};
  curl_easy_setopt(curl, CURLOPT_URL, (settings.endpoint + request.path).c_str());
  curl_easy_setopt(curl, CURLOPT_DEFAULT_PROTOCOL, "https");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "ingot");
  curl_easy_setopt(curl, CURLOPT_NOBODY, request.receive ? 0L : 1L);
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, settings.timeoutSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, settings.timeoutSeconds);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L << 10);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, receiveHeader);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receiveBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
  const std::string last = request.length == 0 ? "" : concat(request.offset + request.length - 1);
  if (request.offset != 0 || request.length != 0)
    curl_easy_setopt(curl, CURLOPT_RANGE, concat(request.offset, "-", last).c_str());
  if (!settings.certificates.empty())
    curl_easy_setopt(curl, CURLOPT_CAINFO, settings.certificates.c_str());
  if (!settings.token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, settings.token.c_str());
  }

  const CURLcode code = curl_easy_perform(curl);
  if (exchange.thrown)
    std::rethrow_exception(exchange.thrown);
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &exchange.response.retryAfter);
  if (code != CURLE_OK && !exchange.isAtFinalHeader) {
    long connections = 0;
    curl_easy_getinfo(curl, CURLINFO_NUM_CONNECTS, &connections);
    exchange.response.failure = curl_easy_strerror(code);
    const bool lacksTrust = code == CURLE_SSL_CACERT_BADFILE;
    if (lacksTrust)
      exchange.response.failure += "; install ca-certificates, or set SSL_CERT_FILE to a bundle";
    exchange.response.isUnreachable =
        connections == 0 || lacksTrust || code == CURLE_PEER_FAILED_VERIFICATION;
  }
  return exchange.response;
}

HttpResponse withRetries(const std::function<HttpResponse()> &attempt) {
  std::chrono::milliseconds pause(200);
  for (int attempts = 1;; ++attempts, pause *= 3) {
    HttpResponse response = attempt();
    if (!response.isTransient() || attempts == limits::MaxHubAttempts)
      return response;
    const std::optional<std::chrono::seconds> requested = response.requestedPause();
    if (requested && requested->count() > limits::MaxHubPauseSeconds)
      return response;
    if (requested)
      std::cerr << "note: the hub answers HTTP " << response.status << " and asks for a pause of "
                << requested->count() << " s\n";
    // Ours comes on top, as the server has rounded to seconds.
    std::this_thread::sleep_for(requested.value_or(std::chrono::seconds(0)) + pause);
  }
}

std::string escapeSegment(const std::string &segment) {
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, segment.c_str(), 0), curl_free);
  return escaped.get();
}

} // namespace ingot
