// The generate and chat front ends, shared by `ingot-run` and `ingot`. They use only ingot.h, and
// refuse by throwing ingot::Error. runner/FrontendFlags.h has their flags.
#pragma once

#include "runtime/include/ingot.h"

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ingot::runner {

using ModelHandle = std::unique_ptr<IngotModel, void (*)(IngotModel *)>;

/// `defaults` is one of INGOT_DEFAULTS_*.
IngotRequestOptions defaultSampling(uint32_t defaults);

struct FrontendOptions {
  // For opening a model.
  /// Empty for one that is not exported.
  std::string modelPath;
  std::string variant;
  bool hostExperts = false;
  std::string tokenizerPath;
  std::string chatTemplatePath;
  /// Gives the .so for a name that is typed in a chat. If it is not set, a name is a path.
  std::function<std::string(const std::string &)> findModel;

  // For its engine.
  uint32_t threads = 0;
  std::optional<uint64_t> kvMemory;
  bool profile = false;
  std::string promptCachePath;

  std::optional<std::string> prompt;
  std::string promptPath;
  std::string defaultPrompt = "Once upon a time";
  std::optional<std::string> systemPrompt;
  /// For the first turn.
  std::vector<std::string> imagePaths;
  std::string toolsPath;
  /// A JSON object.
  std::string templateVariables;

  /// This and `toolsPath` may be the JSON itself.
  std::string schemaPath;
  std::vector<std::string> stops;
  bool showsControlTokens = false;
  /// If log-probabilities are wanted, how many of the likeliest tokens come with each.
  std::optional<uint32_t> topLogprobs;

  std::optional<float> temperature;
  std::optional<uint32_t> topK;
  std::optional<float> topP;
  std::optional<float> minP;
  std::optional<float> repeatPenalty;
  std::optional<uint32_t> repeatWindow;
  /// For those of the above that neither a flag nor the model sets, and for the length of a reply.
  IngotRequestOptions defaultSampling = runner::defaultSampling(INGOT_DEFAULTS_LLAMA2C);
  std::optional<uint64_t> seed;
  bool usesGumbel = false;
  uint32_t speculate = INGOT_SPECULATE_AUTO;

  /// Positions, the prompt included; 0 is the whole context.
  std::optional<uint32_t> steps;
  std::optional<uint32_t> maxNewTokens;
  /// Texts to generate, each with the next seed.
  uint32_t samples = 1;
};

/// Opens an exported model with the variant, tokenizer and chat template that `options` name.
ModelHandle openModel(const std::string &path, const FrontendOptions &options);

/// Says so if the model runs slower than it could.
void showNotice(const IngotModel &model);

/// What openModel asks for, given the result of readChatTemplate. It points into both arguments.
IngotModelOptions modelOptionsOf(const FrontendOptions &options, const std::string &chatTemplate);

/// --kv-memory, as an engine takes it.
uint64_t kvBytesOf(const FrontendOptions &options, const IngotModelInfo &model);

/// The source in the file that --chat-template names; empty if it names none.
std::string readChatTemplate(const FrontendOptions &options);

/// Echoes the prompt and streams its continuation.
void generate(const IngotModel &model, const FrontendOptions &options);

/// Takes the prompt, if one is given, as the first user turn, and then one turn a line from the
/// standard input, until its end or "/bye".
void chat(const IngotModel &model, const FrontendOptions &options);

/// Replies to the prompt as a chat's only turn.
void answer(const IngotModel &model, const FrontendOptions &options);

} // namespace ingot::runner
