#pragma once

#include "compiler/frontend/model/Model.h"

namespace ingot {

/// The vocabulary in which a forward pass is written. Each call emits `llm` ops (Import.cpp). A
/// name is both the op's label and its tensor's, within the current layer. What no output
/// depends on is dropped.
class ModelBuilder {
public:
  /// A row of numbers for each token.
  struct Value {
    void *opaque = nullptr;
  };
  /// Marks the linears that calibration favours, and those that no general key quantizes.
  enum class Role : uint8_t { Other, Values, Down, Router, Readout };
  /// How attention scores a key. Llm.td has the arithmetic.
  struct Scores {
    std::optional<float> scale; ///< Multiplies q.k; by default 1/sqrt(headDim).
    float softcap = 0;          ///< 0 is none.
    int64_t headDim = 0;        ///< 0 is that of the config.
    Value sinks;                ///< A vector, or none.
    Value bias;                 ///< Likewise, by distance; only in an encoder.
    Value chosen;               ///< What `index` gives, or none to see all positions.
  };
  struct DeltaRule {
    Value query, key, value, dt, beta;
    int64_t keyDim = 0;
    bool isTiled = false;
    bool isAdditive = false;
  };

  explicit ModelBuilder(const ModelConfig &config) : config(config) {}
  virtual ~ModelBuilder() = default;

  /// Calls `body` with names scoped to this layer.
  virtual void inLayer(int64_t layer, const std::function<void()> &body) = 0;
  void forEachLayer(const std::function<void()> &body) {
    for (int64_t index = 0; index < config.layers; ++index)
      inLayer(index, body);
  }
  virtual int64_t layer() const = 0;
  bool layerSlides() const { return config.windowOf(layer()) != 0; }
  bool layerHasExperts() const { return config.mixture.isIn(layer()); }
  bool layerRecurs() const { return config.recurrentLayers.contains(layer()); }
  /// Whether there is such a tensor.
  virtual bool has(std::string_view name) const = 0;
  virtual int64_t width(Value value) const = 0;

  /// An input port, at which the caller gives a row of floats for each token.
  virtual Value input(std::string_view port, int64_t width) = 0;
  /// Looks up the ids that the caller gives at an input port.
  virtual Value embedInput(std::string_view table, std::string_view port) = 0;
  /// Looks up the hashes at the port "<table>.ids". Recipes treat the table as they do the
  /// embedding.
  virtual Value embedNgrams(std::string_view table) = 0;
  /// Returns a value at an output port. The first is what requests sample or pool.
  virtual void output(std::string_view port, Value value) = 0;

  /// A tensor of one row, as an operand.
  virtual Value vector(std::string_view name) = 0;
  virtual Value embedTokens(std::string_view table) = 0;
  Value embedTokens() { return embedTokens("embedding"); }
  /// Looks up the table "positions", once for all layers.
  virtual Value embedPositions() = 0;
  virtual Value ropeAngles(std::string_view name, const RopeTable &table) = 0;
  /// By the positions that the caller gives at an input port.
  virtual Value portAngles(std::string_view name, const RopeTable &table,
                           std::string_view port) = 0;
  /// With its bias, if the model has one.
  virtual Value linear(std::string_view name, Value input, Role role) = 0;
  Value linear(std::string_view name, Value input) { return linear(name, input, Role::Other); }
  /// Scores the experts with the linear "router", and chooses among them. A sigmoid's bias is
  /// "choice_bias".
  virtual Value route(Value input) = 0;
  /// Multiplies each head by a matrix of its own. The tensor has them one below the other.
  virtual Value linearByHead(std::string_view name, Value input, Role role) = 0;
  /// A linear of the chosen experts, whose results lie side by side.
  virtual Value experts(std::string_view name, Value input, Value route, Role role) = 0;
  /// The chosen experts' parts of a vector, side by side.
  virtual Value ofExperts(std::string_view name, Value route) = 0;
  /// Sums such results by their experts' shares.
  virtual Value combine(Value results, Value route) = 0;
  /// Over each run of the weight's length: the whole row, or each head.
  virtual Value rmsNorm(std::string_view name, Value input, float epsilon) = 0;
  Value rmsNorm(std::string_view name, Value input) {
    return rmsNorm(name, input, config.normEpsilon);
  }
  virtual Value layerNorm(std::string_view name, Value input, float epsilon) = 0;
  Value layerNorm(std::string_view name, Value input) {
    return layerNorm(name, input, config.normEpsilon);
  }
  virtual Value rope(std::string_view name, Value input, Value angles, int64_t headDim) = 0;
  Value rope(std::string_view name, Value input, Value angles) {
    return rope(name, input, angles, config.headDim);
  }
  /// Within the layer's window. It has a KV cache, unless the model is an encoder.
  virtual Value attention(Value query, Value key, Value value, const Scores &scores) = 0;
  Value attention(Value query, Value key, Value value) { return attention(query, key, value, {}); }
  /// Over the cache of this layer of the main entry. A row sees what the one after its position
  /// will see there, but for itself.
  virtual Value borrowedAttention(Value query, int64_t lender, float scale) = 0;
  /// Chooses so many groups of positions for attention. Llm.td has the arithmetic.
  virtual Value index(Value query, Value key, int64_t groups, int64_t groupLength) = 0;
  /// Without a cache, so its entry takes whole texts.
  virtual Value uncachedAttention(Value query, Value key, Value value, const Scores &scores,
                                  bool isCausal) = 0;
  /// Over positions, with its bias if the model has one.
  virtual Value convolve(std::string_view name, Value input) = 0;
  /// Of each column, over the positions so far.
  virtual Value runningMean(std::string_view name, Value input) = 0;
  /// Its tensor is the rates. Llm.td has the arithmetic.
  virtual Value deltaRule(std::string_view name, const DeltaRule &rule) = 0;
  virtual Value activation(std::string_view name, Value input, Activation function) = 0;
  Value activation(Value input) { return activation("activation", input, config.activation); }
  /// A factor of 1 and a cap of 0 emit nothing.
  virtual Value scale(std::string_view name, Value input, float factor) = 0;
  virtual Value softcap(std::string_view name, Value input, float cap) = 0;
  virtual Value clamp(std::string_view name, Value input, float low, float high) = 0;
  virtual Value add(std::string_view name, Value lhs, Value rhs) = 0;
  virtual Value mul(std::string_view name, Value lhs, Value rhs) = 0;
  /// Adds a vector.
  virtual Value bias(std::string_view name, Value input) = 0;
  /// Multiplies by a vector.
  virtual Value gain(std::string_view name, Value input) = 0;
  /// These two work within each of so many heads, and `width` is that of one.
  virtual Value slice(std::string_view name, Value input, int64_t first, int64_t width,
                      int64_t heads) = 0;
  virtual Value join(std::string_view name, Value lhs, Value rhs, int64_t heads) = 0;
  Value slice(std::string_view name, Value input, int64_t first, int64_t width) {
    return slice(name, input, first, width, 1);
  }
  /// Repeats each column, up to this width.
  virtual Value spread(std::string_view name, Value input, int64_t width) = 0;
  /// Repeats the whole row.
  virtual Value tile(std::string_view name, Value input, int64_t copies) = 0;
  virtual Value wantedRows(Value input) = 0;
  /// The head, tied or not, unless there is a tensor `instead`.
  virtual Value head(Value input, std::string_view instead) = 0;

  const ModelConfig &config;
};

} // namespace ingot
