// Puts a model that is not a .so behind the C API, so that the same generation loop and the same
// front ends (runner/Frontend.h) serve it. Only the static IngotRuntime offers this.
#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/include/ingot.h"

#include <functional>
#include <memory>
#include <string>

namespace ingot {

struct HostedModel {
  /// For messages.
  std::string name;
  ModelShape shape;
  /// Called once for each engine; 0 `threads` asks for the default.
  std::function<std::unique_ptr<Backend>(unsigned threads)> makeBackend;
  /// As the manifest's extents of the same names hold them; empty when absent.
  std::string tokenizer;
  std::string chatTemplate;
  std::vector<int32_t> stopIds;
  std::string sampling;
  std::string toolTemplate;
  std::string chatConventions;
};

/// The counterpart of ingot_model_open, except that it throws. Release the result with
/// ingot_model_close. `options` may be null.
IngotModel *openHostedModel(HostedModel hosted, const IngotModelOptions *options);

} // namespace ingot
