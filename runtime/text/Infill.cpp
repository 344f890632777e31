#include "runtime/text/Infill.h"

#include "runtime/support/Failures.h"
#include "runtime/text/StopTokens.h"
#include "runtime/text/encode/MarkedText.h"

#include <array>

namespace ingot {
namespace {

using Ids = std::vector<int32_t>;

/// The prompt is each marker followed by its text, and then `middle`. A format without that last
/// marker puts the suffix first, so that the model simply goes on from the prefix.
struct InfillFormat {
  std::string_view prefix, suffix, middle;
};

constexpr auto Formats = std::to_array<InfillFormat>({
    {"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"},    // Qwen, CodeGemma
    {"<fim_prefix>", "<fim_suffix>", "<fim_middle>"},          // StarCoder, Granite
    {"<fim-prefix>", "<fim-suffix>", "<fim-middle>"},          // SantaCoder
    {"<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"},    // DeepSeek
    {"<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"}, // GLM
    {"▁<PRE>", "▁<SUF>", "▁<MID>"},                            // Code Llama
    {"[PREFIX]", "[SUFFIX]"},                                  // Codestral
});
constexpr auto RepositoryMarkers =
    std::to_array<std::string_view>({"<|repo_name|>", "<repo_name>"});
constexpr auto FileMarkers =
    std::to_array<std::string_view>({"<|file_sep|>", "<file_sep>", "<|file_separator|>"});

const InfillFormat *findFormat(const Tokenizer &tokenizer) {
  const auto has = [&](std::string_view marker) {
    return marker.empty() || tokenizer.findAddedToken(marker);
  };
  const auto *format = std::ranges::find_if(Formats, [&](const InfillFormat &each) {
    return has(each.prefix) && has(each.suffix) && has(each.middle);
  });
  return format == Formats.end() ? nullptr : format;
}

std::optional<int32_t> findAny(const Tokenizer &tokenizer,
                               std::span<const std::string_view> spellings) {
  for (const std::string_view spelling : spellings)
    if (const auto id = tokenizer.findAddedToken(spelling))
      return id;
  return std::nullopt;
}

Ids encodePlain(const Tokenizer &tokenizer, std::string_view text) {
  return tokenizer.encode(MarkedText(text, Origin::Outsider));
}

/// SentencePiece puts a space before a text, which a suffix must not get. So a line break takes it.
Ids encodeWithoutSpace(const Tokenizer &tokenizer, std::string_view text) {
  const Ids lead = encodePlain(tokenizer, "\n");
  if (lead.size() < 2)
    return encodePlain(tokenizer, text);
  Ids ids = encodePlain(tokenizer, concat("\n", text));
  ids.erase(ids.begin(), std::ranges::mismatch(ids, lead).in1);
  return ids;
}

void append(Ids &ids, const Ids &more) { ids.insert(ids.end(), more.begin(), more.end()); }

/// As a repository is laid out for training. We do not know its name, nor that of the last file.
void appendFiles(Ids &ids, const Tokenizer &tokenizer, std::span<const ContextFile> files) {
  const std::optional<int32_t> separator = findAny(tokenizer, FileMarkers);
  if (const auto repository = findAny(tokenizer, RepositoryMarkers); repository && separator) {
    ids.push_back(*repository);
    append(ids, encodePlain(tokenizer, "project\n"));
  }
  for (const ContextFile &file : files) {
    if (separator)
      ids.push_back(*separator);
    append(ids, encodePlain(tokenizer, separator ? concat(file.name, "\n", file.text)
                                                 : concat(file.text, "\n\n")));
  }
  if (separator) {
    ids.push_back(*separator);
    append(ids, encodePlain(tokenizer, "file\n"));
  }
}

} // namespace

Ids encodeInfill(const Tokenizer &tokenizer, std::string_view prefix, std::string_view suffix,
                 std::span<const ContextFile> files) {
  const InfillFormat *format = findFormat(tokenizer);
  if (format == nullptr)
    failAs<Unsupported>("the model has no tokens for filling in the middle, such as ",
                        Formats[0].prefix);
  Ids ids = tokenizer.encode("", {.addBos = true});
  if (!files.empty())
    appendFiles(ids, tokenizer, files);
  const auto add = [&](std::string_view marker, const Ids &text) {
    ids.push_back(*tokenizer.findAddedToken(marker));
    append(ids, text);
  };
  if (format->middle.empty()) {
    add(format->suffix, encodeWithoutSpace(tokenizer, suffix));
    add(format->prefix, encodePlain(tokenizer, prefix));
  } else {
    add(format->prefix, encodePlain(tokenizer, prefix));
    add(format->suffix, encodeWithoutSpace(tokenizer, suffix));
    add(format->middle, {});
  }
  return ids;
}

Ids findInfillMarkers(const Tokenizer &tokenizer) {
  Ids ids = findFileBreakIds(tokenizer);
  std::vector<std::string_view> spellings(FileMarkers.begin(), FileMarkers.end());
  if (const InfillFormat *format = findFormat(tokenizer))
    spellings.insert(spellings.end(), {format->prefix, format->suffix, format->middle});
  for (const std::string_view spelling : spellings)
    if (const auto id = tokenizer.findAddedToken(spelling))
      ids.push_back(*id);
  return ids;
}

} // namespace ingot
