// Shows that an export has not changed since it was written. A failure is a BadModel.
#pragma once

#include "runtime/model/ModelFile.h"

namespace ingot {

/// The manifest's `digests` for a file that has these bytes before it.
std::vector<uint64_t> digestChunks(std::string_view bytes);

/// Checks all that Chunks.h does not: the code, the tables, and the chunks at the ends of the
/// weights. A file from before the digests can only be checked whole, and is.
void checkCodeAndTables(const ModelFile &file);

/// Reads all of the file.
void checkWholeFile(const ModelFile &file);

} // namespace ingot
