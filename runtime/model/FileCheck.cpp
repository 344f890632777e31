#include "runtime/model/FileCheck.h"

#include "runtime/model/Chunks.h"
#include "runtime/support/Bytes.h"
#include "runtime/support/Digest.h"
#include "runtime/support/Failures.h"

#include <nlohmann/json.hpp>

namespace ingot {
namespace {

[[noreturn]] void refuse(const ModelFile &file, std::string_view part) {
  failAs<BadModel>(file.name(), " is damaged: ", part, " changed since the export");
}

void checkChunks(const ModelFile &file, bool includesWeights) {
  const std::string_view bytes = file.file().bytes().substr(0, file.manifest().digests.offset);
  for (uint64_t chunk = 0; chunk * INGOT_CHUNK_BYTES < bytes.size(); ++chunk) {
    const bool isWeights = std::ranges::any_of(file.entries(), [&](const Entry &entry) {
      return chunksWithin(entry.header.weights).contains(chunk);
    });
    if ((includesWeights || !isWeights) &&
        digestOf(bytes.substr(chunk * INGOT_CHUNK_BYTES, INGOT_CHUNK_BYTES)) != file.digest(chunk))
      refuse(file, isWeights ? "its weights have" : "its bytes have");
  }
}

/// The first exports have only a digest of each tensor, which is that of its panels' digests.
void checkTensors(const ModelFile &file) try {
  const std::string_view weights = file.main().weights;
  const auto description = nlohmann::json::parse(file.main().description);
  for (const nlohmann::json &tensor : description.at("tensors")) {
    const uint64_t panels = tensor.at("panels");
    const uint64_t stride = tensor.at("stride");
    const uint64_t bytes = tensor.at("panel_bytes");
    uint64_t offset = tensor.at("offset");
    std::string digests;
    for (uint64_t panel = 0; panel < std::min(panels, weights.size()); ++panel, offset += stride) {
      const uint64_t digest = digestOf(weights.substr(offset, bytes));
      digests.append(reinterpret_cast<const char *>(&digest), sizeof digest);
    }
    if (tensor.at("digest") != concat(std::hex, digestOf(digests)))
      refuse(file, "its weights have");
  }
} catch (const nlohmann::json::exception &) {
  refuse(file, "its description has");
} catch (const std::out_of_range &) {
  refuse(file, "its description has");
}

void check(const ModelFile &file, bool includesWeights) {
  const IngotModelManifest &manifest = file.manifest();
  const std::string_view bytes = file.file().bytes();
  if (manifest.digests.size != 0) {
    checkChunks(file, includesWeights);
  } else if (file.checksum().size == sizeof(uint64_t)) {
    if (digestOf(bytes.substr(0, file.checksum().offset)) !=
        load<uint64_t>(bytes.substr(file.checksum().offset).data()))
      refuse(file, "its bytes have");
  } else if (manifest.format_version == 1) {
    checkTensors(file);
  } else {
    refuse(file, "its manifest has");
  }
}

} // namespace

std::vector<uint64_t> digestChunks(std::string_view bytes) {
  std::vector<uint64_t> digests;
  for (size_t at = 0; at < bytes.size(); at += INGOT_CHUNK_BYTES)
    digests.push_back(digestOf(bytes.substr(at, INGOT_CHUNK_BYTES)));
  return digests;
}

void checkCodeAndTables(const ModelFile &file) { check(file, /*includesWeights=*/false); }

void checkWholeFile(const ModelFile &file) { check(file, /*includesWeights=*/true); }

} // namespace ingot
