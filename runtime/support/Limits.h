// Every limit on what Ingot accepts, each with its reason. docs/limits.md lists them for users.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::limits {

// Models

// Recipes

// Text

// Checkpoints

/// Each is several times the largest dense model's, and keeps products of sizes within 64 bits.
constexpr int64_t MaxLayers = 1024;
constexpr int64_t MaxHeads = 1024;
constexpr int64_t MaxHeadDim = 1024;
constexpr int64_t MaxLayerWidth = int64_t{1} << 20;
constexpr int64_t MaxVocabSize = int64_t{1} << 22;
/// RoPE angles are f32, which holds every position up to here.
constexpr int64_t MaxModelContext = int64_t{1} << 24;
/// A config, an index or a safetensors header; the largest real ones have a few megabytes.
constexpr size_t MaxCheckpointJsonBytes = size_t{32} << 20;
/// Tensors and their optimizer state, or GGUF keys, in one file.
constexpr size_t MaxStoredTensors = size_t{1} << 17;
constexpr size_t MaxTensorRank = 8;
/// The description of a PyTorch file's tensors, which takes about 150 bytes for each.
constexpr size_t MaxPickleBytes = size_t{8} << 20;

// Running

} // namespace ingot::limits
