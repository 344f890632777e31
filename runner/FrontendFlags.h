// The flags of the generate and chat front ends. They are inline because every source file that
// includes CLI11 is slow to compile: include this where a tool already does.
#pragma once

#include "runner/Advice.h"
#include "runner/Frontend.h"
#include "runtime/support/Error.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <map>

namespace ingot::runner {

/// Every spelling of the flags, with its dashes.
inline std::vector<std::string> flagsOf(const CLI::App &app) {
  std::vector<std::string> flags;
  for (const CLI::Option *option : app.get_options()) {
    for (const std::string &name : option->get_lnames())
      flags.push_back("--" + name);
    for (const std::string &name : option->get_snames())
      flags.push_back("-" + name);
  }
  return flags;
}

/// Fails with the parser's message and with advice. `app` is the command that was being parsed.
[[noreturn]] inline void refuseUsage(const CLI::App &app, const CLI::ParseError &error, int argc,
                                     char **argv) {
  fail(error.what(), "; --help lists the flags",
       adviseOnFlags(std::vector<std::string>(argv + 1, argv + argc), flagsOf(app)));
}

/// Adds an option that takes a decimal whole number of at least `least`. CLI11 alone would read
/// "010" as octal and wrap "-1" around.
template <typename Number = uint32_t, typename Target>
CLI::Option *addCount(CLI::App &app, const std::string &names, Target &target,
                      const std::string &help, Number least = 0) {
  const auto assign = [&target, names, least](const std::string &text) {
    Number value = 0;
    const char *end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc() || stop != end || value < least)
      throw CLI::ValidationError(names, "expected a whole number from " + std::to_string(least) +
                                            " to " + std::to_string(static_cast<Number>(-1)) +
                                            ", not '" + text + "'");
    target = value;
  };
  return app.add_option_function<std::string>(names, assign, help)->type_name("N");
}

/// Adds an option that takes a real number. One too small for a float is kept from becoming 0,
/// which would turn its setting off.
inline CLI::Option *addReal(CLI::App &app, const std::string &names, std::optional<float> &target,
                            const std::string &help) {
  const auto assign = [&target, names](const std::string &text) {
    constexpr float Smallest = std::numeric_limits<float>::min();
    char *stop = nullptr;
    errno = 0;
    const float value = std::strtof(text.c_str(), &stop);
    const bool underflows = errno == ERANGE && std::abs(value) < Smallest;
    if (text.empty() || *stop != '\0')
      throw CLI::ValidationError(names, "expected a number, not '" + text + "'");
    target = underflows ? std::copysign(Smallest, value) : value;
  };
  return app.add_option_function<std::string>(names, assign, help)->type_name("X");
}

inline uint64_t parseSize(const std::string &flag, const std::string &text) {
  const std::map<std::string, int> shifts = {{"", 0},     {"b", 0},    {"kib", 10},
                                             {"mib", 20}, {"gib", 30}, {"tib", 40}};
  double number = -1;
  const char *end = text.data() + text.size();
  const char *stop = std::from_chars(text.data(), end, number, std::chars_format::fixed).ptr;
  const auto unit = shifts.find(CLI::ignore_space(CLI::ignore_case({stop, end})));
  const double bytes = unit == shifts.end() ? -1 : std::ldexp(number, unit->second);
  if (!(bytes >= 0 && bytes < 0x1p63))
    throw CLI::ValidationError(flag, "expected bytes, or a number with KiB, MiB or GiB, not '" +
                                         text + "'");
  return static_cast<uint64_t>(bytes);
}

/// Adds an option that takes bytes, or a number with a unit.
inline CLI::Option *addSize(CLI::App &app, const std::string &flag, std::optional<uint64_t> &target,
                            const std::string &help) {
  const auto assign = [&target, flag](const std::string &text) { target = parseSize(flag, text); };
  return app.add_option_function<std::string>(flag, assign, help)->type_name("SIZE");
}

/// For a model that is exported.
inline void addCodeFlags(CLI::App &app, FrontendOptions &options) {
  app.add_option("--variant", options.variant, "The code to run; default: the best");
  app.add_flag("--host-experts", options.hostExperts,
               "On a GPU, keep the experts in the host's memory; default: if they do not fit");
}

inline void addSpeculationFlags(CLI::App &app, FrontendOptions &options) {
  // In the order of their numbers.
  static const std::vector<std::string> Kinds = {"off", "lookup", "draft", "auto"};
  const auto assign = [&options](const std::string &name) {
    options.speculate = std::ranges::find(Kinds, name) - Kinds.begin();
  };
  app.add_option_function<std::string>(
         "--speculate", assign,
         "Guess tokens from the text so far or with the draft model; default: auto")
      ->transform(CLI::IsMember(Kinds, CLI::ignore_case));
  app.add_flag("--gumbel", options.usesGumbel,
               "Draw tokens in a way that a draft model guesses better; a seed gives other text");
}

/// What generate and chat have in common.
inline void addSamplingFlags(CLI::App &app, FrontendOptions &options) {
  const IngotRequestOptions &fallback = options.defaultSampling;
  const auto withDefault = [](const char *help, auto value) {
    return concat(help, "; default: the model's, or ", value);
  };
  addReal(app, "-t,--temperature", options.temperature,
          withDefault("0 is greedy", fallback.temperature));
  addReal(app, "-p,--top-p", options.topP,
          withDefault("Keep the likeliest tokens up to this total", fallback.top_p));
  addCount(app, "--top-k", options.topK,
           withDefault("Keep the N likeliest tokens, or all for 0", fallback.top_k));
  addReal(app, "--min-p", options.minP,
          withDefault("Drop tokens below this share of the likeliest", fallback.min_p));
  addReal(app, "--repeat-penalty", options.repeatPenalty,
          withDefault("Above 1, discourages recent tokens", fallback.repeat_penalty));
  addCount(app, "--repeat-last-n", options.repeatWindow,
           withDefault("How many count as recent, or all for 0", fallback.repeat_window));
  addCount<uint64_t>(app, "-s,--seed", options.seed, "Default: a random one, which is printed");
  addCount(app, "-n,--steps", options.steps, "Positions, the prompt included; 0 is the context");
  addCount(app, "--max-new-tokens", options.maxNewTokens,
           "Default, without -n: " + std::to_string(fallback.max_new_tokens), 1U);
  addSpeculationFlags(app, options);
  app.add_option("--json-schema", options.schemaPath,
                 "A schema that the reply must fit: JSON, or a file of it");
  app.add_option("--stop", options.stops, "End the reply before this text; may be repeated")
      ->allow_extra_args(false);
  app.add_flag("--special", options.showsControlTokens, "Print control tokens too");
  addCount(app, "--logprobs", options.topLogprobs,
           "Report each token's log-probability, and those of the N likeliest");
  app.add_option("--prompt-cache", options.promptCachePath,
                 "A file that keeps the prompt's state for the next run");
  addSize(app, "--kv-memory", options.kvMemory,
          "For the KV cache: bytes, KiB, MiB or GiB; default: one context, or what a GPU has free");
  addCount(app, "--threads", options.threads, "Default: the cores that this process may use");
}

inline void addPromptFlags(CLI::App &app, FrontendOptions &options) {
  CLI::Option *prompt = app.add_option_function<std::string>(
      "-i,--prompt", [&options](const std::string &text) { options.prompt = text; },
      "The text to continue, or a chat's first turn; default: what is piped in");
  app.add_option("-f,--prompt-file", options.promptPath, "A file with that text")->excludes(prompt);
}

inline void addChatFlags(CLI::App &app, FrontendOptions &options) {
  app.add_option_function<std::string>(
      "-y,--system-prompt", [&options](const std::string &text) { options.systemPrompt = text; },
      "The system prompt of a chat");
  app.add_option("--image", options.imagePaths,
                 "A PNG, JPEG, WebP or GIF file to show the model; may be repeated")
      ->allow_extra_args(false);
  app.add_option("--chat-template", options.chatTemplatePath,
                 "A Jinja file to use instead of the model's own template");
  app.add_option("--chat-template-kwargs", options.templateVariables,
                 R"(Variables for the template, such as {"enable_thinking": false})");
  app.add_option("--tools", options.toolsPath,
                 "Functions that the model may call: JSON, or a file of it");
}

} // namespace ingot::runner
