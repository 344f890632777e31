// /v1/embeddings.
#pragma once

#include "runner/serve/Dispatcher.h"
#include "runner/serve/Response.h"

namespace ingot::serve {

class Embeddings {
public:
  /// Throws Refusal. `key` is the client's API key.
  Embeddings(std::string_view body, std::string_view key, const ServedModel &served,
             std::shared_ptr<Account> account);

  /// Throws ClientGone as soon as `isAbandoned`.
  void compute(Dispatcher &dispatcher, const std::function<bool()> &isAbandoned);
  void write(Output &out) const;

  Usage usage;

private:
  void add(const std::string &text);
  void keep(std::vector<float> vector);

  const ServedModel &served;
  std::shared_ptr<Account> account;
  std::vector<Prompt> inputs;
  size_t dimensions;
  uint64_t cacheScope = 0;
  bool isBase64 = false;
  std::vector<std::vector<float>> vectors;
};

} // namespace ingot::serve
