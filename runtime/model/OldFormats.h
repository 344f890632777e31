// Formats 1 and 2 had one step with a fixed signature, and perhaps a draft model beside it. They
// become entries here, and nothing else in the runtime knows of them.
#pragma once

#include "runtime/model/Entry.h"
#include "runtime/model/Task.h"

#include <functional>

namespace ingot {

constexpr uint32_t FirstFormatWithEntries = 3;

struct ConvertedFile {
  IngotModelManifest manifest;
  /// With their headers and ports, and in format 1 their pools.
  std::vector<Entry> entries;
  Task task;
  /// In a file without digests, perhaps one uint64_t: the XXH3-64 of all bytes before it.
  IngotExtent checksum;
};

/// Gives the bytes of the field with this name, or fails if they lie outside the file.
using ReadExtent = std::function<std::string_view(const char *field, IngotExtent)>;

/// `note` must have as many bytes as its size says. Fails with the reason alone. The result has yet
/// to be checked.
ConvertedFile convertOldFile(std::string_view note, const ReadExtent &read);

/// Fills in what a stage of such a file lacks.
void convertOldStage(IngotStage &stage, uint32_t formatVersion);

} // namespace ingot
