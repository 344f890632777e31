#include "runner/serve/Service.h"

#include "runner/Reply.h"
#include "runner/serve/Parameters.h"
#include "runner/serve/Progress.h"
#include "runtime/support/FileGuard.h"

#include <charconv>
#include <strings.h>

namespace ingot::serve {
namespace {

constexpr std::pair JsonType{"Content-Type", "application/json"};
/// Bodies above this take turns to be parsed, so that a short one never waits for them.
constexpr size_t LargeBodyBytes = size_t{64} << 10;

/// Takes a time that tells nothing about the key.
bool isKey(std::string_view given, std::string_view key) {
  size_t difference = given.size() ^ key.size();
  for (size_t at = 0; at < given.size(); ++at)
    difference |= static_cast<unsigned char>(given[at] ^ key[at % key.size()]);
  return difference == 0;
}

/// Replaces each %XX with its byte.
std::string percentDecoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    uint8_t byte = 0;
    const bool isEscape = text.size() >= 3 && text[0] == '%' &&
                          std::from_chars(&text[1], &text[2] + 1, byte, 16).ptr == &text[2] + 1;
    decoded += isEscape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(isEscape ? 3 : 1);
  }
  return decoded;
}

std::optional<Protocol> protocolOf(std::string_view path) {
  if (path == "/v1/chat/completions")
    return Protocol::Chat;
  if (path == "/v1/responses")
    return Protocol::Responses;
  return path == "/v1/completions" ? std::optional(Protocol::Text) : std::nullopt;
}

/// Returns its status, and tells the operator if the fault is the server's.
int noted(const Refusal &refusal) {
  if (refusal.status == 500)
    runner::note("a request failed: ", refusal.what());
  return refusal.status;
}

/// For the exception in flight, unless that is ClientGone.
Refusal currentRefusal() {
  try {
    throw;
  } catch (const ClientGone &) {
    throw;
  } catch (const Refusal &refusal) {
    return refusal;
  } catch (const std::bad_alloc &) {
    return {503, "the server is out of memory"};
  } catch (const runner::OutOfMemory &error) {
    return {503, error.what()};
  } catch (const std::exception &error) {
    return {500, error.what()};
  }
}

} // namespace

void Service::answer(Exchange &exchange) {
  int status = Metrics::Abandoned;
  try {
    try {
      exchange.readHead();
      status = route(exchange);
    } catch (const std::exception &) {
      status = refuse(exchange, currentRefusal());
    }
  } catch (const ClientGone &) { // NOLINT(bugprone-empty-catch)
  }
  metrics.countResponse(status);
}

int Service::route(Exchange &exchange) {
  constexpr std::string_view OneModel = "/v1/models/";
  const std::string_view path = exchange.path();
  if (path != "/health")
    authorize(exchange);
  // No request would get as far as the engine, whose failure otherwise ends the server.
  if (changedInput()) {
    server.drain();
    throw Refusal(500, "the model's file changed while it was in use, so the server is stopping");
  }
  const std::optional<Protocol> protocol = protocolOf(path);
  const bool isCompletion = protocol.has_value();
  const bool isModel = path.starts_with(OneModel);
  if (!isCompletion && !isModel && path != "/v1/models" && path != "/health" && path != "/metrics")
    throw Refusal(404,
                  concat("there is nothing at ", path,
                         "; the API has /v1/chat/completions, /v1/completions and /v1/models"));
  if (isCompletion ? exchange.method() != "POST"
                   : exchange.method() != "GET" && exchange.method() != "HEAD")
    throw Refusal(405, concat(path, " takes only ", isCompletion ? "POST" : "GET"));

  if (isCompletion)
    return complete(exchange, *protocol);
  if (isModel) {
    checkModelName(percentDecoded(path.substr(OneModel.size())), served);
    exchange.respond(200, {JsonType}, modelJson(served, started));
  } else if (path == "/v1/models") {
    exchange.respond(200, {JsonType},
                     concat(R"({"object":"list","data":[)", modelJson(served, started), "]}"));
  } else if (path == "/health") {
    exchange.respond(200, {JsonType}, R"({"status":"ok"})");
  } else {
    exchange.respond(200, {{"Content-Type", "text/plain; version=0.0.4"}},
                     metrics.render(dispatcher.statistics(), server.connections(), memory));
  }
  return 200;
}

void Service::authorize(const Exchange &exchange) const {
  constexpr std::string_view Scheme = "Bearer ";
  const std::string given(exchange.header("Authorization"));
  if (!apiKey.empty() && (strncasecmp(given.c_str(), Scheme.data(), Scheme.size()) != 0 ||
                          !isKey(given.substr(Scheme.size()), apiKey)))
    throw Refusal(401, "the API key is missing or wrong; send it as `Authorization: Bearer KEY`",
                  "", "invalid_api_key");
}

std::shared_ptr<const Completion> Service::readCompletion(Exchange &exchange, Protocol protocol,
                                                          Account &account) {
  Charge charge(account);
  std::string body;
  exchange.readBody([&](std::string_view piece) {
    charge.add(2 * piece.size()); // A string grows by doubling.
    body += piece;
  });
  std::unique_lock turn(largeBodies, std::defer_lock);
  if (body.size() > LargeBodyBytes)
    turn.lock();
  auto completion = std::make_shared<Completion>(parseCompletion(body, protocol, served, account));
  // Compiling a schema is to hold up no other request.
  turn = {};
  constrain(*completion, served);
  return completion;
}

int Service::complete(Exchange &exchange, Protocol protocol) {
  const auto account = std::make_shared<Account>(memory);
  const std::shared_ptr<const Completion> completion = readCompletion(exchange, protocol, *account);
  Output output([&](std::string_view bytes) {
    if (!exchange.hasBegun())
      exchange.begin({JsonType});
    exchange.write(bytes);
  });
  Progress progress(*completion, served, *account, metrics, output);
  std::optional<Dispatcher::Job> job(std::in_place, dispatcher, completion, account);
  if (completion->stream)
    exchange.begin({{"Content-Type", "text/event-stream"},
                    {"Cache-Control", "no-cache"},
                    {"X-Accel-Buffering", "no"}});
  try {
    progress.begin();
    while (!progress.isFinished()) {
      if (exchange.isAbandoned())
        throw ClientGone();
      exchange.write(output.take());
      progress.advance(*job);
    }
    progress.finish();
  } catch (const std::exception &) {
    if (!completion->stream)
      throw;
    job.reset();
    const Refusal refusal = currentRefusal();
    progress.fail(refusal);
    exchange.end(output.take());
    return noted(refusal);
  }
  if (exchange.hasBegun())
    exchange.end(output.take());
  else
    exchange.respond(200, {JsonType}, output.take());
  return 200;
}

int Service::refuse(Exchange &exchange, const Refusal &refusal) {
  HttpHeaders headers = {JsonType};
  if (refusal.status == 429 || refusal.status == 503)
    headers.emplace_back("Retry-After", "1");
  else if (refusal.status == 401)
    headers.emplace_back("WWW-Authenticate", "Bearer");
  else if (refusal.status == 405)
    headers.emplace_back("Allow", protocolOf(exchange.path()) ? "POST" : "GET, HEAD");
  if (!exchange.hasBegun())
    exchange.respond(refusal.status, headers, errorJson(refusal));
  return noted(refusal);
}

} // namespace ingot::serve
