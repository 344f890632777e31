#include "runner/serve/Service.h"

#include "runner/Reply.h"
#include "runner/serve/Parameters.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <strings.h>

namespace ingot::serve {
namespace {

constexpr std::string_view JsonType = "application/json";
/// How often a request that has no news looks whether its client is still there.
constexpr std::chrono::milliseconds Patience(100);

std::string eventOf(std::string_view data) { return concat("data: ", data, "\n\n"); }

double secondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Takes a time that tells nothing about the key.
bool isKey(std::string_view given, std::string_view key) {
  size_t difference = given.size() ^ key.size();
  for (size_t at = 0; at < given.size(); ++at)
    difference |= static_cast<unsigned char>(given[at] ^ key[at % key.size()]);
  return difference == 0;
}

/// The choices of a completion, as they grow.
class Progress {
public:
  Progress(const Completion &completion, const ServedModel &served, Metrics &metrics)
      : completion(completion), response(completion, served), metrics(metrics) {
    for (size_t choice = 0; choice < completion.choices(); ++choice)
      choices.emplace_back(served.model, completion, choice);
  }

  bool isFinished() const { return std::ranges::all_of(choices, &ChoiceText::isFinished); }

  std::string firstEvents() const {
    std::string events;
    for (size_t choice = 0; choice < choices.size() && completion.isChat; ++choice)
      events += eventOf(response.roleChunk(choice));
    return events;
  }

  /// Returns the events to send, if the answer is a stream.
  std::string advance(Dispatcher::Job &job) {
    std::string events;
    for (Update &update : job.await(Patience)) {
      const size_t index = update.choice;
      ChoiceText &choice = choices[index];
      if (choice.isFinished())
        continue;
      if (update.kind == Update::Failed)
        throw Refusal(500, update.failure);
      if (update.kind == Update::NewToken)
        countToken();
      choice.apply(std::move(update));
      if (choice.isFinished())
        job.cancel(index);
      if (const Delta delta = completion.stream ? choice.take() : Delta(); !delta.isEmpty())
        events += eventOf(response.chunk(index, delta));
    }
    return events;
  }

  /// The last events of a stream, or else the whole answer.
  std::string finish() {
    Usage usage;
    std::vector<Delta> deltas;
    for (ChoiceText &choice : choices) {
      if (deltas.size() % completion.choicesPerPrompt == 0) {
        usage.promptTokens += completion.promptOf(deltas.size()).tokens.size();
        usage.reusedTokens += choice.reusedTokens();
      }
      usage.newTokens += choice.newTokens();
      deltas.push_back(choice.take());
    }
    metrics.countCompletion(usage, secondsSince(start));
    if (!completion.stream)
      return response.whole(deltas, usage);
    return (completion.streamUsage ? eventOf(response.usageChunk(usage)) : "") + eventOf("[DONE]");
  }

private:
  void countToken() {
    metrics.countNewToken();
    if (!std::exchange(hasToken, true))
      metrics.countFirstToken(secondsSince(start));
  }

  const Completion &completion;
  const Response response;
  Metrics &metrics;
  const Clock::time_point start = Clock::now();
  std::vector<ChoiceText> choices;
  bool hasToken = false;
};

} // namespace

void Service::serve(const Socket &socket) {
  std::string unread;
  while (!unread.empty() ||
         socket.awaitBytes(Clock::now() + std::chrono::seconds(limits::MaxIdleSeconds))) {
    if (unread.empty() && !socket.receive(unread, Clock::now() + Patience))
      continue;
    Exchange exchange(socket, unread);
    try {
      answer(exchange);
    } catch (const ClientGone &) {
      metrics.countResponse(Metrics::Abandoned);
      return;
    }
    if (!exchange.keepsAlive()) {
      socket.linger();
      return;
    }
  }
}

void Service::turnAway(const Socket &socket) {
  std::string unread;
  Exchange exchange(socket, unread);
  refuse(exchange, Refusal(503, "the server has too many connections"));
}

void Service::answer(Exchange &exchange) {
  try {
    exchange.readHead();
    route(exchange);
    metrics.countResponse(200);
  } catch (const ClientGone &) {
    throw;
  } catch (const Refusal &refusal) {
    refuse(exchange, refusal);
  } catch (const std::exception &error) {
    refuse(exchange, Refusal(500, error.what()));
  }
}

void Service::route(Exchange &exchange) {
  constexpr std::string_view OneModel = "/v1/models/";
  const std::string_view path = exchange.path();
  if (path != "/health")
    authorize(exchange);
  const bool isChat = path == "/v1/chat/completions";
  const bool isCompletion = isChat || path == "/v1/completions";
  const bool isModel = path.starts_with(OneModel);
  if (!isCompletion && !isModel && path != "/v1/models" && path != "/health" && path != "/metrics")
    throw Refusal(404,
                  concat("there is nothing at ", path,
                         "; the API has /v1/chat/completions, /v1/completions and /v1/models"));
  if (isCompletion ? exchange.method() != "POST"
                   : exchange.method() != "GET" && exchange.method() != "HEAD")
    throw Refusal(405, concat(path, " takes only ", isCompletion ? "POST" : "GET"));

  if (isCompletion) {
    complete(exchange, isChat);
  } else if (isModel) {
    checkModelName(percentDecoded(path.substr(OneModel.size())), served);
    exchange.respond(200, JsonType, modelJson(served, started));
  } else if (path == "/v1/models") {
    exchange.respond(200, JsonType,
                     concat(R"({"object":"list","data":[)", modelJson(served, started), "]}"));
  } else if (path == "/health") {
    exchange.respond(200, JsonType, R"({"status":"ok"})");
  } else {
    exchange.respond(200, "text/plain; version=0.0.4",
                     metrics.render(dispatcher.statistics(), listener.connections()));
  }
}

void Service::authorize(const Exchange &exchange) const {
  constexpr std::string_view Scheme = "Bearer ";
  const std::string given(exchange.header("Authorization"));
  if (!apiKey.empty() && (strncasecmp(given.c_str(), Scheme.data(), Scheme.size()) != 0 ||
                          !isKey(given.substr(Scheme.size()), apiKey)))
    throw Refusal(401, "the API key is missing or wrong; send it as `Authorization: Bearer KEY`",
                  "", "invalid_api_key");
}

std::shared_ptr<const Completion> Service::readCompletion(Exchange &exchange, bool isChat) {
  const std::string body = exchange.readBody();
  parsers.acquire();
  const std::shared_ptr<void> turn(nullptr, [&](void *) { parsers.release(); });
  return std::make_shared<Completion>(parseCompletion(body, isChat, served));
}

void Service::complete(Exchange &exchange, bool isChat) {
  const std::shared_ptr<const Completion> completion = readCompletion(exchange, isChat);
  Dispatcher::Job job(dispatcher, completion);
  Progress progress(*completion, served, metrics);
  if (completion->stream) {
    exchange.beginStream("text/event-stream");
    exchange.stream(progress.firstEvents());
  }
  while (!progress.isFinished()) {
    if (exchange.isAbandoned())
      throw ClientGone();
    exchange.stream(progress.advance(job));
  }
  if (completion->stream)
    exchange.endStream(progress.finish());
  else
    exchange.respond(200, JsonType, progress.finish());
}

void Service::refuse(Exchange &exchange, const Refusal &refusal) {
  if (refusal.status == 500)
    runner::note("a request failed: ", refusal.what());
  std::string_view headers;
  if (refusal.status == 429 || refusal.status == 503)
    headers = "Retry-After: 1\r\n";
  else if (refusal.status == 401)
    headers = "WWW-Authenticate: Bearer\r\n";
  else if (refusal.status == 405)
    headers =
        exchange.path().ends_with("/completions") ? "Allow: POST\r\n" : "Allow: GET, HEAD\r\n";
  if (exchange.isStreaming())
    exchange.endStream(eventOf(errorJson(refusal)));
  else
    exchange.respond(refusal.status, JsonType, errorJson(refusal), headers);
  metrics.countResponse(refusal.status);
}

} // namespace ingot::serve
