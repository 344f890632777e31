// How a Hugging Face checkpoint says that its linears are quantized.
#pragma once

#include "compiler/frontend/files/JsonValue.h"

#include <variant>

namespace ingot {

/// GPTQ's or AWQ's.
struct Packing {
  bool isAwq = false;
  unsigned bits = 0;
  int64_t groupSize = 0; ///< -1 for a whole row.
  /// GPTQ's first version stores each zero point less one. GPTQModel takes the ones from a whole
  /// word at once, so that a zero point of 0 borrows from its neighbour.
  bool zerosAreLessOne = false;
  bool zerosBorrow = false;
  bool isSymmetric = false;
  bool hasActOrder = false;
  JsonValue version;
};

/// FP8, compressed-tensors and bitsandbytes' int8: codes in the shape of the weight, and a scale
/// for each block of them.
struct Scaling {
  struct Scheme {
    bool isFloat = false;
    unsigned bits = 8;
    bool isSymmetric = true;
    int64_t blockRows = 0; ///< 0 for all, like blockColumns.
    int64_t blockColumns = 0;
  };
  /// The shapes of a linear's tensors tell which of these it has.
  std::vector<Scheme> schemes;
};

/// bitsandbytes' NF4 and FP4, where each linear has its settings in a tensor.
struct FourBitBlocks {};

/// gpt-oss's experts, whose shapes say all.
struct Microscaling {};

using Quantization = std::variant<Packing, Scaling, FourBitBlocks, Microscaling>;

/// Empty if the tensors are plain, as in a merged model that has kept its base's settings. Those
/// are in `config` or in a file of their own in `folder`. Refuses other quantizers by name.
std::optional<Quantization> readQuantization(const JsonValue &config,
                                             const std::filesystem::path &folder,
                                             const std::vector<std::string> &tensorNames,
                                             std::vector<std::string> &notices);

/// Whether the tensor serves to quantize activations or the KV cache, and not weights.
bool isScaleOfActivations(std::string_view name);

} // namespace ingot
