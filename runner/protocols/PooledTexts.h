#pragma once

#include "runner/models/Dispatcher.h"
#include "runner/request/Fields.h"
#include "runner/request/Response.h"

namespace ingot::serve {

/// A request whose texts each give one row of numbers: an embedding, or scores.
class PooledTexts {
public:
  PooledTexts(const PooledTexts &) = delete;
  PooledTexts &operator=(const PooledTexts &) = delete;
  virtual ~PooledTexts() = default;

  /// Throws ClientGone as soon as `isAbandoned`.
  void compute(Dispatcher &dispatcher, const std::function<bool()> &isAbandoned);
  virtual void write(Output &out) const = 0;

  Usage usage;

protected:
  /// Reads the fields that all such requests have. `flags` are those of the engine's requests, and
  /// `key` is the client's API key. Throws Refusal, as does `add`.
  PooledTexts(Fields &fields, uint32_t flags, std::string_view key, const ServedModel &served,
              const std::shared_ptr<Account> &account);

  /// The list at `field`, within the limit of its length.
  static std::span<const Json> inputsAt(Fields &fields, const char *field);
  /// `field` is the list that it comes from, and `width` the numbers to keep for it.
  void add(const char *field, size_t width, const std::string &text,
           const std::string *second = nullptr);
  virtual void keep(std::vector<float> row) { rows.push_back(std::move(row)); }

  /// Each in the fewest digits that give the same float back.
  static std::string numberOf(float value);
  static std::string listOfFloats(std::span<const float> values);
  /// The members that start the JSON object of a text's result.
  std::string startOfItem(size_t index) const;
  /// Ends the list of results, and the answer.
  void writeUsage(Output &out) const;

  const ServedModel &served;
  std::vector<std::vector<float>> rows;

private:
  std::shared_ptr<Account> account;
  IngotRequestOptions options;
  std::optional<bool> truncates;
  uint64_t maxTokens = 0;
  std::optional<std::string> promptName;
  std::vector<Prompt> inputs;
  /// For each text, the tokens that truncation dropped.
  std::vector<size_t> cut;
};

/// Each reads the body of a request to its route, such as /v1/embeddings.
using PooledRoute = std::unique_ptr<PooledTexts>(Fields &fields, std::string_view key,
                                                 const ServedModel &served,
                                                 const std::shared_ptr<Account> &account);
PooledRoute readEmbeddings, readRerank, readClassify;

} // namespace ingot::serve
