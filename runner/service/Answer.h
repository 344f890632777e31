#pragma once

#include "runner/protocols/Endpoint.h"
#include "runner/service/Metrics.h"
#include "runner/service/RequestLog.h"

namespace ingot::serve {

constexpr std::pair JsonType{"Content-Type", "application/json"};

/// What the requests of a service share.
struct Shared {
  ModelHost &models;
  MemoryPool &memory;
  Metrics &metrics;
  /// Large bodies take turns to be parsed, so that a short one never waits for a core.
  std::mutex &largeBodies;
};

/// Takes a request for a model from its body to its answer. `key` is the API key that the client
/// sent. Throws, unless a stream has begun and can itself end with the error.
void answerEndpoint(const Endpoint &endpoint, const Shared &shared, Exchange &exchange,
                    std::string_view key, LogEntry &entry);

/// For the exception in flight, which is thrown on if it is ClientGone. It is entered in the log.
Refusal enterRefusal(LogEntry &entry);

} // namespace ingot::serve
