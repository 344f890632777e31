// A model, whatever file it came from: its sizes, its tensors and its forward pass.
//
// Tensors go by the names that the forward pass uses, such as "layers.3.q". Matrices are
// [outputs, inputs] and vectors [1, length]. A bias is its owner's name and ".bias". RoPE pairs are
// the halves of a head's turning part. A tied model has an "embedding" and no "head". The
// matrices of a layer's experts are one tensor, each below the last, and so are their biases.
#pragma once

#include "compiler/frontend/files/Tensor.h"
#include "runtime/model/NgramHash.h"

#include <functional>
#include <map>
#include <set>

namespace ingot {

class ModelBuilder;

enum class Activation : uint8_t {
  Silu,
  Gelu,
  GeluTanh,
  Sigmoid,
  Softplus,
  SignedRoot,
  Relu,
  SquaredRelu,
  Tanh
};

struct RopeTable {
  std::vector<float> frequencies; ///< One for each pair that turns, scaled.
  float amplitude = 1;            ///< Multiplies cos and sin.
  int64_t context = 0;            ///< What the scaling makes of the model's context; 0 keeps it.
  int64_t longestContext = 0;     ///< How far a user may extend that.
  std::vector<float> longFrequencies; ///< LongRoPE's, for an extended context.
};

/// Routing by the sigmoid of each expert's score. Llm.td has the arithmetic.
struct SigmoidRouting {
  float scale = 1;   ///< Of the sum of the experts' results.
  float epsilon = 0; ///< Added to what the shares are divided by.
  float softcap = 0; ///< Of the scores, before the sigmoid; 0 is none.
  int64_t groups = 1;
  int64_t keptGroups = 1;
  bool hasBias = true;
};

/// The feed-forward blocks of a mixture of experts.
struct Mixture {
  int64_t experts = 0; ///< 0 in a dense model.
  int64_t chosen = 0;  ///< For each token.
  int64_t ffnDim = 0;  ///< Of one expert.
  /// Whether the shares of the chosen experts add up to 1, rather than those of all.
  bool normalizes = true;
  std::set<int64_t> denseLayers;
  /// In place of a softmax.
  std::optional<SigmoidRouting> sigmoid;
  /// The width of a dense block that every token takes besides; 0 if there is none.
  int64_t sharedDim = 0;

  bool isIn(int64_t layer) const { return experts != 0 && !denseLayers.contains(layer); }
};

/// What follows the last layer, and so what the model gives.
struct Head {
  enum class Kind : uint8_t {
    /// Logits of the next token, and the last hidden states.
    Logits,
    /// The hidden states, or what `projections` make of them.
    Embedding,
    /// A score for each label, from the family's own classifier.
    Classifier,
    /// One score, from `projections`.
    Projection,
    /// One score: the logit of one token, less that of another if there is one.
    YesOrNo,
  };
  /// A linear, and perhaps an activation. Its tensor is "dense.1", "dense.2" and so on.
  struct Projection {
    std::optional<Activation> activation;
  };

  Kind kind = Kind::Logits;
  int64_t labels = 0;
  std::vector<int64_t> answers; ///< The tokens for yes and for no.
  std::vector<Projection> projections;
  /// Whether the head takes the mean of a text's hidden states, and not one of them.
  bool takesMean = false;
};

/// How a vision tower's features enter a language model: in place of the embeddings of an image's
/// tokens, and then added to the results of so many first layers.
struct ImageInput {
  int64_t deepLayers = 0;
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
  std::set<int64_t> recurrentLayers; ///< Those with a state in place of attention.
  /// Those that the file has after the last, which only serve to guess further tokens.
  int64_t predictionLayers = 0;
  /// Whether the model has the entry "guess".
  bool hasDrafter = false;
  /// Attention goes both ways, and a window reaches as far ahead as behind.
  bool isEncoder = false;
  /// As Task::paddingId has it.
  int32_t paddingId = -1;
  /// As Task::ngrams has them.
  std::vector<NgramHash> ngrams;
  Head head;

  /// If the model is to take images. The next two matter only then.
  std::optional<ImageInput> images;
  /// For each pair of RoPE, the part of a position that it turns by. Empty if there is only one.
  std::vector<uint8_t> ropeAxes;
  /// Those in which the tokens of an image also see its later ones.
  std::set<int64_t> bothWaysLayers;

  bool hasLogits() const { return head.kind == Head::Kind::Logits; }
  /// The layer of a drafter comes after those of `windows`.
  int64_t windowOf(int64_t layer) const { return layer < std::ssize(windows) ? windows[layer] : 0; }
  int64_t queryDim() const { return heads * headDim; }
  int64_t keyDim() const { return kvHeads * headDim; }
};

struct Model {
  /// A function of the model that a runner can call by its name.
  struct Entry {
    std::string name;
    std::function<void(ModelBuilder &)> forward;
    /// The tokens of its head's rows, if that has not all.
    std::vector<int32_t> logitIds;
  };

  ModelConfig config;
  std::map<std::string, SharedTensor, std::less<>> tensors;
  /// The first is "main", but in a vision tower.
  std::vector<Entry> entries;

  /// Its tensors stay, and no entry reads them.
  void dropDrafter();
};

/// Refuses sizes outside the limits or at odds with each other. Where they are unset, gives
/// kvHeads, headDim and windows their usual values.
void completeConfig(ModelConfig &config, const std::string &origin);

/// Lengthens the context to `length`, if the RoPE scaling reaches that far. Returns a notice if
/// that changed anything.
std::optional<std::string> extendContext(ModelConfig &config, int64_t length);

} // namespace ingot
