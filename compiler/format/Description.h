// What an entry says of itself in IngotEntry.description, for `inspect` and `diff`.
#pragma once

#include "compiler/format/QuantFormat.h"

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// A packed tensor; dialects/stage/Layout.h gives its bytes. A vector is plain f32.
struct TensorEntry {
  std::string name;             ///< The checkpoint's. A tied matrix held in two formats has two.
  std::vector<std::string> ops; ///< The labels of the ops that read it.
  bool isMatrix = false;
  int64_t rows = 0;
  int64_t columns = 0;
  /// In a shard: where these rows and columns start in the checkpoint's tensor.
  int64_t firstRow = 0;
  int64_t firstColumn = 0;
  WeightFormat format;
  /// What a quantized code takes in the file; 0 for floats.
  unsigned heldBits = 0;
  bool carried = false;
  /// If calibration has rotated it: the vector that multiplies its input first.
  std::string inputScales;
  /// Of the scales that its columns were divided by, which that vector must hold.
  uint64_t inputScalesDigest = 0;
  uint64_t offset = 0; ///< From the start of IngotEntry.weights.
  uint64_t stride = 0; ///< From panel to panel.
  uint64_t panels = 0; ///< 1 for a vector.
  uint64_t panelBytes = 0;
  /// XXH3-64 of the little-endian array of each panel's XXH3-64.
  uint64_t digest = 0;
  /// Unless it is 0, the rows are those of so many experts, of which a token reads the chosen.
  int64_t experts = 0;
  int64_t chosenExperts = 0;
  std::optional<int64_t> layer;
};

/// Where the result of an `llm` op can be read once its stage has run, and until the next has.
struct ResultEntry {
  std::string label;
  /// "rows" or "wanted" in the arena; "keys", "values" or "latents" in each page of the stage's
  /// pool; "state" in each slot of the recurrent states.
  std::string place;
  std::string type; ///< "fp32", "fp16", "bf16" or "q8".
  int64_t width = 0;
  int64_t headDim = 0; ///< Only in the cache.
  uint64_t offset = 0; ///< In the cache: of the layer, within a page.
  uint64_t stride = 0; ///< From row to row, or from page to page.
};

struct StageEntry {
  std::string name;
  std::vector<std::string> ops;
  std::vector<ResultEntry> results;
  /// What its matrices meet: "int32" in a lookup, and otherwise a type as for a result. Empty if it
  /// has none, or if the export does not say.
  std::string input;
  std::optional<int64_t> layer;
};

/// An op by the name that recipes match. Types that it does not have are empty.
struct OpEntry {
  std::string name;
  std::string weights;
  std::string input = "fp32"; ///< "int8" for quantized activations, and "int32" for ids.
  std::string output = "fp32";
  std::string kvCache;
  uint64_t bytes = 0; ///< Of its weights. Both ops that share a tied matrix count it.
};

struct Description {
  std::string producer; ///< Such as "ingot 0.1.0".
  std::string family;
  std::string recipe; ///< JSON that, given to `--quantize` alone, repeats this export's types.
  /// The variants that give the same bits, as do those of any export of the same weights that are
  /// named here. Nothing if the export is for a GPU, or does not say.
  std::optional<std::vector<std::string>> sameBits;
  std::vector<TensorEntry> tensors;
  std::vector<StageEntry> stages; ///< In the order of the program's.
  /// In the order of their stages. A rounding is no entry of its own here: it shows in the types of
  /// the op that it serves.
  std::vector<OpEntry> ops;
};

nlohmann::ordered_json toJson(const Description &description);
std::string serialize(const Description &description);

/// Fails with the name `file` unless `text` is a description whose tensors lie within
/// `weightBytes`.
Description parseDescription(std::string_view text, uint64_t weightBytes, std::string_view file);

} // namespace ingot
