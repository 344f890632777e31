#include "compiler/calibrate/Text.h"

#include "runtime/support/MappedFile.h"
#include "runtime/text/ChatTemplate.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

#include "compiler/format/Passage.h"
#include <cmath>
#include <random>

namespace ingot::calibration {
namespace {

/// A short text is still cut into so many, as long as they keep this length.
constexpr int64_t LeastSequences = 16;
constexpr int64_t LeastLength = 128;

// Left to itself, a chat model writes little but English prose, and a random start seldom leads to
// a chat. Each list has the commonest kinds first, since a short text takes only those.
constexpr std::array Requests = {"Tell me a story.",
                                 "Make up a maths problem and solve it.",
                                 "How do I set up a web server? Give the commands.",
                                 "Explain a scientific idea.",
                                 "What should I know about some event in history?",
                                 "Write a short program, and say how it works.",
                                 "Draft a letter.",
                                 "Compare two things that are often confused."};
constexpr std::array Programs = {"import",  "#include <", "function", "#!/bin/",
                                 "package", "/**\n",      "class",    "{\n  \""};
constexpr std::array Documents = {
    "# Configuration\n\nThe", "It was late when",      "Abstract\n\nWe",         "LONDON -",
    "NAME\n      ",           "I have been trying to", "Section 4. The parties", "| Name |"};
constexpr std::array OtherLanguages = {
    "La historia de la ciudad", "今天我们来介绍", "Il existe plusieurs", "В последние годы",
    "Secondo gli esperti,",     "この記事では",   "O governo anunciou",  "في السنوات الأخيرة"};

std::optional<Tokenizer> tokenizerOf(const Checkpoint &checkpoint) {
  if (checkpoint.tokenizer.empty())
    return std::nullopt;
  return std::make_optional<Tokenizer>(checkpoint.tokenizer);
}

Ids encodeRequest(const Checkpoint &checkpoint, const Tokenizer &tokenizer, const char *text) {
  const ChatMessage request{"user", text};
  try {
    if (!checkpoint.chatTemplate.empty())
      return ChatTemplate(checkpoint.chatTemplate, tokenizer).encode({&request, 1});
  } catch (const Error &) { // NOLINT(bugprone-empty-catch)
    // A template that we cannot render is no reason to refuse an export.
  }
  return tokenizer.encode(text);
}

/// A request, a program, a document, another language and a random token take turns.
Ids openingOf(const Checkpoint &checkpoint, const std::optional<Tokenizer> &tokenizer,
              size_t number, std::mt19937_64 &random) {
  constexpr size_t Kinds = 5;
  const auto any = static_cast<int32_t>(random() % checkpoint.config.vocabSize);
  if (!tokenizer)
    return {any};
  const auto next = [&](const auto &list) { return list.at(number / Kinds % list.size()); };
  switch (number % Kinds) {
  case 0:
    return encodeRequest(checkpoint, *tokenizer, next(Requests));
  case 1:
    return tokenizer->encode(next(Programs));
  case 2:
    return tokenizer->encode(next(Documents));
  case 3:
    return tokenizer->encode(next(OtherLanguages));
  default:
    Ids ids = tokenizer->encode("");
    ids.push_back(any);
    return ids;
  }
}

std::vector<Start> planSampling(const Checkpoint &checkpoint, const Calibration &calibration,
                                int64_t length) {
  const std::optional<Tokenizer> tokenizer = tokenizerOf(checkpoint);
  std::mt19937_64 random(calibration.seed);
  std::vector<Start> starts((calibration.tokens + length - 1) / length);
  for (const auto [number, start] : llvm::enumerate(starts)) {
    start.ids = openingOf(checkpoint, tokenizer, number, random);
    // What a template puts between its first token and the request can be long.
    if (const int64_t most = (length + 1) / 2; std::ssize(start.ids) > most)
      start.ids.erase(start.ids.begin() + 1, start.ids.end() - (most - 1));
    start.newTokens = length - start.ids.size();
    start.seed = random();
  }
  return starts;
}

/// For a model that cannot write: runs of a passage's tokens, between others that are drawn as
/// often as their ids suggest. Vocabularies are mostly in the order of frequency.
Ids inventIds(const Checkpoint &checkpoint, const Calibration &calibration) {
  constexpr size_t RunLength = 6;
  const std::optional<Tokenizer> tokenizer = tokenizerOf(checkpoint);
  const Ids passage = tokenizer ? tokenizer->encode(Passage, {.addBos = false}) : Ids();
  std::mt19937_64 random(calibration.seed);
  Ids ids;
  while (std::ssize(ids) < calibration.tokens) {
    if (passage.size() > RunLength)
      llvm::append_range(
          ids, std::span(passage).subspan(random() % (passage.size() - RunLength), RunLength));
    for (size_t count = 0; count < RunLength; ++count) {
      const double share = static_cast<double>(random() % 65536) / 65536;
      const auto id = static_cast<int32_t>(share * share * checkpoint.config.vocabSize);
      if (!tokenizer || !tokenizer->isControl(id))
        ids.push_back(id);
    }
  }
  return ids;
}

/// Each sequence starts as a prompt does or, if the model writes nothing, is framed as its texts
/// are. Of more ids than are needed, the sequences are spread over all.
std::vector<Start> cutIntoSequences(const Checkpoint &checkpoint, const Ids &ids, int64_t tokens,
                                    int64_t length) {
  Ids lead = checkpoint.tokenizer.empty() ? Ids() : Tokenizer(checkpoint.tokenizer).encode("");
  Ids closing;
  for (const FramePiece piece : llvm::reverse(checkpoint.task.frames.single)) {
    if (piece.id < 0 || checkpoint.config.hasLogits())
      break;
    closing.insert(closing.begin(), piece.id);
  }
  if (std::ssize(lead) + std::ssize(closing) >= length)
    lead = closing = {};
  const int64_t count = std::ssize(ids);
  const int64_t fresh = length - std::ssize(lead) - std::ssize(closing);
  std::vector<Start> text((std::min(count, tokens) + fresh - 1) / fresh, {.ids = lead});
  for (int64_t number = 0; number < std::ssize(text); ++number) {
    const int64_t first = number * std::max(fresh, count / std::ssize(text));
    llvm::append_range(text[number].ids,
                       std::span(ids).subspan(first, std::min(fresh, count - first)));
    llvm::append_range(text[number].ids, closing);
  }
  return text;
}

Ids readText(const Checkpoint &checkpoint, const Calibration &calibration, const Notify &notify) {
  const std::string &path = calibration.textPath;
  if (checkpoint.tokenizer.empty())
    fail("the model has no tokenizer to read ", path, " with; give --tokenizer-path");
  const Tokenizer tokenizer(checkpoint.tokenizer);
  Ids ids = tokenizer.encode(readTextFile(path), {.addBos = false, .parseSpecial = true});
  if (ids.empty())
    fail(path, " gives no tokens to calibrate on");
  if (const int32_t id = std::ranges::max(ids); id >= checkpoint.config.vocabSize)
    fail(path, " gives the token ", id, ", but the vocabulary has ", checkpoint.config.vocabSize);
  const int64_t count = std::ssize(ids);
  if (count < calibration.tokens)
    notify(concat(path, " has only ", count, " of the ", calibration.tokens,
                  " tokens that calibration could use"));

  return ids;
}

} // namespace

std::vector<Start> planText(const Checkpoint &checkpoint, const Calibration &calibration,
                            const Notify &notify) {
  const int64_t length =
      std::min({std::clamp(calibration.tokens / LeastSequences, LeastLength, SequenceLength),
                checkpoint.config.contextLength, calibration.tokens});
  if (calibration.textPath.empty() && checkpoint.config.hasLogits())
    return planSampling(checkpoint, calibration, length);
  return cutIntoSequences(checkpoint,
                          calibration.textPath.empty() ? inventIds(checkpoint, calibration)
                                                       : readText(checkpoint, calibration, notify),
                          calibration.tokens, length);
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
