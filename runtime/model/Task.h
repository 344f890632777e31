// What a model is for, and how a text becomes its input and its output becomes a result.
#pragma once

#include "runtime/image/Settings.h"
#include "runtime/include/ingot_abi.h"
#include "runtime/model/NgramHash.h"
#include "runtime/text/encode/Frame.h"

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace ingot {

/// The names by which the engine knows entries and ports.
namespace names {
constexpr std::string_view Main = "main";
constexpr std::string_view Draft = "draft";
/// A checkpoint's own drafter. OwnDrafter.h and Assistant.h in runtime/engine/drafters describe its
/// two kinds and their ports.
constexpr std::string_view Guess = "guess";
constexpr std::string_view States = "states";
constexpr std::string_view QueryPosition = "query_position";
/// runtime/engine/Tower.h describes these two.
constexpr std::string_view Tower = "tower";
constexpr std::string_view Projector = "projector";

constexpr std::string_view TokenTypes = "token_types";
/// Positions as RoBERTa counts them: see Task::paddingId.
constexpr std::string_view PositionIds = "position_ids";
/// 1 in the rows of an image. The projector's outputs go to the inputs of their names.
constexpr std::string_view IsImage = "is_image";
/// Positions in three parts, which in plain text are all the same: see ImageRows::axesOf.
constexpr std::array<std::string_view, 3> PositionAxes = {"position_time", "position_row",
                                                          "position_column"};

// What a tower may ask of each patch: see runtime/image/Patches.h.
constexpr std::string_view Pixels = "pixels";
constexpr std::string_view PatchIndex = "patch_index";
constexpr std::array<std::string_view, 2> PatchAxes = {"patch_row", "patch_column"};
constexpr std::string_view PositionWeights = "position_weights";

constexpr std::string_view Logits = "logits";
/// The last hidden states.
constexpr std::string_view Hidden = "hidden";
/// In their place, if a projection follows their pooling.
constexpr std::string_view Embedding = "embedding";
constexpr std::string_view Scores = "scores";
} // namespace names

/// In an export it is JSON, with these names in snake case.
struct Task {
  /// What the checkpoint was made for. A model that generates can embed too.
  enum class Purpose : uint8_t { Generate, Embed, Classify };
  /// How scores become what a classifier reports.
  enum class Activation : uint8_t { Softmax, Sigmoid, None };

  /// Fails unless `json` is one.
  static Task parse(std::string_view json);
  std::string serialize() const;

  Purpose purpose = Purpose::Generate;

  // From a text to its tokens.
  Frames frames;
  /// A pair goes through the chat template, as the messages "query" and "document", and not
  /// `frames`.
  bool pairsAsChat = false;
  bool addsGenerationPrompt = false;
  /// Text to put first, by its name.
  std::map<std::string, std::string> prompts;
  /// What comes first unless a request names another.
  std::string defaultPrompt;
  bool lowersCase = false;
  /// Unless it is 0, the checkpoint asks for longer texts to be cut to so many tokens.
  uint32_t maxTokens = 0;
  /// Position ids count the other tokens, from this id + 1 on, and this token has this id for its
  /// position. A causal classifier reads the last of the other tokens. -1 if neither applies.
  int32_t paddingId = -1;
  /// If the model takes images.
  std::optional<image::Settings> images;
  std::vector<NgramHash> ngrams;

  // From the rows of a port to one result.
  uint32_t pooling = INGOT_POOLING_LAST;
  bool poolsPrompt = true;
  bool normalizes = true;
  std::vector<std::string> labels;
  Activation activation = Activation::Softmax;
};

} // namespace ingot
