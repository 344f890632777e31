#pragma once

#include "compiler/frontend/model/RopeJson.h"

#include <set>

namespace ingot {

/// By its name in transformers, such as "gelu_new".
std::optional<Activation> findActivation(std::string_view name);

/// A config.json as a family reads it. It remembers which keys were asked for, so that one which
/// changes the maths of other families is refused unless this one implements it. A key that is left
/// out takes the default that the family passes, which is that of transformers.
class ConfigJson {
public:
  ConfigJson(JsonValue json, std::vector<std::string> &notices);

  JsonValue operator[](std::string_view key);
  /// From here on, reads the keys of this object, as for the text model of a multimodal one.
  void enter(std::string_view key);
  /// Enters "text_config", whose head is then tied if either config says so.
  void enterText(bool usuallyTies = false);
  /// Such as "'key' is ignored"; the file's name is added.
  void notify(std::string_view notice);

  /// Reads the sizes, the norms' epsilon and the tying, as Llama's relatives spell them.
  ModelConfig sizes(const ModelConfig &defaults);
  /// Reads the numbers of experts into `config`, whose feed-forward width they take unless `usual`
  /// has one, which "moe_intermediate_size" may then change.
  void readMixture(ModelConfig &config, Mixture usual);
  /// Those without experts, as Qwen's relatives spell them.
  std::set<int64_t> denseLayers(int64_t layers);
  Activation activation(std::string_view key, std::string_view fallback);
  /// These three refuse any value but the one that is implemented.
  void expect(std::string_view key, std::string_view implemented);
  void expectFlag(std::string_view key, bool implemented);
  void expectNumber(std::string_view key, double implemented);
  /// Null gives 0.
  int64_t countOrZero(std::string_view key, int64_t most, int64_t fallback);
  /// A number above zero that null turns off, which gives 0.
  float unlessNull(std::string_view key, float fallback);

  /// The size of "sliding_window", or 0 if it is null.
  int64_t window(int64_t fallback);
  /// Gives the window to the layers that "layer_types" names or, without it, that `slides` picks.
  void setWindows(ModelConfig &config, int64_t window, const std::function<bool(int64_t)> &slides);

  /// Likewise for the layers of the type `name`, which have a state in place of attention.
  void setRecurrentLayers(ModelConfig &config, std::string_view name,
                          const std::function<bool(int64_t)> &recurs);

  /// The RoPE settings of a model whose layers all share them, in the old or the new spelling.
  RopeJson ropeSettings(const ModelConfig &config, double base = DefaultRopeBase);
  /// Those of a model that scales only its layers of full attention.
  RopeTable fullLayersRope(const ModelConfig &config, double base);
  RopeTable slidingLayersRope(const ModelConfig &config, double base);
  RopeTable rope(const RopeJson &settings);
  /// For a family whose heads may turn only in part: sets the width by "partial_rotary_factor".
  void readPartialRope(RopeJson &settings, double fallback);

  /// For a family with positions in three parts: reads RoPE and `ropeAxes` into the config. The
  /// sections are the usual numbers of pairs for rows and for columns.
  void readSectionedRope(ModelConfig &config, RopeJson settings, int64_t rowPairs,
                         int64_t columnPairs);

  /// Refuses what would change the maths and was not asked for.
  void refuseUnread(const ModelConfig &config);

  const std::string &origin() const { return json.origin(); }

  const std::string modelType;
  /// What "layer_types" may call a layer of full attention in this family.
  std::string attentionType = "full_attention";

private:
  std::vector<bool> slidingLayers(int64_t layers);
  RopeTable ropeOfLayers(const JsonValue &parameters, const ModelConfig &config, double base);

  JsonValue json;
  std::string recurrentType;
  bool outerTiesHead = false;
  std::vector<std::string> &notices;
  std::set<std::string, std::less<>> readKeys;
};

} // namespace ingot
