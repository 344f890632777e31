// The modes of ingot-run other than generate and chat.
#pragma once

#include "runner/Frontend.h"

namespace ingot::runner {

struct LogitsOptions {
  std::string tokensPath;
  std::string outputPath;
  uint32_t batchSize = 0;
};

/// Writes the logits of every position as a NumPy array of float32.
void writeLogits(const IngotModel &model, const FrontendOptions &common,
                 const LogitsOptions &options);

struct EmbedOptions {
  std::string outputPath;
  uint32_t batchSize = 0;
  /// Unset leaves it to the checkpoint.
  std::optional<bool> truncates;
  std::optional<std::string> promptName;
};

/// Writes the embedding of each line of the prompt as a NumPy array of float32.
void writeEmbeddings(const IngotModel &model, const FrontendOptions &common,
                     const EmbedOptions &options);

struct BenchOptions {
  uint32_t promptTokens = 512;
  uint32_t newTokens = 64;
  uint32_t depth = 0;
  uint32_t repeat = 5;
  uint32_t batchSize = 0;
  bool json = false;
};

void bench(const IngotModel &model, const FrontendOptions &common, const BenchOptions &options);

} // namespace ingot::runner
