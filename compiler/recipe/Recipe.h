// What `--quantize` and `--dtype` ask for. docs/recipes.md describes the JSON.
#pragma once

#include "compiler/format/QuantFormat.h"

#include <optional>
#include <string>
#include <string_view>

namespace ingot {

/// What a quantized linear multiplies its weights by.
enum class Activations : uint8_t { Int8, Float };

/// Which linears a rule claims: torchchat's `node_type`.
enum class Linears : uint8_t { All, Head, Body };

struct EmbeddingRule {
  unsigned bits = 8;
  int64_t groupSize = 0;

  bool operator==(const EmbeddingRule &) const = default;
};

struct LinearRule {
  std::string key; ///< Such as "linear:int4".
  unsigned bits = 8;
  int64_t groupSize = 0;
  bool zeroPoint = false;
  Linears claims = Linears::All;
  Activations activations = Activations::Int8;

  bool operator==(const LinearRule &) const = default;
};

struct Recipe {
  std::optional<FloatType> dtype;
  /// Of the linears that were already quantized in the checkpoint.
  Activations activations = Activations::Int8;
  std::optional<EmbeddingRule> embedding;
  /// There is one at most, since any two of the keys would claim the same op.
  std::optional<LinearRule> linear;
  std::string device; ///< "cpu", "cuda", or empty if the recipe names neither.

  bool operator==(const Recipe &) const = default;
};

/// `quantizeFlag` is inline JSON or the path of a file. Either flag may be empty; `dtypeFlag` beats
/// the JSON. Fails with the name of the key at fault.
Recipe parseRecipe(std::string_view quantizeFlag, std::string_view dtypeFlag);

/// `origin` names the text in messages.
Recipe parseRecipeJson(std::string_view text, const std::string &origin);

/// Canonical JSON that, parsed alone, gives the same recipe.
std::string toJson(const Recipe &recipe);

} // namespace ingot
