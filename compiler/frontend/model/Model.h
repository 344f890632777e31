// A model, whatever file it came from: its sizes, its tensors and its forward pass.
//
// Tensors go by the names that the forward pass uses, such as "layers.3.q". Matrices are
// [outputs, inputs] and vectors [1, length]. A bias is its owner's name and ".bias". RoPE pairs are
// the halves of a head's turning part. A tied model has an "embedding" and no "head". The
// matrices of a layer's experts are one tensor, each below the last, and so are their biases.
#pragma once

#include "compiler/frontend/files/Tensor.h"

#include <functional>
#include <map>
#include <set>

namespace ingot {

class ModelBuilder;

enum class Activation : uint8_t { Silu, Gelu, GeluTanh, Sigmoid };

struct RopeTable {
  std::vector<float> frequencies; ///< One for each pair that turns, scaled.
  float amplitude = 1;            ///< Multiplies cos and sin.
  int64_t context = 0;            ///< What the scaling makes of the model's context; 0 keeps it.
  int64_t longestContext = 0;     ///< How far a user may extend that.
  std::vector<float> longFrequencies; ///< LongRoPE's, for an extended context.
};

/// The feed-forward blocks of a mixture of experts.
struct Mixture {
  int64_t experts = 0; ///< 0 in a dense model.
  int64_t chosen = 0;  ///< For each token.
  int64_t ffnDim = 0;  ///< Of one expert.
  /// Whether the shares of the chosen experts add up to 1, rather than those of all.
  bool normalizes = true;
  std::set<int64_t> denseLayers;

  bool isIn(int64_t layer) const { return experts != 0 && !denseLayers.contains(layer); }
};

/// What all families have. Each keeps its further settings to itself.
struct ModelConfig {
  std::string family; ///< For people: "llama", "qwen3", ...
  int64_t dim = 0;
  int64_t ffnDim = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t kvHeads = 0;
  int64_t headDim = 0;
  int64_t vocabSize = 0;
  int64_t contextLength = 0;
  float normEpsilon = 0;
  Activation activation = Activation::Silu;
  bool tiesHead = false;        ///< One of embedding and head may stand for both.
  std::vector<int64_t> windows; ///< For each layer: positions attended to, or 0 for all.
  RopeTable rope;               ///< Empty without RoPE.
  Mixture mixture;
  std::set<int64_t> recurrentLayers;        ///< Those with a state in place of attention.
  std::map<int64_t, int64_t> otherHeadDims; ///< By layer, where it is not `headDim`.

  int64_t headDimOf(int64_t layer) const {
    return otherHeadDims.contains(layer) ? otherHeadDims.at(layer) : headDim;
  }
  int64_t queryDim() const { return heads * headDim; }
  int64_t keyDim() const { return kvHeads * headDim; }
};

struct Model {
  ModelConfig config;
  std::map<std::string, SharedTensor, std::less<>> tensors;
  std::function<void(ModelBuilder &)> forward;
};

/// Refuses sizes outside the limits or at odds with each other. Where they are unset, gives
/// kvHeads, headDim and windows their usual values.
void completeConfig(ModelConfig &config, const std::string &origin);

/// Lengthens the context to `length`, if the RoPE scaling reaches that far. Returns a notice if
/// that changed anything.
std::optional<std::string> extendContext(ModelConfig &config, int64_t length);

} // namespace ingot
