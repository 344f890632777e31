#pragma once

#include "compiler/frontend/files/GgufFile.h"
#include "compiler/frontend/model/Rope.h"

namespace ingot {

/// The keys under a GGUF file's architecture, as a family reads them. Any that it does not ask for
/// is refused, unless it is known to change nothing.
class GgufKeys {
public:
  GgufKeys(GgufFile &file, const std::string &architecture, std::vector<std::string> &notices)
      : file(file), prefix(architecture + "."), notices(notices) {}

  std::optional<int64_t> integer(const char *key) const { return file.integer(prefix + key); }
  std::optional<double> positive(const char *key) const { return file.positive(prefix + key); }
  std::optional<bool> flag(const char *key) const { return file.flag(prefix + key); }
  std::optional<std::string> string(const char *key) const { return file.string(prefix + key); }
  std::vector<double> numbers(const char *key) const { return file.numbers(prefix + key); }
  /// A list of so many 64-bit integers, which doubles would round.
  std::vector<int64_t> wideIntegers(const char *key, int64_t count) const {
    return file.wideIntegers(prefix + key, count);
  }
  /// 0 if the file has no such tensor.
  int64_t rowsOf(std::string_view tensor) const;
  /// From `least` to `most`.
  int64_t count(const char *key, int64_t least, int64_t most,
                std::optional<int64_t> fallback = {}) const;
  /// A size for each layer, from a list or from one number.
  std::vector<int64_t> sizeOfLayers(const char *key, int64_t layers) const;
  /// Takes the last layers out of the config, which only serve to guess further tokens.
  void readPredictionLayers(ModelConfig &config) const;
  float factor(const char *key, std::optional<double> fallback = {}) const;
  /// Refuses a value other than the only one that is implemented.
  void expect(const char *key, double implemented) const;

  ModelConfig sizes(const char *epsilonKey = "attention.layer_norm_rms_epsilon") const;

  /// A flag for each layer, from a list or from a period: every so many layers, one is false.
  std::vector<bool> pattern(const char *key, int64_t layers, int64_t period) const;
  /// "attention.sliding_window"; 0 is none.
  int64_t window(int64_t fallback = 0) const;
  /// Gives the window to the layers of the file's pattern, or else to all but each `period`th.
  void setWindows(ModelConfig &config, int64_t window, int64_t period) const;

  /// ModelConfig::ropeAxes for a config that has its RoPE; empty if the file has no sections.
  std::vector<uint8_t> ropeAxes(const ModelConfig &config) const;
  /// The base is assumed, with a notice, if neither the file nor the family has one.
  RopeBase ropeBase(const ModelConfig &config, std::optional<double> fallback = {});
  /// Applies the scaling, which may be stored as tensors; those are taken out of the file.
  RopeTable scaledRope(const RopeBase &rope);
  /// Both of those, for a family whose heads turn only in their first "rope.dimension_count"
  /// values.
  RopeTable partialRope(const ModelConfig &config);

  /// The file's name is added.
  void notify(std::string_view notice) { notices.push_back(concat(origin(), ": ", notice)); }
  std::string origin() const { return file.origin(); }
  void refuseUnread(const ModelConfig &config) const;

  template <typename... Parts>
  [[noreturn]] void refuse(const char *key, const Parts &...parts) const {
    file.refuse(prefix + key, parts...);
  }

  // A family sets these before it reads the sizes and RoPE.
  bool readsEncoder = false;
  bool readsExperts = false;
  /// The widths of the feed-forward blocks and the numbers of heads may be lists. The config
  /// then has the largest of each.
  bool readsLists = false;
  /// Values may have another size than keys, which the family reads itself.
  bool readsValueLength = false;
  /// For a family whose configs have only one of the two settings behind "yarn_attn_factor".
  bool readsYarnAmplitude = false;
  /// Unless the file says.
  bool truncatesYarn = true;

private:
  bool isIdle(const std::string &key, const ModelConfig &config) const;
  std::optional<int64_t> largest(const char *key) const;
  std::vector<float> takeFactors(const std::string &name, const RopeBase &rope);
  RopeTable readScaling(const RopeBase &rope);

  GgufFile &file;
  std::string prefix;
  std::vector<std::string> &notices;
};

} // namespace ingot
