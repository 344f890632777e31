#include "runner/service/Service.h"

#include "runner/Api.h"
#include "runner/page/Page.h"
#include "runner/protocols/openai/Parameters.h"
#include "runner/request/JsonBody.h"
#include "runner/service/Progress.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/PercentEncoding.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cstring>

namespace ingot::serve {
namespace {

constexpr std::pair JsonType{"Content-Type", "application/json"};
/// Bodies above this take turns to be parsed, so that a short one never waits for them.
constexpr size_t LargeBodyBytes = size_t{64} << 10;

/// The API key that the client sent; empty if it sent none.
std::string_view keyOf(const Exchange &exchange) {
  constexpr std::string_view Scheme = "bearer ";
  const std::string_view given = exchange.header("Authorization");
  return lowerCase(given.substr(0, Scheme.size())) == Scheme ? given.substr(Scheme.size()) : "";
}

/// Takes a time that tells nothing about the key.
bool isKey(std::string_view given, std::string_view key) {
  size_t difference = given.size() ^ key.size();
  for (size_t at = 0; at < given.size(); ++at)
    difference |= static_cast<unsigned char>(given[at] ^ key[at % key.size()]);
  return difference == 0;
}

/// Enters a refusal in the log, and tells the operator more if the fault is the server's.
void enter(const Refusal &refusal, LogEntry &entry) {
  if (refusal.status == 500)
    runner::note("a request failed: ", refusal.what());
  entry.status = refusal.status;
  entry.code = refusal.code;
  entry.parameter = refusal.parameter;
}

void sendRefusal(Exchange &exchange, const Refusal &refusal) {
  HttpHeaders headers = {JsonType};
  if (refusal.status == 429 || refusal.status == 503)
    headers.emplace_back("Retry-After", "1");
  else if (refusal.status == 401)
    headers.emplace_back("WWW-Authenticate", "Bearer");
  if (!exchange.hasBegun())
    exchange.respond(refusal.status, headers, errorJson(refusal));
}

/// The page may load nothing from elsewhere, and run no script but its own files.
void sendPageFile(Exchange &exchange, const PageFile &file) {
  exchange.respond(
      200,
      {{"Content-Type", file.type},
       {"Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; "
                                   "frame-ancestors 'none'; require-trusted-types-for 'script'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cache-Control", "no-cache"}},
      file.contents);
}

/// A long answer is sent as it is written. `sendRest` ends it.
Output outputTo(Exchange &exchange) {
  return Output([&exchange](std::string_view bytes) {
    if (!exchange.hasBegun())
      exchange.begin({JsonType});
    exchange.write(bytes);
  });
}

void sendRest(Exchange &exchange, Output &output) {
  if (exchange.hasBegun())
    exchange.end(output.take());
  else
    exchange.respond(200, {JsonType}, output.take());
}

/// Clients and proxies give up on a stream that is silent, as it is while a long prompt is read.
class KeepAlive {
public:
  /// The events or, if there have been none for a while, a comment, which clients skip.
  std::string_view fill(std::string_view events) {
    const Clock::time_point now = Clock::now();
    if (events.empty() && now - lastWrite < LongestSilence)
      return events;
    lastWrite = now;
    return events.empty() ? ": keep-alive\n\n" : events;
  }

private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds LongestSilence{5};

  Clock::time_point lastWrite = Clock::now();
};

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

Service::Service(ServedModel served, Settings settings, Dispatcher &dispatcher, MemoryPool &memory,
                 HttpServer &server)
    : served(std::move(served)), settings(std::move(settings)), dispatcher(dispatcher),
      memory(memory), server(server) {}

std::vector<Service::Route> Service::makeRoutes() {
  const auto listModels = [this](Exchange &exchange, LogEntry &) {
    exchange.respond(200, {JsonType},
                     concat(R"({"object":"list","data":[)", modelJson(served, started), "]}"));
  };
  const auto showModel = [this](Exchange &exchange, LogEntry &) {
    checkModelName(percentDecoded(exchange.path().substr(std::strlen("/v1/models/"))), served);
    exchange.respond(200, {JsonType}, modelJson(served, started));
  };
  const auto showHealth = [](Exchange &exchange, LogEntry &) {
    exchange.respond(200, {JsonType}, R"({"status":"ok"})");
  };
  const auto showMetrics = [this](Exchange &exchange, LogEntry &) {
    exchange.respond(200, {{"Content-Type", "text/plain; version=0.0.4"}},
                     metrics.render(dispatcher.statistics(), server.connections(), memory));
  };
  const auto completing = [this](Protocol protocol) {
    return [=, this](Exchange &exchange, LogEntry &entry) { complete(exchange, entry, protocol); };
  };
  std::vector<Route> table = {
      {"/v1/chat/completions", "POST", completing(Protocol::Chat)},
      {"/v1/completions", "POST", completing(Protocol::Text)},
      {"/v1/responses", "POST", completing(Protocol::Responses)},
      {"/v1/embeddings", "POST", std::bind_front(&Service::pool, this, readEmbeddings)},
      {"/v1/rerank", "POST", std::bind_front(&Service::pool, this, readRerank)},
      {"/v1/classify", "POST", std::bind_front(&Service::pool, this, readClassify)},
      {"/v1/models", "GET", listModels},
      {"/v1/models/*", "GET", showModel},
      {.path = "/metrics", .method = "GET", .answer = showMetrics, .isLogged = false},
      {.path = "/health",
       .method = "GET",
       .answer = showHealth,
       .needsKey = false,
       .isLogged = false}};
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
  try {
    try {
      exchange.readHead();
      isLogged = route(exchange, entry);
    } catch (const std::exception &) {
      const Refusal refusal = currentRefusal();
      enter(refusal, entry);
      sendRefusal(exchange, refusal);
    }
  } catch (const ClientGone &) {
    entry.status = Metrics::Abandoned;
  }
  metrics.countResponse(entry.status);
  if (settings.logs && isLogged)
    entry.write(exchange);
}

bool Service::route(Exchange &exchange, LogEntry &entry) {
  const std::string_view path = exchange.path();
  const auto found = std::ranges::find_if(routes, [&](const Route &each) {
    return each.path.ends_with('*') ? path.starts_with(each.path.substr(0, each.path.size() - 1))
                                    : path == each.path;
  });
  const bool isKnown = found != routes.end();
  const bool takesMethod = isKnown && (exchange.method() == found->method ||
                                       (exchange.method() == "HEAD" && found->method == "GET"));
  if (isKnown)
    entry.route = concat(takesMethod ? exchange.method() : "-", " ", found->path);

  settings.origins.admit(exchange);
  // A browser sends no key with it.
  if (settings.origins.answerPreflight(exchange))
    return false;
  if (!isKnown || found->needsKey)
    authorize(exchange);
  // No request would get as far as the engine, whose failure otherwise ends the server.
  if (changedInput()) {
    server.drain();
    throw Refusal(500, "the model's file changed while it was in use, so the server is stopping");
  }
  if (!isKnown) {
    std::vector<std::string_view> paths;
    for (const Route &each : routes)
      if (each.path.starts_with("/v1/"))
        paths.push_back(each.path);
    throw Refusal(404, concat("there is nothing at ", path, "; the API has ", listed(paths)));
  }
  if (!takesMethod) {
    exchange.addHeader("Allow", found->method == "GET" ? "GET, HEAD" : found->method);
    throw Refusal(405, concat(path, " takes only ", found->method));
  }
  found->answer(exchange, entry);
  return found->isLogged;
}

void Service::authorize(const Exchange &exchange) const {
  if (!settings.apiKey.empty() && !isKey(keyOf(exchange), settings.apiKey))
    throw Refusal(401, "the API key is missing or wrong; send it as `Authorization: Bearer KEY`",
                  "", "invalid_api_key");
}

template <typename Parse>
auto Service::readBody(Exchange &exchange, Account &account, Parse parse) {
  Charge charge(account);
  std::string body;
  exchange.readBody([&](std::string_view piece) {
    charge.add(2 * piece.size()); // A string grows by doubling.
    body += piece;
  });
  std::unique_lock turn(largeBodies, std::defer_lock);
  if (body.size() > LargeBodyBytes)
    turn.lock();
  return parse(body);
}

void Service::complete(Exchange &exchange, LogEntry &entry, Protocol protocol) {
  const auto account = std::make_shared<Account>(memory);
  const auto completion = readBody(exchange, *account, [&](const std::string &body) {
    return std::make_shared<Completion>(
        parseCompletion(body, keyOf(exchange), protocol, served, *account));
  });
  // Outside any turn: compiling a schema is to hold up no other request.
  prepareReplies(*completion, served, *account);
  Output output = outputTo(exchange);
  Progress progress(*completion, served, *account, metrics, output);
  std::optional<Dispatcher::Job> job(std::in_place, dispatcher, completion, account);
  if (completion->stream)
    exchange.begin({{"Content-Type", "text/event-stream"},
                    {"Cache-Control", "no-cache"},
                    {"X-Accel-Buffering", "no"}});
  try {
    progress.begin();
    KeepAlive keepAlive;
    while (!progress.isFinished()) {
      if (exchange.isAbandoned())
        throw ClientGone();
      const std::string events = output.take();
      exchange.write(completion->stream ? keepAlive.fill(events) : events);
      progress.advance(*job);
      entry.usage = job->usage();
    }
    progress.finish();
  } catch (const std::exception &) {
    if (!completion->stream)
      throw;
    job.reset();
    const Refusal refusal = currentRefusal();
    progress.fail(refusal);
    exchange.end(output.take());
    enter(refusal, entry);
    return;
  }
  sendRest(exchange, output);
}

void Service::pool(PooledRoute *read, Exchange &exchange, LogEntry &entry) {
  const auto account = std::make_shared<Account>(memory);
  const std::unique_ptr<PooledTexts> texts =
      readBody(exchange, *account, [&](const std::string &body) {
        const JsonBody json(body, *account);
        Fields fields(json.root(), "");
        std::unique_ptr<PooledTexts> request = read(fields, keyOf(exchange), served, account);
        fields.refuseUnread();
        return request;
      });
  texts->compute(dispatcher, [&] { return exchange.isAbandoned(); });
  entry.usage = texts->usage;
  Output output = outputTo(exchange);
  texts->write(output);
  sendRest(exchange, output);
}

} // namespace ingot::serve
