#include "runner/Advice.h"

#include "runtime/support/Error.h"
#include "runtime/support/Spelling.h"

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

/// For the two flags that mean something else here.
bool isTheirValue(std::string_view flag, const std::string &value) {
  if (flag == "-m")
    return value.find_first_of("./") != std::string::npos;
  return flag == "-p" && value.find_first_not_of("0123456789.eE+-") != std::string::npos;
}

} // namespace

std::string adviseOnFlags(std::span<const std::string> words, std::span<const std::string> flags) {
  const auto has = [&](std::string_view flag) { return std::ranges::count(flags, flag) != 0; };
  std::string advice;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string flag = words[at].substr(0, words[at].find('='));
    if (has(flag) && !(at + 1 < words.size() && isTheirValue(flag, words[at + 1])))
      continue;
    if (const auto *habit = std::ranges::find(Habits, flag, &Habit::theirs);
        habit != Habits.end() && has(habit->ours)) {
      advice += concat("\nhint: for llama.cpp's ", flag, ": ", habit->advice);
    } else if (flag.starts_with('-') && flag.size() > 3) {
      if (const auto nearest = nearestTo(flag, flags))
        advice += concat("\nhint: there is no ", flag, "; did you mean '", *nearest, "'?");
    }
  }
  return advice;
}

} // namespace ingot::runner
