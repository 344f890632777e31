// What `--quantize` and `--dtype` ask for. docs/recipes.md describes the JSON, and Policy.h gives
// what it comes to for each op.
#pragma once

#include "compiler/format/QuantFormat.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// Of `linear:table3` and `linear:table4`, from scripts/derive-levels.
constexpr std::array<int8_t, 16> defaultLevels(unsigned bits) {
  if (bits == 3)
    return {-35, -22, -13, -5, 2, 9, 17, 29};
  return {-34, -28, -23, -19, -15, -11, -7, -4, 0, 4, 7, 11, 15, 19, 24, 30};
}

/// What a quantized linear multiplies its weights by.
enum class Activations : uint8_t { Int8, Float };

/// Which linears a rule claims: torchchat's `node_type`.
enum class Linears : uint8_t { All, Head, Body };

enum class CacheFormat : uint8_t { F32, F16, Int8 };

struct PrecisionRule {
  /// Stands for those of the next four that are not given.
  std::optional<FloatType> dtype;
  std::optional<FloatType> params;
  std::optional<FloatType> compute;
  std::optional<FloatType> output;
  std::optional<CacheFormat> kvCache;
  std::optional<Activations> activations;

  bool operator==(const PrecisionRule &) const = default;
};

struct WeightRule {
  std::string key; ///< Such as "linear:int4".
  QuantFormat format;
  // Only for linears.
  Linears claims = Linears::All;
  std::optional<Activations> activations;

  bool operator==(const WeightRule &) const = default;
};

/// The keys that a recipe and an override have in common. There is one rule at most for each kind
/// of op, since any two would claim the same op.
struct Rules {
  PrecisionRule precision;
  std::optional<WeightRule> embedding;
  std::optional<WeightRule> linear;

  bool operator==(const Rules &) const = default;
};

struct Override {
  std::string match; ///< A glob over the labels of ops.
  Rules rules;

  bool operator==(const Override &) const = default;
};

/// Has the weights chosen for what they do to a text, rather than rounded one by one.
struct Calibration {
  enum class Method : uint8_t { Gptq, Quick };
  /// A mix of types that llama.cpp gives a model's matrices.
  enum class Mix : uint8_t { Q4KM, Q3KM };

  Method method = Method::Gptq;
  std::string textPath; ///< If empty, the model samples the text.
  int64_t tokens = 0;
  int64_t seed = 0;
  /// Whether the inputs of matrices are scaled and rotated, and their weights to match.
  bool rotates = false;
  /// Matrices are given more bits, where those count most, until the weights take this much: so
  /// many bytes, or what they take in that mix.
  std::optional<std::variant<int64_t, Mix>> budget;

  bool operator==(const Calibration &) const = default;
};

struct Recipe {
  Rules rules;
  std::vector<std::string> except; ///< Kinds of ops, or globs.
  std::vector<Override> overrides;
  std::optional<Calibration> calibration;
  std::string device; ///< "cpu", "cuda", or empty if the recipe names neither.
  std::string tower;  ///< The recipe for a vision tower as JSON, or empty.

  bool operator==(const Recipe &) const = default;
};

/// The recipe that rounds nothing: what the others are measured against.
inline Recipe exactRecipe() {
  return {.rules = {.precision = {.dtype = FloatType::F32, .activations = Activations::Float}}};
}

/// `quantizeFlag` is inline JSON, the path of a file or the name of a preset. Either flag may be
/// empty; `dtypeFlag` beats the JSON's `dtype`. Fails with the name of the key at fault.
Recipe parseRecipe(std::string_view quantizeFlag, std::string_view dtypeFlag);

/// `origin` names the text in messages.
Recipe parseRecipeJson(std::string_view text, const std::string &origin);

/// The one that it names for a vision tower. Otherwise the tower gets its precision and its rule
/// for linears, but eight bits in place of a rule that needs calibration, which is on text alone.
Recipe recipeOfTower(const Recipe &recipe);

/// Canonical JSON that, parsed alone, gives the same recipe.
std::string toJson(const Recipe &recipe);
std::string toJson(const Override &override);

} // namespace ingot
