// The JSON that clients get, in OpenAI's forms.
#pragma once

#include "runner/serve/ChoiceText.h"
#include "runner/serve/Refusal.h"

namespace ingot::serve {

struct Usage {
  size_t promptTokens = 0;
  size_t reusedTokens = 0;
  size_t newTokens = 0;
};

/// What every chunk of a response repeats.
struct ResponseLabel {
  std::string id;
  int64_t created;
  std::string model;
};

/// The answer to one completion, either whole or as the chunks of a stream.
class Response {
public:
  Response(const Completion &completion, const ServedModel &served);

  std::string whole(std::span<const Delta> choices, const Usage &usage) const;

  /// In a chat, each choice's first.
  std::string roleChunk(size_t choice) const;
  std::string chunk(size_t choice, const Delta &delta) const;
  std::string usageChunk(const Usage &usage) const;

private:
  const Completion &completion;
  const IngotModel &model;
  ResponseLabel label;
};

std::string errorJson(const Refusal &refusal);
std::string modelJson(const ServedModel &served, int64_t created);

} // namespace ingot::serve
