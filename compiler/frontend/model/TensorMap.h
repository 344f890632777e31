#pragma once

#include "compiler/frontend/model/Model.h"
#include "compiler/frontend/model/WeightPatch.h"

#include <set>

namespace ingot {

enum class Naming : uint8_t { HuggingFace, Gguf, Meta };

/// What each format calls a tensor, without ".weight" or ".bias"; empty where it has none.
struct StoredName {
  std::string_view huggingFace;
  std::string_view gguf;
  std::string_view meta;
};

/// How a family takes a file's tensors into a Model. Each call names one for the forward pass,
/// within the current layer, and refuses it if it is missing or misshapen.
class TensorMap {
public:
  struct Linear {
    int64_t outputs = 0;
    int64_t inputs = 0;
    /// GGUF and Meta's files have no setting for this, so there a bias in the first such linear
    /// counts.
    bool hasBias = false;
    bool isTransposed = false;
  };
  struct Part {
    std::string_view name;
    int64_t outputs = 0;
  };

  /// Rows of a table, which the hash of an n-gram picks from. See NgramHash.
  struct HashedRows {
    std::string name;
    int64_t first = 0;
    int64_t count = 0;
    std::vector<uint64_t> multipliers;
    int32_t boundary = 0;
  };

  /// The origins are the files to blame for the tensors and for the sizes.
  TensorMap(Model &model, FoundTensors found, Naming naming, std::string weightsOrigin,
            std::string configOrigin, std::vector<std::string> &notices,
            WeightPatch *patch = nullptr);

  /// Comes first. transformers' names start with that of the base model, such as "model.", and
  /// this finds what the file has in its place: nothing, or the path through a wrapper.
  /// The head is left out of a model that does not use it.
  void embeddingAndHead(const StoredName &embedding, const StoredName &head);
  /// In its place, for a family that has no such head.
  void embedding(const StoredName &stored);
  /// Calls `body` for each layer. `layers` is what comes before a layer's number.
  void forEachLayer(const StoredName &layers, const std::function<void()> &body);
  /// Calls it for one, whose name with its number is `stored`.
  void inLayer(int64_t index, const StoredName &stored, const std::function<void()> &body);
  /// Calls `body` to take the tensors of a drafter. The model runs without one, so if they do not
  /// fit, there is only a notice.
  void takeDrafter(const std::function<void()> &body);
  bool has(const StoredName &stored) const;
  /// Whether one module has this name, under whatever path.
  bool hasAnywhere(std::string_view name) const { return pathTo(name).has_value(); }
  /// Here and for experts and vectors, the name is a whole one.
  bool holds(const StoredName &stored) const { return found.contains(stem(stored)); }
  int64_t layerNumber() const { return layer.value_or(0); }
  bool layerHasExperts() const { return config.mixture.isIn(layerNumber()); }
  bool layerRecurs() const { return config.recurrentLayers.contains(layerNumber()); }

  /// These three are as wide as the model, unless `width` is given.
  void table(std::string_view name, const StoredName &stored, int64_t rows, int64_t width = 0);
  void rmsNorm(std::string_view name, const StoredName &stored, int64_t width = 0);
  void layerNorm(std::string_view name, const StoredName &stored, bool hasBias = true,
                 int64_t width = 0);
  void linear(std::string_view name, const StoredName &stored, const Linear &shape);
  void vector(std::string_view name, const StoredName &stored, int64_t length);
  /// For a vector that the model has in another form: the values under a whole name.
  std::vector<float> values(const StoredName &stored, int64_t length, int64_t rows = 1);
  /// Likewise for an array of any shape, in the order of its indices.
  std::vector<float> flatValues(const StoredName &stored, int64_t count);
  /// Likewise for a vector of 64-bit integers.
  std::vector<int64_t> integers(const StoredName &stored, int64_t length);
  void define(std::string_view name, std::vector<float> values, int64_t rows = 1);
  /// The taps of a convolution of each column, which may be cut into several by their columns.
  void convolution(std::initializer_list<Part> parts, const StoredName &stored, int64_t taps,
                   bool hasBias = false, int64_t dilation = 1);
  /// Makes a table of each part of a stored one, which may lie in numbered shards.
  void hashedTables(const StoredName &stored, int64_t width, std::span<const HashedRows> parts);
  /// One linear that adds up the results of these, and takes their inputs side by side.
  void sideBySide(std::string_view name, std::initializer_list<StoredName> stored,
                  const Linear &shape);
  /// The linears of all experts, from one array of three dimensions. `shape` is that of each.
  void stackedExperts(std::string_view name, const StoredName &stored, const Linear &shape,
                      const StoredName &bias = {}) {
    stacked(name, stored, config.mixture.experts, shape, bias);
  }
  /// Likewise for any number of linears, such as one for each head.
  void stacked(std::string_view name, const StoredName &stored, int64_t experts,
               const Linear &shape, const StoredName &bias = {});
  /// The same from a linear for each, whose name has its number between these two.
  void separateExperts(std::string_view name, std::string_view before, std::string_view after,
                       const Linear &shape);
  /// Drops a table that follows from the config, if it is there. This name is a whole one.
  void ignore(const StoredName &stored);
  /// Drops a module that serves only another head, if it is there.
  void leaveOut(const StoredName &module);

  /// Replaces a fused linear by its parts. It may be `blocks` blocks, each with a share of each.
  void split(std::string_view name, std::initializer_list<Part> parts, int64_t blocks = 1);
  /// Output or element i becomes the one that was `order[i]`.
  void reorderOutputs(std::string_view name, const std::vector<int64_t> &order) {
    selectOutputs(name, name, order);
  }
  void reorderElements(std::string_view name, const std::vector<int64_t> &order);
  /// Reorders a linear whose RoPE pairs are the outputs (2i, 2i + 1).
  void pairsToHalves(std::string_view name);
  /// Puts so many copies of a linear one below the other.
  void repeat(std::string_view name, int64_t copies);
  /// Of each of so many linears that lie one below the other.
  void transpose(std::string_view name, int64_t count);
  /// For the linears that read an encoder's normed states, in which a few columns are far larger
  /// than the rest. On MiniLM-L6 it takes three fifths off what int8 loses.
  void rotateInputs(std::initializer_list<std::string_view> names);
  /// For a vector that is stored less one.
  void addOne(std::string_view name);
  /// For a norm that multiplies by 1 + w, which GGUF files hold already added up.
  void offsetNorm(std::string_view name, const StoredName &stored, int64_t width = 0);

  /// Says that no tensor lies outside the model.
  void claimAll() { ownPrefixes.emplace(); }
  /// Refuses what is left over within the model. What lies outside it only gets a notice.
  void finish();

  const ModelConfig &config;
  const Naming naming;

private:
  std::string scoped(std::string_view name) const;
  std::string stem(const StoredName &stored) const;
  std::optional<std::string> pathTo(std::string_view name) const;
  void findRoot(std::string_view embedding);
  std::string withinModel(const std::string &stored) const;
  bool untieForPatch(const std::string &embedding, const std::string &head);
  SharedTensor take(const std::string &stored, int64_t rows, int64_t columns,
                    bool isTransposed = false);
  SharedTensor takeWeight(const StoredName &stored, int64_t rows, int64_t columns,
                          bool isTransposed = false);
  void selectOutputs(std::string_view name, std::string_view source,
                     const std::vector<int64_t> &order);

  bool &hasDrafter;
  std::vector<NgramHash> &ngrams;
  decltype(Model::tensors) &tensors;
  FoundTensors found;
  FoundTensors leftOut;
  std::string weightsOrigin;
  std::string configOrigin;
  std::vector<std::string> &notices;
  WeightPatch *patch;
  std::string headPath;  ///< What this file has before the head's usual name.
  std::string usualRoot; ///< Such as "model.".
  std::string root;      ///< What this file has for it.
  std::optional<int64_t> layer;
  std::string layerPrefix;
  std::string layersPrefix;                   ///< Before the number of any layer.
  std::set<std::string, std::less<>> linears; ///< Those that some layer has had so far.
  std::set<std::string, std::less<>> biased;  ///< Those of them that had a bias the first time.
  std::set<std::string> ownPrefixes;          ///< Of the stored names that are the model's.
};

} // namespace ingot
