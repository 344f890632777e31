#include "runtime/model/OldFormats.h"

#include "runtime/support/Bytes.h"
#include "runtime/support/Error.h"

namespace ingot {
namespace {

/// The note of those formats. Each field means what that of its name does in ingot_abi.h.
struct OldManifest {
  uint32_t size;
  uint32_t formatVersion;
  uint64_t fileSize;
  uint64_t identity;
  uint32_t machine;
  uint32_t vocabSize;
  uint32_t contextLength;
  uint32_t maxRows;
  uint32_t logitsType;
  uint32_t kvBlockPositions;
  uint64_t kvBlockBytes;
  uint64_t arenaBytes;
  uint64_t scratchBytes;
  uint64_t logitsOffset;
  uint64_t logitsStride;
  IngotExtent variants;
  IngotExtent weights;
  IngotExtent tokenizer;
  IngotExtent chatTemplate;
  IngotExtent stopIds;
  IngotExtent description;
  // The first files end here, and later ones after any field.
  uint32_t rank;
  uint32_t ranks;
  uint64_t groupIdentity;
  IngotExtent checksum;
  uint64_t lookupBytes;
  IngotExtent pools;
  IngotExtent sampling;
  uint64_t hiddenOffset;
  uint64_t hiddenStride;
  uint32_t hiddenSize; ///< 0 if it keeps no hidden states.
  uint32_t pooling;
  uint32_t normalizes;
  uint32_t lacksHead;          ///< Not 0: the logits mean nothing.
  IngotExtent embeddingPrefix; ///< Text.
  IngotExtent embeddingSuffix; ///< Tokens.
  IngotExtent draft;           ///< Another such manifest.
  IngotExtent logitIds;
  uint64_t stateBytes;
  IngotExtent toolTemplate;
  IngotExtent chatConventions;
  IngotExtent digests;
  IngotExtent sparseReads;
};
static_assert(offsetof(OldManifest, rank) == 184 && sizeof(OldManifest) == 424);

OldManifest parse(std::string_view note) {
  const size_t size = note.size() < sizeof(uint32_t) ? 0 : load<uint32_t>(note.data());
  if (size < offsetof(OldManifest, rank) || size > note.size())
    fail("its manifest is cut short");
  return readSized<OldManifest>(note.data());
}

Entry entryOf(std::string_view name, const OldManifest &old) {
  Entry entry{.header = named<IngotEntry>(name, {.vocab_size = old.vocabSize,
                                                 .context_length = old.contextLength,
                                                 .max_rows = old.maxRows,
                                                 .kv_block_positions = old.kvBlockPositions,
                                                 .kv_block_bytes = old.kvBlockBytes,
                                                 .state_bytes = old.stateBytes,
                                                 .arena_bytes = old.arenaBytes,
                                                 .weights = old.weights,
                                                 .lookup_bytes = old.lookupBytes,
                                                 .pools = old.pools,
                                                 .sparse_reads = old.sparseReads,
                                                 .logit_ids = old.logitIds,
                                                 .description = old.description})};
  const auto scored = static_cast<uint32_t>(old.logitIds.size / sizeof(int32_t));
  if (old.lacksHead == 0)
    entry.ports.push_back(
        named<IngotPort>(names::Logits, {.flags = INGOT_PORT_WANTED_ROWS,
                                         .element = old.logitsType,
                                         .width = scored != 0 ? scored : old.vocabSize,
                                         .offset = old.logitsOffset,
                                         .stride = old.logitsStride}));
  if (old.hiddenSize != 0)
    entry.ports.push_back(named<IngotPort>(names::Hidden, {.flags = INGOT_PORT_WANTED_ROWS,
                                                           .element = INGOT_F32,
                                                           .width = old.hiddenSize,
                                                           .offset = old.hiddenOffset,
                                                           .stride = old.hiddenStride}));
  if (old.formatVersion == 1)
    entry.pools = {{.size = sizeof(IngotPool), .kind = INGOT_POOL_FULL}};
  return entry;
}

Task taskOf(const OldManifest &old, const ReadExtent &read) {
  const std::string_view suffix = read("embedding_suffix", old.embeddingSuffix);
  std::vector<int32_t> closing;
  for (size_t at = 0; at + sizeof(int32_t) <= suffix.size(); at += sizeof(int32_t))
    closing.push_back(load<int32_t>(&suffix[at]));
  return {.purpose = old.lacksHead != 0 ? Task::Purpose::Embed : Task::Purpose::Generate,
          .frames = Frames::closingWith(closing),
          .defaultPrompt = std::string(read("embedding_prefix", old.embeddingPrefix)),
          .pooling = old.pooling,
          .normalizes = old.normalizes != 0};
}

} // namespace

ConvertedFile convertOldFile(std::string_view note, const ReadExtent &read) {
  const OldManifest old = parse(note);
  ConvertedFile file{.manifest = {.size = sizeof(IngotModelManifest),
                                  .format_version = old.formatVersion,
                                  .file_size = old.fileSize,
                                  .identity = old.identity,
                                  .machine = old.machine,
                                  .rank = old.rank,
                                  .ranks = old.ranks,
                                  .group_identity = old.groupIdentity,
                                  .scratch_bytes = old.scratchBytes,
                                  .variants = old.variants,
                                  .weights = old.weights,
                                  .tokenizer = old.tokenizer,
                                  .chat_template = old.chatTemplate,
                                  .tool_template = old.toolTemplate,
                                  .chat_conventions = old.chatConventions,
                                  .stop_ids = old.stopIds,
                                  .sampling = old.sampling,
                                  .digests = old.digests},
                     .entries = {entryOf(names::Main, old)},
                     .task = taskOf(old, read),
                     .checksum = old.checksum};
  read("checksum", old.checksum);
  if (old.draft.size != 0) {
    const OldManifest draft = parse(read("draft", old.draft));
    file.entries.push_back(entryOf(names::Draft, draft));
    file.manifest.scratch_bytes = std::max(old.scratchBytes, draft.scratchBytes);
  }
  return file;
}

void convertOldStage(IngotStage &stage, uint32_t formatVersion) {
  const std::string_view name = stage.name;
  if (formatVersion == 1)
    stage.reads_lookups = name == "embedding" ? 1 : 0;
  constexpr std::string_view Layers = "layers.";
  stage.name_in_layer =
      stage.name + (name.starts_with(Layers) ? name.find('.', Layers.size()) + 1 : 0);
}

} // namespace ingot
