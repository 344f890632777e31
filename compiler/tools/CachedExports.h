// From the name that `run`, `serve`, `pull` or `inspect` is given to a .so.
#pragma once

#include "compiler/tools/ExportFlags.h"
#include "runner/serve/Server.h"

namespace ingot::tools {

struct FoundExport {
  std::string path;
  /// Otherwise it is a file of the user's own.
  bool isCached = true;
  /// Whether the name was that of an export, which no flag can change.
  bool isNamedItself = false;
};

/// A .so or an entry of the cache stands for itself. A model is exported into the cache if need be,
/// unless its checkpoint is gone and an earlier export will do. With `hasFlags`, that must have
/// been made with the same.
FoundExport findOrExport(ExportFlags flags, bool hasFlags);

/// Likewise, but it exports nothing, and gives the name back if the cache knows nothing of it.
std::string findExport(const std::string &name);

/// All that are finished. Of several of one model, the likeliest has the model's name.
std::vector<serve::ModelFileToServe> allCachedExports();

} // namespace ingot::tools
