#pragma once

#include "runner/models/Dispatcher.h"
#include "runner/protocols/Endpoint.h"

namespace ingot::serve {

/// A request whose texts each give one row of numbers: an embedding, or scores.
class PooledTexts {
public:
  PooledTexts(const PooledTexts &) = delete;
  PooledTexts &operator=(const PooledTexts &) = delete;
  virtual ~PooledTexts() = default;

  /// Throws ClientGone as soon as `isAbandoned`.
  void compute(Dispatcher &dispatcher, const std::shared_ptr<Account> &account,
               const std::function<bool()> &isAbandoned);
  virtual void write(Output &out) const = 0;

  Usage usage;

protected:
  /// Reads the fields that all such requests have. `flags` are those of the engine's requests.
  /// Throws Refusal, as does `add`.
  PooledTexts(const Incoming &in, uint32_t flags);

  /// The list at `field`, within the limit of its length.
  static std::span<const Json> inputsAt(Fields &fields, const char *field);
  /// `field` is the list that it comes from.
  void add(const char *field, const std::string &text, const std::string *second = nullptr);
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
  IngotRequestOptions options;
  std::optional<bool> truncates;
  uint64_t maxTokens = 0;
  std::optional<std::string> promptName;
  std::vector<Prompt> inputs;
  /// For each text, the tokens that truncation dropped.
  std::vector<size_t> cut;
};

} // namespace ingot::serve
