// What a recipe comes to for each op: its top-level keys, then `except`, then each override.
#pragma once

#include "compiler/transforms/recipe/Recipe.h"

#include "llvm/Support/GlobPattern.h"

namespace ingot {

/// The result refers to `text`.
llvm::Expected<llvm::GlobPattern> compileGlob(std::string_view text);

struct OpName {
  std::string_view kind; ///< The mnemonic of an `llm` op, such as "linear".
  std::string_view label;
  // From the op's role.
  bool isTokenTable = false;
  bool isHead = false;
  bool isRouter = false;
  bool isReadout = false;
};

struct OpTypes {
  /// Of a float matrix; none keeps the checkpoint's.
  std::optional<FloatType> params;
  /// Whether `params` applies even to a matrix that the checkpoint has quantized.
  bool dequantizes = false;
  std::optional<QuantFormat> quantized;
  Activations activations = Activations::Int8;
  FloatType compute = FloatType::F32;
  FloatType output = FloatType::F32;
  CacheFormat kvCache = CacheFormat::F16;
};

class Policy {
public:
  explicit Policy(Recipe given);
  Policy(const Policy &) = delete;
  Policy &operator=(const Policy &) = delete;

  OpTypes typesOf(OpName op) const;

  /// Fails unless each pattern matches one of `ops` that it can apply to.
  void checkPatterns(std::span<const OpName> ops) const;

private:
  bool isExcepted(size_t index, OpName op) const;

  Recipe recipe;
  std::vector<llvm::GlobPattern> exceptGlobs;
  std::vector<llvm::GlobPattern> overrideGlobs;
};

} // namespace ingot
