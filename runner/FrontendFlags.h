// The flags of the generate and chat front ends. They are inline because every source file that
// includes CLI11 is slow to compile: include this where a tool already does.
#pragma once

#include "runner/Frontend.h"

#include <CLI/CLI.hpp>

#include <charconv>

namespace ingot::runner {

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

/// What generate and chat have in common.
inline void addSamplingFlags(CLI::App &app, FrontendOptions &options) {
  app.add_option("-t,--temperature", options.temperature, "0 is greedy")->capture_default_str();
  app.add_option("-p,--top-p", options.topP, "Keep the likeliest tokens up to this total")
      ->capture_default_str();
  addCount(app, "--top-k", options.topK, "Keep the N likeliest tokens; 0 keeps all");
  app.add_option("--min-p", options.minP, "Drop tokens below this share of the likeliest");
  app.add_option("--repeat-penalty", options.repeatPenalty, "Above 1, discourages recent tokens");
  addCount(app, "--repeat-last-n", options.repeatWindow, "How many count as recent (64); 0 is all");
  addCount<uint64_t>(app, "-s,--seed", options.seed, "Default: a random one, which is printed");
  addCount(app, "-n,--steps", options.steps, "Positions, the prompt included; 0 is the context");
  addCount(app, "--max-new-tokens", options.maxNewTokens,
           "Default, without -n: " + std::to_string(options.defaultNewTokens), 1U);
  app.add_option("--speculate", options.speculate, "Draft tokens from the text so far")
      ->transform(CLI::IsMember({"off", "lookup"}, CLI::ignore_case));
  addCount(app, "--threads", options.threads, "Default: the cores that this process may use");
}

inline void addPromptFlags(CLI::App &app, FrontendOptions &options) {
  CLI::Option *prompt = app.add_option("-i,--prompt", options.prompt, "The text to continue");
  app.add_option("-f,--prompt-file", options.promptPath, "A file with that text")->excludes(prompt);
}

inline void addChatFlags(CLI::App &app, FrontendOptions &options) {
  app.add_option_function<std::string>(
      "-y,--system-prompt", [&options](const std::string &text) { options.systemPrompt = text; },
      "The system prompt of a chat");
  app.add_option("--chat-template", options.chatTemplatePath,
                 "A Jinja file to use instead of the model's own template");
}

} // namespace ingot::runner
