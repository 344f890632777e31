// What checkpoints in Meta's and llama2.c's layouts leave out, for the models of a known shape.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ingot {

struct ModelSizes {
  int64_t dim;
  int64_t ffnDim;
  int64_t layers;
  int64_t vocabSize;

  bool operator==(const ModelSizes &) const = default;
};

struct KnownModel {
  std::string_view name;
  ModelSizes shape;
  int64_t heads;
  int64_t contextLength;
  double ropeBase = 1e4;
  double llama3Factor = 0; ///< 0 without scaling.
  double normEpsilon = 1e-5;
  int64_t window = 0;
};

/// The models of this shape. Some have twins, which differ in RoPE.
std::vector<KnownModel> findKnownModels(const ModelSizes &shape);

} // namespace ingot
