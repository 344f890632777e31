// The answer of /infill. A stream has the text in pieces, and then the same last object without it.
#include "runner/protocols/llamacpp/LlamaCpp.h"
#include "runtime/support/Text.h"

namespace ingot::serve {
namespace {

using Clock = std::chrono::steady_clock;
/// Keys, and their values as JSON.
using Members = std::vector<std::pair<std::string, std::string>>;

std::string objectOf(const Members &members) {
  return "{" +
         listed(members,
                [](const auto &member) { return literal(member.first) + ":" + member.second; }) +
         "}";
}

void addTiming(Members &members, const char *phase, size_t tokens,
               std::chrono::duration<double> taken) {
  members.emplace_back(concat(phase, "_n"), concat(tokens));
  members.emplace_back(concat(phase, "_ms"), concat(taken.count() * 1e3));
  members.emplace_back(concat(phase, "_per_second"),
                       concat(taken.count() > 0 ? static_cast<double>(tokens) / taken.count() : 0));
}

class InfillResponse : public Response {
public:
  InfillResponse(const Completion &completion, const ServedModel &served, Output &out,
                 const InfillOptions &options)
      : completion(completion), served(served), out(out), options(options) {}

  void whole(std::span<const Delta>, const Usage &usage) override { out << lastObject(usage); }
  void firstEvents() override {}

  void deltaEvent(size_t, const Delta &delta) override {
    firstToken = firstToken.value_or(Clock::now());
    for (const char character : delta.joined(INGOT_PART_TEXT))
      if (!hasEnded())
        add(character);
    if (!hasEnded() && delta.ending != Ending::None) {
      text += heldIndent.value_or("");
      stopString = delta.stopString;
      const char *ownType = delta.ending == Ending::StopString ? "word" : "eos";
      stopType = delta.ending == Ending::Length ? "limit" : ownType;
    }
    if (completion.stream && !text.empty())
      out << concat(R"(data: {"content":)", literal(std::exchange(text, "")),
                    ",\"stop\":false}\n\n");
  }

  void lastEvents(const Usage &usage) override { out << "data: " << lastObject(usage) << "\n\n"; }
  void fail(const Refusal &refusal) override {
    out << "data: " << llamaCpp().errorJson(refusal) << "\n\n";
  }

  bool watchesText() const override { return true; }
  bool hasEnded() const override { return stopType != nullptr; }

private:
  void add(char character) {
    if (heldIndent && (character == ' ' || character == '\t')) {
      *heldIndent += character;
      return;
    }
    const bool endsLine = character == '\n' || character == '\r';
    if (heldIndent && !endsLine && heldIndent->size() < options.leastIndent) {
      stopType = "limit";
      return;
    }
    text.append(std::exchange(heldIndent, std::nullopt).value_or("")).push_back(character);
    if (character != '\n')
      return;
    heldIndent = "";
    if (options.patience.count() != 0 && Clock::now() - *firstToken > options.patience)
      stopType = "limit";
  }

  std::string lastObject(const Usage &usage) const {
    Members timings = {{"cache_n", concat(usage.reusedTokens)}};
    addTiming(timings, "prompt", usage.promptTokens - usage.reusedTokens,
              firstToken.value_or(start) - start);
    addTiming(timings, "predicted", usage.newTokens, Clock::now() - firstToken.value_or(start));
    Members members = {{"content", literal(text)},
                       {"stop", "true"},
                       {"model", literal(served.name)},
                       {"stop_type", literal(stopType)},
                       {"stopping_word", literal(stopString)},
                       {"tokens_evaluated", concat(usage.promptTokens)},
                       {"tokens_cached", concat(usage.reusedTokens)},
                       {"tokens_predicted", concat(usage.newTokens)},
                       {"truncated", "false"},
                       {"timings", objectOf(timings)}};
    if (options.fields.empty())
      return objectOf(members);
    for (const auto &[key, value] : timings)
      members.emplace_back("timings/" + key, value);
    std::erase_if(members, [&](const auto &member) {
      return std::ranges::count(options.fields, member.first) == 0;
    });
    return objectOf(members);
  }

  const Completion &completion;
  const ServedModel &served;
  Output &out;
  const InfillOptions &options;
  const Clock::time_point start = Clock::now();
  std::optional<Clock::time_point> firstToken;
  /// What has yet to be sent.
  std::string text;
  /// That of a line which has nothing else so far.
  std::optional<std::string> heldIndent;
  const char *stopType = nullptr;
  std::string stopString;
};

} // namespace

std::unique_ptr<Response> makeInfillResponse(const Completion &completion,
                                             const ServedModel &served, Output &out,
                                             const InfillOptions &options) {
  return std::make_unique<InfillResponse>(completion, served, out, options);
}

} // namespace ingot::serve
