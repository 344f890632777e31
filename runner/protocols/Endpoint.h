// A protocol is a list of endpoints. Each only translates: a body into one of the neutral requests,
// and what comes of that into the protocol's own JSON.
#pragma once

#include "runner/models/Catalog.h"
#include "runner/request/JsonBody.h"
#include "runner/request/Response.h"

#include <variant>

namespace ingot::serve {

class PooledTexts;

/// A request's body, and the model that it is for.
struct Incoming {
  Fields &fields;
  const JsonBody &body;
  /// The API key, as the client sent it.
  std::string_view key;
  const ServedModel &served;
};

/// Each reads all the fields, and throws Refusal for whatever cannot be honoured.
using ReadCompletion = Completion(const Incoming &);
using ReadTexts = std::unique_ptr<PooledTexts>(const Incoming &);
/// For what needs no step of the model. It gives the answer.
using AnswerAtOnce = std::string(const Incoming &);

using WriteError = std::string(const Refusal &);

/// It takes a POST.
struct Endpoint {
  std::string_view path;
  /// What the model must be for, if the request names none.
  Purpose purpose;
  std::variant<ReadCompletion *, ReadTexts *, AnswerAtOnce *> read;
};

struct Protocol {
  std::vector<Endpoint> endpoints;
  WriteError *errorJson;
  /// For /v1/models. Null if the protocol has no form of its own.
  std::string (*modelJson)(const Listing &, int64_t created) = nullptr;
  std::string (*modelsJson)(std::span<const Listing>, int64_t created) = nullptr;
};

const Protocol &openAi();
const Protocol &anthropic();
const Protocol &llamaCpp();

} // namespace ingot::serve
