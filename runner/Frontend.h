// The generate and chat front ends, shared by `ingot-run` and `ingot`. They use only ingot.h, and
// refuse by throwing ingot::Error. runner/FrontendFlags.h has their flags.
#pragma once

#include "runtime/include/ingot.h"

#include <memory>
#include <optional>
#include <string>

namespace ingot::runner {

struct FrontendOptions {
  // For opening a model.
  std::string variant;
  std::string tokenizerPath;
  std::string chatTemplatePath;

  // For its engine.
  uint32_t threads = 0;
  bool profile = false;

  std::string prompt = "Once upon a time";
  std::string promptPath;
  std::optional<std::string> systemPrompt;

  float temperature = 1;
  uint32_t topK = 0;
  float topP = 0.9F;
  float minP = 0;
  float repeatPenalty = 1;
  uint32_t repeatWindow = 64;
  std::optional<uint64_t> seed;
  std::string speculate = "off";

  /// Positions, the prompt included; 0 is the whole context.
  std::optional<uint32_t> steps;
  std::optional<uint32_t> maxNewTokens;
  /// Applies when neither of those two is given.
  uint32_t defaultNewTokens = 256;
};

using ModelHandle = std::unique_ptr<IngotModel, void (*)(IngotModel *)>;

/// Opens an exported model with the variant, tokenizer and chat template that `options` name.
ModelHandle openModel(const std::string &path, const FrontendOptions &options);

/// What openModel asks for, given the result of readChatTemplate. It points into both arguments.
IngotModelOptions modelOptionsOf(const FrontendOptions &options, const std::string &chatTemplate);

/// The source in the file that --chat-template names; empty if it names none.
std::string readChatTemplate(const FrontendOptions &options);

/// Echoes the prompt and streams its continuation.
void generate(const IngotModel &model, const FrontendOptions &options);

/// Takes one user turn a line from the standard input, until its end or "/bye".
void chat(const IngotModel &model, const FrontendOptions &options);

} // namespace ingot::runner
