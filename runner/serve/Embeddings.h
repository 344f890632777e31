// /v1/embeddings.
#pragma once

#include "runner/serve/Dispatcher.h"
#include "runner/serve/Response.h"

namespace ingot::serve {

class Embeddings {
public:
  /// Throws Refusal.
  Embeddings(std::string_view body, const ServedModel &served, std::shared_ptr<Account> account);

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
  bool isBase64 = false;
  std::vector<std::vector<float>> vectors;
};

} // namespace ingot::serve
