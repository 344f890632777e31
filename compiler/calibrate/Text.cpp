#include "compiler/calibrate/Text.h"

#include "runtime/support/MappedFile.h"
#include "runtime/text/ChatTemplate.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

#include <random>

namespace ingot::calibration {
namespace {

/// A short text is still cut into so many, as long as they keep this length.
constexpr int64_t LeastSequences = 8;
constexpr int64_t LeastLength = 128;

// Left to itself, a chat model writes little code, and a random start seldom leads to a chat.
constexpr std::array Requests = {"Tell me a story.",
                                 "Explain a scientific idea.",
                                 "Make up a maths problem and solve it.",
                                 "Write a short program, and say how it works.",
                                 "What should I know about some event in history?",
                                 "Help me to plan my week.",
                                 "Draft a letter.",
                                 "Compare two things that are often confused."};
constexpr std::array CodeOpenings = {"import ", "#include <", "def ",  "function ",
                                     "class ",  "package ",   "/**\n", "#!/bin/"};

/// A quarter are requests, a quarter code, and the rest start from a random token.
Ids openingOf(const Checkpoint &checkpoint, size_t number, std::mt19937_64 &random) {
  const auto any = static_cast<int32_t>(random() % checkpoint.config.vocabSize);
  if (checkpoint.tokenizer.empty())
    return {any};
  const Tokenizer tokenizer(checkpoint.tokenizer);
  if (number % 4 == 0 && !checkpoint.chatTemplate.empty()) {
    const ChatMessage request{"user", Requests.at(number / 4 % Requests.size())};
    try {
      return ChatTemplate(checkpoint.chatTemplate, tokenizer).encode({&request, 1});
    } catch (const Error &) {
      // A template that we cannot render is no reason to refuse an export.
      return tokenizer.encode(request.content);
    }
  }
  if (number % 4 == 1)
    return tokenizer.encode(
        llvm::StringRef(CodeOpenings.at(number / 4 % CodeOpenings.size())).rtrim(' '));
  Ids ids = tokenizer.encode("");
  ids.push_back(any);
  return ids;
}

std::vector<Start> planSampling(const Checkpoint &checkpoint, const Calibration &calibration,
                                int64_t length) {
  std::mt19937_64 random(calibration.seed);
  std::vector<Start> starts((calibration.tokens + length - 1) / length);
  for (const auto [number, start] : llvm::enumerate(starts)) {
    start.ids = openingOf(checkpoint, number, random);
    start.ids.resize(std::min<size_t>(start.ids.size(), (length + 1) / 2));
    start.newTokens = length - start.ids.size();
    start.seed = random();
  }
  return starts;
}

/// Of a text that is longer than needed, the sequences are spread over all of it.
std::vector<Start> readText(const Checkpoint &checkpoint, const Calibration &calibration,
                            int64_t length, const Notify &notify) {
  const std::string &path = calibration.textPath;
  if (checkpoint.tokenizer.empty())
    fail("the model has no tokenizer to read ", path, " with; give --tokenizer-path");
  const Tokenizer tokenizer(checkpoint.tokenizer);
  const Ids ids = tokenizer.encode(readTextFile(path), {.addBos = false, .parseSpecial = true});
  if (ids.empty())
    fail(path, " gives no tokens to calibrate on");
  if (const int32_t id = std::ranges::max(ids); id >= checkpoint.config.vocabSize)
    fail(path, " gives the token ", id, ", but the vocabulary has ", checkpoint.config.vocabSize);
  const int64_t count = std::ssize(ids);
  if (count < calibration.tokens)
    notify(concat(path, " has only ", count, " of the ", calibration.tokens,
                  " tokens that calibration could use"));

  const Ids lead = length > 1 ? tokenizer.encode("") : Ids();
  const int64_t fresh = length - std::ssize(lead);
  std::vector<Start> text((std::min(count, calibration.tokens) + fresh - 1) / fresh, {.ids = lead});
  for (int64_t number = 0; number < std::ssize(text); ++number) {
    const int64_t first = number * std::max(fresh, count / std::ssize(text));
    llvm::append_range(text[number].ids,
                       std::span(ids).subspan(first, std::min(fresh, count - first)));
  }
  return text;
}

} // namespace

std::vector<Start> planText(const Checkpoint &checkpoint, const Calibration &calibration,
                            const Notify &notify) {
  const int64_t length =
      std::min({std::clamp(calibration.tokens / LeastSequences, LeastLength, SequenceLength),
                checkpoint.config.contextLength, calibration.tokens});
  return calibration.textPath.empty() ? planSampling(checkpoint, calibration, length)
                                      : readText(checkpoint, calibration, length, notify);
}

int64_t tokensIn(const Text &text) {
  return llvm::sum_of(llvm::map_range(text, [](const Ids &ids) { return std::ssize(ids); }));
}

std::string spell(const Text &text, const Checkpoint &checkpoint) {
  const Tokenizer tokenizer(checkpoint.tokenizer);
  std::string spelling;
  for (const Ids &ids : text)
    for (const int32_t id : ids)
      spelling += tokenizer.piece(id);
  return spelling;
}

} // namespace ingot::calibration
