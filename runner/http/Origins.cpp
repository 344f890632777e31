#include "runner/http/Origins.h"

#include "runner/request/Refusal.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <arpa/inet.h>

namespace ingot::serve {
namespace {

/// The host and the port.
std::string_view authorityOf(std::string_view origin) {
  const size_t scheme = origin.find("://");
  return scheme == std::string_view::npos ? "" : origin.substr(scheme + 3);
}

std::string nameOf(std::string_view authority) {
  if (authority.starts_with('['))
    return std::string(authority.substr(1, authority.find(']') - 1));
  return std::string(authority.substr(0, authority.find(':')));
}

bool isAddress(const std::string &name) {
  in6_addr address{};
  return inet_pton(AF_INET, name.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, name.c_str(), &address) == 1;
}

} // namespace

std::string canonicalOrigin(std::string_view text) {
  std::string origin = lowerCase(text);
  if (origin == "*")
    return origin;
  if (origin.ends_with('/'))
    origin.pop_back();
  const std::string_view authority = authorityOf(origin);
  const auto isForeign = [](char letter) { return letter <= ' ' || letter > '~'; };
  if (authority.empty() || origin.starts_with(':') || std::ranges::any_of(origin, isForeign) ||
      authority.find_first_of("/?#@*,") != std::string_view::npos)
    fail("--allow-origin takes a scheme and a host, such as http://localhost:3000, or '*', not ",
         quote(text));
  if ((origin.starts_with("http:") && origin.ends_with(":80")) ||
      (origin.starts_with("https:") && origin.ends_with(":443")))
    origin.erase(origin.rfind(':'));
  return origin;
}

Origins::Origins(std::vector<std::string> allowed, std::string ownName, bool isLoopback)
    : allowed(std::move(allowed)), ownName(std::move(ownName)), isLoopback(isLoopback) {}

bool Origins::isAllowed(const std::string &origin) const {
  return std::ranges::any_of(allowed,
                             [&](const auto &each) { return each == "*" || each == origin; });
}

/// No stranger can make an address, or a name under localhost, mean another machine first.
bool Origins::isKnownHost(const std::string &host) const {
  const std::string name = nameOf(host);
  return host.empty() || isAddress(name) || name == "localhost" || name.ends_with(".localhost") ||
         name == lowerCase(ownName) || std::ranges::any_of(allowed, [&](const auto &origin) {
           return origin == "*" || nameOf(authorityOf(origin)) == name;
         });
}

void Origins::admit(Exchange &exchange) const {
  const std::string host = lowerCase(exchange.header("Host"));
  const std::string origin = lowerCase(exchange.header("Origin"));
  if (isLoopback && !isKnownHost(host))
    throw Refusal(403,
                  concat("this server does not answer to the name ", quote(host),
                         "; --allow-origin with an address at that name admits it"),
                  "", "foreign_host");
  if (!allowed.empty())
    exchange.addHeader("Vary", "Origin");
  if (origin.empty())
    return;
  if (isAllowed(origin)) {
    exchange.addHeader("Access-Control-Allow-Origin", exchange.header("Origin"));
    exchange.addHeader("Access-Control-Expose-Headers", "Retry-After");
  } else if (host.empty() || authorityOf(origin) != host) {
    throw Refusal(403,
                  concat("pages from ", quote(origin),
                         " may not use this server; --allow-origin admits them"),
                  "", "foreign_origin");
  }
}

bool Origins::answerPreflight(Exchange &exchange) const {
  const std::string origin = lowerCase(exchange.header("Origin"));
  if (exchange.method() != "OPTIONS" || origin.empty() || !isAllowed(origin))
    return false;
  // Clients add headers of their own, and none of those changes an answer.
  exchange.respond(
      200,
      {{"Access-Control-Allow-Methods", "GET, HEAD, POST"},
       {"Access-Control-Allow-Headers", exchange.header("Access-Control-Request-Headers")},
       {"Access-Control-Allow-Private-Network", "true"},
       {"Access-Control-Max-Age", "600"}},
      "");
  return true;
}

} // namespace ingot::serve
