#include "runner/service/Answer.h"

#include "runner/protocols/PooledTexts.h"
#include "runner/request/Prompts.h"
#include "runner/service/Progress.h"

namespace ingot::serve {
namespace {

constexpr size_t LargeBodyBytes = size_t{64} << 10;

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
  explicit KeepAlive(std::string_view filler) : filler(filler) {}

  /// The events or, if there have been none for a while, the filler.
  std::string_view fill(std::string_view events) {
    const Clock::time_point now = Clock::now();
    if (events.empty() && now - lastWrite < LongestSilence)
      return events;
    lastWrite = now;
    return events.empty() ? filler : events;
  }

private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds LongestSilence{5};

  std::string_view filler;
  Clock::time_point lastWrite = Clock::now();
};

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

class Answer {
public:
  Answer(const Endpoint &endpoint, const Shared &shared, Exchange &exchange, std::string_view key,
         LogEntry &entry, const std::shared_ptr<Account> &account)
      : endpoint(endpoint), shared(shared), exchange(exchange), key(key), entry(entry),
        account(account) {}

  void operator()(ReadCompletion *reader) {
    const auto completion = std::make_shared<Completion>(read(reader));
    // Outside any turn: compiling a schema is to hold up no other request.
    prepareReplies((*lease)->served, *completion);
    Output output = outputTo(exchange);
    Progress progress(*completion, (*lease)->served, *account, shared.metrics, output);
    std::optional<Dispatcher::Job> job(std::in_place, (*lease)->dispatcher, completion, account);
    if (completion->stream)
      exchange.begin({{"Content-Type", "text/event-stream"},
                      {"Cache-Control", "no-cache"},
                      {"X-Accel-Buffering", "no"}});
    try {
      countingMemory(*account, [&] { follow(*completion, *job, progress, output); });
    } catch (const std::exception &) {
      if (!completion->stream)
        throw;
      job.reset();
      progress.fail(enterRefusal(entry));
    }
    sendRest(exchange, output);
  }

  void operator()(ReadTexts *reader) {
    const std::unique_ptr<PooledTexts> texts = read(reader);
    texts->compute((*lease)->dispatcher, account, isAbandoned);
    entry.usage = texts->usage;
    Output output = outputTo(exchange);
    texts->write(output);
    sendRest(exchange, output);
  }

  void operator()(AnswerAtOnce *reader) { exchange.respond(200, {JsonType}, read(reader)); }

private:
  /// Reads the body, gets the model that it names, and returns what `reader` makes of the two.
  template <typename Reader>
  std::invoke_result_t<Reader, const Incoming &> read(Reader reader) {
    std::string text;
    exchange.readBody([&](std::string_view piece) { text += piece; });
    const bool isLarge = text.size() > LargeBodyBytes;
    const auto takeTurn = [&] {
      return isLarge ? std::unique_lock(shared.largeBodies) : std::unique_lock<std::mutex>();
    };
    const JsonBody body = [&] {
      const auto turn = takeTurn();
      return JsonBody(std::exchange(text, {}));
    }();
    Fields fields(body.root(), "");
    const Catalog &catalog = shared.models.catalog;
    const size_t index = catalog.find(fields.textOrEmpty("model"), endpoint.purpose);
    if (!catalog.hasOne())
      entry.model = catalog.entries()[index].source.name;
    lease.emplace(shared.models, index, isAbandoned);
    const auto turn = takeTurn();
    auto request = reader({fields, body, key, (*lease)->served});
    fields.refuseUnread();
    account->check();
    return request;
  }

  void follow(const Completion &completion, Dispatcher::Job &job, Progress &progress,
              Output &output) {
    progress.begin();
    KeepAlive keepAlive(progress.keepAliveEvent());
    while (!progress.isFinished()) {
      if (exchange.isAbandoned())
        throw ClientGone();
      const std::string events = output.take();
      exchange.write(completion.stream ? keepAlive.fill(events) : events);
      progress.advance(job);
      entry.usage = job.usage();
    }
    account->check();
    progress.finish();
  }

  const Endpoint &endpoint;
  const Shared &shared;
  Exchange &exchange;
  std::string_view key;
  LogEntry &entry;
  const std::shared_ptr<Account> &account;
  const std::function<bool()> isAbandoned = [this] { return exchange.isAbandoned(); };
  std::optional<ModelHost::Lease> lease;
};

} // namespace

void answerEndpoint(const Endpoint &endpoint, const Shared &shared, Exchange &exchange,
                    std::string_view key, LogEntry &entry) {
  const auto account = std::make_shared<Account>(shared.memory);
  countingMemory(*account, [&] {
    std::visit(Answer(endpoint, shared, exchange, key, entry, account), endpoint.read);
  });
}

Refusal enterRefusal(LogEntry &entry) {
  const Refusal refusal = currentRefusal();
  // The operator is told more if the fault is the server's.
  if (refusal.status == 500)
    runner::noteUnlessFull(concat("a request failed: ", refusal.what()));
  entry.status = refusal.status;
  entry.code = refusal.code;
  entry.parameter = refusal.parameter;
  return refusal;
}

} // namespace ingot::serve
