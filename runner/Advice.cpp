#include "runner/Advice.h"

#include "runtime/support/Error.h"
#include "runtime/support/Spelling.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <array>

namespace ingot::runner {
namespace {

/// A flag of llama.cpp's. The advice is given if the program has the flag `ours`.
struct Habit {
  std::string_view theirs;
  std::string_view ours;
  std::string_view advice;
};

constexpr std::string_view ModelComesFirst = "the model is the first argument, without a flag; "
                                             "`ingot run` and `ingot serve` take a GGUF file";
constexpr std::string_view ContextIsExported = "the context is set on export, by --max-seq-length";
constexpr std::string_view GpuIsExported = "a GPU is chosen on export, by --device cuda";

constexpr auto Habits = std::to_array<Habit>({
    {"-m", "--help", ModelComesFirst},
    {"--model", "--help", ModelComesFirst},
    {"-p", "--prompt", "the prompt is -i; -p is top-p"},
    {"-t", "--threads", "the number of threads is --threads"},
    {"-c", "--help", ContextIsExported},
    {"--ctx-size", "--help", ContextIsExported},
    {"-ngl", "--help", GpuIsExported},
    {"--n-gpu-layers", "--help", GpuIsExported},
    {"--temp", "--temperature", "the temperature is -t or --temperature"},
    {"--n-predict", "--max-new-tokens", "the number of new tokens is --max-new-tokens"},
    {"-cnv", "--mode", "a conversation is -m chat"},
    {"-sys", "--system-prompt", "the system prompt is -y"},
});

/// What others call the length of a reply, which no slip of typing would lead to.
constexpr std::string_view NamesOfLength = "--max-tokens --max_tokens --max-length --num-predict";

/// The flags that only some modes read, and those modes.
constexpr auto FlagsOfModes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"-t --temperature -p --top-p --top-k --min-p --repeat-penalty --repeat-last-n -s --seed -n "
     "--steps --max-new-tokens --json-schema --stop --special --logprobs --prompt-cache",
     "generate chat"},
    {"-y --system-prompt --tools --chat-template-kwargs", "chat"},
    {"--tokens", "logits"},
    {"-o --output", "logits embed batch"},
    {"--batch-size", "logits embed batch bench"},
    {"--truncate --no-truncate --prompt-name", "embed"},
    {"--prompt-tokens --new-tokens --depth --repeat", "bench"},
    {"--json", "bench tokenize"},
    {"--profile", "generate chat logits embed bench"},
});

bool hasWord(std::string_view words, std::string_view word) {
  return concat(" ", words, " ").find(concat(" ", word, " ")) != std::string::npos;
}

/// Without -m there is a reply, of a chat or not.
std::string modeIn(std::span<const std::string> words) {
  for (size_t at = 0; at < words.size(); ++at) {
    if ((words[at] == "-m" || words[at] == "--mode") && at + 1 < words.size())
      return lowerCase(words[at + 1]);
    if (words[at].starts_with("--mode="))
      return lowerCase(words[at].substr(words[at].find('=') + 1));
  }
  return "chat";
}

/// For the two flags that mean something else here.
bool isTheirValue(std::string_view flag, const std::string &value) {
  if (flag == "-m")
    return value.find_first_of("./") != std::string::npos;
  return flag == "-p" && value.find_first_not_of("0123456789.eE+-") != std::string::npos;
}

} // namespace

bool isReadInMode(std::string_view flag, std::string_view mode) {
  return std::ranges::none_of(FlagsOfModes, [&](const auto &row) {
    return hasWord(row.first, flag) && !hasWord(row.second, mode);
  });
}

std::string adviseOnFlags(std::span<const std::string> words, std::span<const std::string> flags) {
  const auto has = [&](std::string_view flag) { return std::ranges::count(flags, flag) != 0; };
  std::vector<std::string> atHand(flags.begin(), flags.end());
  if (has("--mode"))
    std::erase_if(atHand, [mode = modeIn(words)](const std::string &flag) {
      return !isReadInMode(flag, mode);
    });
  const auto offers = [&](std::string_view flag) { return std::ranges::count(atHand, flag) != 0; };
  std::string advice;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string flag = words[at].substr(0, words[at].find('='));
    if (has(flag) && !(at + 1 < words.size() && isTheirValue(flag, words[at + 1])))
      continue;
    if (const auto *habit = std::ranges::find(Habits, flag, &Habit::theirs);
        habit != Habits.end() && offers(habit->ours)) {
      advice += concat("\nhint: for llama.cpp's ", flag, ": ", habit->advice);
    } else if (flag.starts_with('-') && flag.size() > 3) {
      const bool meansLength = hasWord(NamesOfLength, flag) && offers("--max-new-tokens");
      if (const auto nearest = meansLength ? "--max-new-tokens" : nearestTo(flag, atHand))
        advice += concat("\nhint: there is no ", flag, "; did you mean '", *nearest, "'?");
    }
  }
  return advice;
}

} // namespace ingot::runner
