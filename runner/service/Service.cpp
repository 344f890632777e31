#include "runner/service/Service.h"

#include "runner/page/Page.h"
#include "runner/service/Answer.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/PercentEncoding.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cstring>

namespace ingot::serve {
namespace {

/// The API keys that the client sent, as OpenAI's clients and as Anthropic's do; empty if absent.
std::array<std::string_view, 2> keysOf(const Exchange &exchange) {
  constexpr std::string_view Scheme = "bearer ";
  const std::string_view given = exchange.header("Authorization");
  return {lowerCase(given.substr(0, Scheme.size())) == Scheme ? given.substr(Scheme.size()) : "",
          exchange.header("x-api-key")};
}

/// Takes a time that tells nothing about the key.
bool isKey(std::string_view given, std::string_view key) {
  size_t difference = given.size() ^ key.size();
  for (size_t at = 0; at < given.size(); ++at)
    difference |= static_cast<unsigned char>(given[at] ^ key[at % key.size()]);
  return difference == 0;
}

/// For the routes that protocols share. Anthropic's clients send their version with every request.
const Protocol &protocolOfClient(const Exchange &exchange) {
  return exchange.header("anthropic-version").empty() ? openAi() : anthropic();
}

void sendRefusal(Exchange &exchange, const Refusal &refusal, const Protocol &protocol) {
  HttpHeaders headers = {JsonType};
  if (refusal.status == 429 || refusal.status == 503)
    headers.emplace_back("Retry-After", "1");
  else if (refusal.status == 401)
    headers.emplace_back("WWW-Authenticate", "Bearer");
  if (!exchange.hasBegun())
    exchange.respond(refusal.status, headers, protocol.errorJson(refusal));
}

/// The page may load nothing from elsewhere, and run no script but its own files.
void sendPageFile(Exchange &exchange, const PageFile &file) {
  exchange.respond(
      200,
      {{"Content-Type", file.type},
       {"Content-Security-Policy",
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cache-Control", "no-cache"}},
      file.contents);
}

} // namespace

Service::Service(Settings settings, ModelHost &models, MemoryPool &memory)
    : settings(std::move(settings)), models(models), memory(memory) {}

std::vector<Service::Route> Service::makeRoutes() {
  std::vector<Route> table;
  for (const Protocol *protocol : {&openAi(), &anthropic(), &llamaCpp()}) {
    for (const Endpoint &endpoint : protocol->endpoints) {
      const auto answer = [this, &endpoint](Exchange &exchange, LogEntry &entry) {
        const auto [bearer, key] = keysOf(exchange);
        answerEndpoint(endpoint, {models, memory, metrics, largeBodies}, exchange,
                       concat(bearer, "\n", key), entry);
      };
      table.push_back({endpoint.path, "POST", answer, protocol});
    }
  }
  const auto listModels = [this](Exchange &exchange, LogEntry &) {
    exchange.respond(200, {JsonType},
                     protocolOfClient(exchange).modelsJson(models.listings(), started));
  };
  const auto showModel = [this](Exchange &exchange, LogEntry &) {
    const size_t index = models.catalog.find(
        percentDecoded(exchange.path().substr(std::strlen("/v1/models/"))), Purpose::Generate);
    exchange.respond(200, {JsonType},
                     protocolOfClient(exchange).modelJson(models.listings()[index], started));
  };
  const auto showHealth = [](Exchange &exchange, LogEntry &) {
    exchange.respond(200, {JsonType}, R"({"status":"ok"})");
  };
  const auto showMetrics = [this](Exchange &exchange, LogEntry &) {
    exchange.respond(200, {{"Content-Type", "text/plain; version=0.0.4"}},
                     metrics.render(models.statistics(), settings.countConnections(), memory));
  };
  table.push_back({"/v1/models", "GET", listModels});
  table.push_back({"/v1/models/*", "GET", showModel});
  table.push_back({.path = "/metrics", .method = "GET", .answer = showMetrics, .isLogged = false});
  table.push_back({.path = "/health",
                   .method = "GET",
                   .answer = showHealth,
                   .needsKey = false,
                   .isLogged = false});
  // The page holds no secret, and asks for the key itself.
  for (const PageFile &file : pageFiles())
    table.push_back(
        {.path = file.path,
         .method = "GET",
         .answer = [&file](Exchange &exchange, LogEntry &) { sendPageFile(exchange, file); },
         .needsKey = false,
         .isLogged = false});
  return table;
}

void Service::answer(Exchange &exchange) {
  LogEntry entry;
  bool isLogged = true;
  const Protocol *protocol = &openAi();
  try {
    try {
      exchange.readHead();
      const Route *route = findRoute(exchange.path());
      protocol = route && route->protocol ? route->protocol : &protocolOfClient(exchange);
      isLogged = follow(route, exchange, entry);
    } catch (const std::exception &) {
      sendRefusal(exchange, enterRefusal(entry), *protocol);
    }
  } catch (const ClientGone &) {
    entry.status = Metrics::Abandoned;
  }
  metrics.countResponse(entry.status);
  if (settings.logs && isLogged)
    entry.write(exchange);
}

const Service::Route *Service::findRoute(std::string_view path) const {
  const auto found = std::ranges::find_if(routes, [&](const Route &each) {
    return each.path.ends_with('*') ? path.starts_with(each.path.substr(0, each.path.size() - 1))
                                    : path == each.path;
  });
  return found == routes.end() ? nullptr : &*found;
}

bool Service::follow(const Route *route, Exchange &exchange, LogEntry &entry) {
  const bool takesMethod = route && (exchange.method() == route->method ||
                                     (exchange.method() == "HEAD" && route->method == "GET"));
  if (route)
    entry.route = concat(takesMethod ? exchange.method() : "-", " ", route->path);

  settings.origins.admit(exchange);
  // A browser sends no key with it.
  if (settings.origins.answerPreflight(exchange))
    return false;
  if (!route || route->needsKey)
    authorize(exchange);
  // No request would get as far as the engine, whose failure otherwise ends the server.
  if (models.catalog.hasOne() && changedInput()) {
    settings.stop();
    throw Refusal(500, "the model's file changed while it was in use, so the server is stopping");
  }
  if (!route) {
    std::vector<std::string_view> paths;
    for (const Route &each : routes)
      if (each.isLogged)
        paths.push_back(each.path);
    throw Refusal(404,
                  concat("there is nothing at ", exchange.path(), "; the API has ", listed(paths)));
  }
  if (!takesMethod) {
    exchange.addHeader("Allow", route->method == "GET" ? "GET, HEAD" : route->method);
    throw Refusal(405, concat(exchange.path(), " takes only ", route->method));
  }
  route->answer(exchange, entry);
  return route->isLogged;
}

void Service::authorize(const Exchange &exchange) const {
  const auto isOurs = [&](std::string_view given) { return isKey(given, settings.apiKey); };
  if (!settings.apiKey.empty() && std::ranges::none_of(keysOf(exchange), isOurs))
    throw Refusal(401,
                  "the API key is missing or wrong; send it as `Authorization: Bearer KEY` or "
                  "`x-api-key: KEY`",
                  "", "invalid_api_key");
}

} // namespace ingot::serve
