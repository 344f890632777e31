#pragma once

#include "runner/service/Metrics.h"

namespace ingot::serve {

/// The choices of a completion as they grow, and the answer that is written of them.
class Progress {
public:
  /// Throws Refusal if the answer is sure to outgrow the account.
  Progress(const Completion &completion, const ServedModel &served, const Account &account,
           Metrics &metrics, Output &output);

  void begin();
  /// Waits briefly for news. A stream's is written at once.
  void advance(Dispatcher::Job &job);
  bool isFinished() const;
  /// Writes the last events of a stream, or else the whole answer.
  void finish();
  /// Writes the event with which a stream breaks off.
  void fail(const Refusal &refusal) { response->fail(refusal); }
  std::string_view keepAliveEvent() const { return response->keepAliveEvent(); }

private:
  void apply(Update update);

  const Completion &completion;
  Metrics &metrics;
  std::unique_ptr<Response> response;
  const std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  std::vector<ChoiceText> choices;
  bool hasToken = false;
};

} // namespace ingot::serve
