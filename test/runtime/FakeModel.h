#pragma once

#include "runtime/host/CpuFeatures.h"
#include "runtime/include/ingot_abi.h"
#include "runtime/model/FileCheck.h"
#include "test/runtime/FakeRule.h"

#include "runtime/model/Entry.h"
#include <array>
#include <cstring>
#include <elf.h>
#include <fstream>
#include <functional>
#include <span>
#include <unistd.h>
#include <vector>

namespace ingot::fake {

/// A new folder, removed at the end of the test.
class Folder {
public:
  Folder() {
    std::string pattern = std::filesystem::temp_directory_path() / "ingot test XXXXXX";
    path = mkdtemp(pattern.data());
  }
  Folder(const Folder &) = delete;
  Folder &operator=(const Folder &) = delete;
  ~Folder() { std::filesystem::remove_all(path); }

  /// Replaces a file of that name, as an export does.
  std::string write(const std::string &name, std::string_view bytes) const {
    std::filesystem::create_directories((path / name).parent_path());
    std::filesystem::remove(path / name);
    std::ofstream(path / name, std::ios::binary) << bytes;
    return path / name;
  }

  std::filesystem::path path;
};

/// What a file says of itself, of its one entry, and of that entry's logits.
struct Tables {
  IngotModelManifest manifest;
  IngotEntry entry;
  IngotPort logits;
};

/// The file that an export would make of FakeKernels.cpp.
struct Model {
  uint32_t contextLength = 128;
  uint32_t logitsType = INGOT_F32;
  std::string variants = "plain:\n";
  std::vector<int32_t> stopIds;
  std::string tokenizer;
  std::string chatTemplate;
  std::vector<IngotPool> pools = {{sizeof(IngotPool), INGOT_POOL_FULL, 0}};
  /// It comes before the digests are taken, as a fault of the exporter would.
  std::function<void(Tables &)> damage;

  std::string bytes() const {
    std::string file(MappedFile(INGOT_FAKE_KERNELS).bytes());
    const size_t note = file.find("the manifest goes here");
    const auto append = [&](std::string_view part) {
      file += part;
      return IngotExtent{file.size() - part.size(), part.size()};
    };
    const auto appendAll = [&](const auto &records) {
      return append(
          {reinterpret_cast<const char *>(records.data()), std::span(records).size_bytes()});
    };
    const IngotExtent weights = append("weights");
    const IngotExtent ports = appendAll(std::array{IngotPort{}});
    const IngotExtent entries = appendAll(std::array{IngotEntry{}});
    Tables tables{.manifest = {.size = sizeof(IngotModelManifest),
                               .format_version = INGOT_FORMAT_VERSION,
                               .identity = Identity,
                               .machine = hostMachine(),
                               .scratch_bytes = contextLength * sizeof(int32_t),
                               .variants = append(variants),
                               .entries = entries,
                               .weights = weights,
                               .tokenizer = append(tokenizer),
                               .chat_template = append(chatTemplate),
                               .stop_ids = appendAll(stopIds),
                               .task = append("{}")},
                  .entry =
                      named<IngotEntry>("main", {.vocab_size = VocabSize,
                                                 .context_length = contextLength,
                                                 .max_rows = MaxRows,
                                                 .kv_block_positions = BlockPositions,
                                                 .kv_block_bytes = BlockPositions * sizeof(int32_t),
                                                 .arena_bytes = 3 * LogitsBytes,
                                                 .weights = weights,
                                                 .ports = ports,
                                                 .pools = appendAll(pools),
                                                 .description = append("{}")}),
                  .logits = named<IngotPort>("logits", {.flags = INGOT_PORT_WANTED_ROWS,
                                                        .element = logitsType,
                                                        .width = VocabSize,
                                                        .offset = logitsType * LogitsBytes,
                                                        .stride = LogitsStride})};
    IngotModelManifest &manifest = tables.manifest;
    manifest.digests = {file.size(), digestChunks(file).size() * sizeof(uint64_t)};
    manifest.file_size = file.size() + manifest.digests.size;
    if (damage)
      damage(tables);
    std::memcpy(file.data() + ports.offset, &tables.logits, ports.size);
    std::memcpy(file.data() + entries.offset, &tables.entry, entries.size);
    std::memcpy(file.data() + note, &manifest, sizeof manifest);
    // The header's machine follows the manifest's.
    std::memcpy(file.data() + offsetof(Elf64_Ehdr, e_machine), &manifest.machine,
                sizeof(Elf64_Half));
    const std::vector<uint64_t> digests = digestChunks(file);
    file.append(reinterpret_cast<const char *>(digests.data()), digests.size() * sizeof(uint64_t));
    return file;
  }
};

inline std::vector<float> logitsAfter(std::span<const int32_t> tokens) {
  const Logits rule(tokens);
  std::vector<float> logits(VocabSize);
  for (int32_t id = 0; id < VocabSize; ++id)
    logits[id] = rule[id];
  return logits;
}

} // namespace ingot::fake
