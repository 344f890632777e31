// -m batch: a file of requests in OpenAI's form, answered by the server's own code without a
// socket.
#pragma once

#include "runner/Frontend.h"

namespace ingot::serve {

struct BatchOptions {
  /// For a model that is asked by name for its embeddings, and for the answers.
  std::string modelName;
  /// Empty for the standard output.
  std::string outputPath;
  /// Tokens in a step; 0 is the server's default.
  uint32_t batchSize = 0;
};

/// Answers those lines of `requests` that the output has no answer to yet.
void runBatch(const IngotModel &model, const runner::FrontendOptions &common,
              std::string_view requests, const BatchOptions &options);

} // namespace ingot::serve
