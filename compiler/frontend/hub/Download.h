// Which files of a repository a model needs, in an order that refuses a model early.
#pragma once

#include "compiler/frontend/hub/HubName.h"
#include "compiler/frontend/hub/Repository.h"

namespace ingot {

struct FetchedFiles {
  /// The weights or their index first.
  std::vector<std::filesystem::path> paths;
  bool hasTokenizer = false;
};

/// The files other than weights that a checkpoint may have, as paths from its folder.
std::vector<std::string> companionFiles();

FetchedFiles fetchCheckpoint(const Repository &repository, const HubName &name);

/// sentence-transformers keeps each module after the first in a folder such as "2_Dense".
bool isModuleFolder(std::string_view name);

} // namespace ingot
