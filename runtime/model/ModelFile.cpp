#include "runtime/model/ModelFile.h"

#include "runtime/support/Bytes.h"
#include "runtime/support/Failures.h"
#include "runtime/support/Float16.h"
#include "runtime/support/Limits.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <elf.h>

namespace ingot {
namespace {

/// The manifest of format 1 ends with this field; later ones are optional.
constexpr size_t SmallestManifest = offsetof(IngotManifest, description) + sizeof(IngotExtent);
static_assert(SmallestManifest == 184);

std::vector<std::string_view> nonEmptyParts(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end > 0)
      parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

/// The manifest among the notes of one segment, or nothing.
std::string_view manifestAmong(std::string_view notes, uint64_t segmentAlignment) {
  const uint64_t alignment = segmentAlignment == 8 ? 8 : 4;
  const auto aligned = [&](uint64_t size) { return (size + alignment - 1) & ~(alignment - 1); };
  constexpr std::string_view Owner(INGOT_NOTE_NAME, sizeof INGOT_NOTE_NAME);
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    const auto note = load<Elf64_Nhdr>(notes.data());
    const uint64_t start = aligned(sizeof note + note.n_namesz);
    if (!fits(start, note.n_descsz, notes.size()))
      break;
    if (note.n_type == INGOT_NOTE_MANIFEST && notes.substr(sizeof note, note.n_namesz) == Owner)
      return notes.substr(start, note.n_descsz);
    notes.remove_prefix(std::min(aligned(start + note.n_descsz), notes.size()));
  }
  return {};
}

class Reader {
public:
  explicit Reader(const MappedFile &file) : bytes(file.bytes()), name(file.path().string()) {}

  IngotManifest manifest() const {
    const Elf64_Ehdr elf = elfHeader();
    const std::vector<Elf64_Phdr> segments = segmentsOf(elf);
    const IngotManifest manifest = parse(findManifest(segments));
    if (bytes.size() < manifest.file_size)
      fail(name, " is truncated: it has ", bytes.size(), " of its ", manifest.file_size, " bytes");
    if (bytes.size() > manifest.file_size)
      damaged("it has ", bytes.size(), " bytes, but was exported with ", manifest.file_size);
    if (manifest.machine != elf.e_machine)
      damaged("its header says ", machineName(elf.e_machine), " and its manifest ",
              machineName(manifest.machine));
    for (const Elf64_Phdr &segment : segments)
      if (segment.p_type == PT_LOAD && !fits(segment.p_offset, segment.p_filesz, bytes.size()))
        damaged("a segment lies outside the file");
    checkExtents(manifest);
    checkGeometry(manifest);
    return manifest;
  }

  IngotManifest draftManifest(std::string_view packed, IngotExtent digests) const {
    IngotManifest manifest = parse(packed);
    manifest.digests = digests;
    if (manifest.draft.size != 0 || manifest.ranks != 0 ||
        manifest.weights.offset % INGOT_ALIGNMENT != 0)
      damaged("the manifest of its draft model is not that of one");
    checkExtents(manifest);
    checkGeometry(manifest);
    return manifest;
  }

  std::vector<Variant> variants(std::string_view text) const {
    std::vector<Variant> variants;
    for (const std::string_view line : nonEmptyParts(text, '\n')) {
      const size_t colon = line.find(':');
      if (colon == 0 || colon == std::string_view::npos)
        damaged("a variant of its code has no name");
      const auto features = nonEmptyParts(line.substr(colon + 1), ',');
      variants.push_back({std::string(line.substr(0, colon)), {features.begin(), features.end()}});
    }
    if (variants.empty())
      damaged("it lists no variant of its code");
    return variants;
  }

  std::vector<IngotPool> pools(std::string_view packed, const IngotManifest &manifest) const {
    if (manifest.format_version == 1)
      return {{.size = sizeof(IngotPool), .kind = INGOT_POOL_FULL}};
    constexpr size_t SmallestPool = offsetof(IngotPool, window) + sizeof(uint32_t);
    std::vector<IngotPool> pools;
    while (!packed.empty()) {
      const size_t size = packed.size() < SmallestPool ? 0 : load<uint32_t>(packed.data());
      if (size < SmallestPool || size > packed.size() || std::ssize(pools) == limits::MaxLayers)
        damaged("its list of pools is cut short or too long");
      const IngotPool &pool = pools.emplace_back(readSized<IngotPool>(packed.data()));
      if (pool.kind > INGOT_POOL_SLIDING)
        failAs<Unsupported>(name, " needs a newer version of Ingot for its pool of kind ",
                            pool.kind);
      if ((pool.kind == INGOT_POOL_SLIDING) != (pool.window != 0))
        damaged("a pool of kind ", pool.kind, " has a window of ", pool.window);
      packed.remove_prefix(size);
    }
    if (pools.empty() || manifest.kv_block_bytes % pools.size() != 0)
      damaged("its ", pools.size(), " pools cannot share a block of ", manifest.kv_block_bytes,
              " bytes");
    return pools;
  }

  std::vector<IngotSparseRead> sparseReads(std::string_view packed, uint64_t weightBytes) const {
    constexpr size_t SmallestRead = offsetof(IngotSparseRead, part_bytes) + sizeof(uint64_t);
    std::vector<IngotSparseRead> reads;
    while (!packed.empty()) {
      const size_t size = packed.size() < SmallestRead ? 0 : load<uint32_t>(packed.data());
      if (size < SmallestRead || size > packed.size())
        damaged("its list of sparse reads is cut short");
      const IngotSparseRead &read = reads.emplace_back(readSized<IngotSparseRead>(packed.data()));
      const __uint128_t end =
          __uint128_t{read.parts - 1} * read.part_stride + read.offset + read.part_bytes;
      if (read.parts == 0 || read.part_stride == 0 || read.ids_per_part == 0 || end > weightBytes)
        damaged("a sparse read does not lie within its weights");
      packed.remove_prefix(size);
    }
    return reads;
  }

  std::vector<int32_t> tokenIds(const char *kind, std::string_view packed,
                                uint32_t vocabSize) const {
    if (packed.size() % sizeof(int32_t) != 0)
      damaged("its ", kind, " ids take ", packed.size(), " bytes, which is no multiple of 4");
    std::vector<int32_t> ids;
    for (; !packed.empty(); packed.remove_prefix(sizeof(int32_t))) {
      ids.push_back(load<int32_t>(packed.data()));
      if (static_cast<uint32_t>(ids.back()) >= vocabSize)
        damaged("its ", kind, " id ", ids.back(), " is outside its vocabulary of ", vocabSize);
    }
    return ids;
  }

private:
  template <typename... Parts>
  [[noreturn]] void damaged(const Parts &...parts) const {
    fail(name, " is damaged: ", parts...);
  }

  [[noreturn]] void foreign(std::string_view reason) const {
    fail(name, " is not an Ingot model: ", reason, "; `ingot export` makes one");
  }

  std::string_view slice(uint64_t offset, uint64_t size) const {
    if (!fits(offset, size, bytes.size()))
      fail(name, " is truncated: its ", bytes.size(), " bytes do not hold its headers");
    return bytes.substr(offset, size);
  }

  Elf64_Ehdr elfHeader() const {
    if (bytes.empty())
      foreign("it is empty");
    if (isLfsPointer(bytes))
      fail(name, " is a Git LFS pointer, not the model itself; `git lfs pull` fetches that");
    if (!bytes.starts_with(ELFMAG))
      foreign("it is not an ELF file");
    const auto elf = load<Elf64_Ehdr>(slice(0, sizeof(Elf64_Ehdr)).data());
    if (elf.e_ident[EI_CLASS] != ELFCLASS64 || elf.e_ident[EI_DATA] != ELFDATA2LSB ||
        elf.e_type != ET_DYN || elf.e_phentsize != sizeof(Elf64_Phdr))
      foreign("it is not a 64-bit little-endian shared object");
    return elf;
  }

  std::vector<Elf64_Phdr> segmentsOf(const Elf64_Ehdr &elf) const {
    const std::string_view table = slice(elf.e_phoff, elf.e_phnum * sizeof(Elf64_Phdr));
    std::vector<Elf64_Phdr> segments;
    for (size_t at = 0; at < table.size(); at += sizeof(Elf64_Phdr))
      segments.push_back(load<Elf64_Phdr>(table.substr(at).data()));
    return segments;
  }

  std::string_view findManifest(const std::vector<Elf64_Phdr> &segments) const {
    for (const Elf64_Phdr &segment : segments) {
      if (segment.p_type != PT_NOTE)
        continue;
      const auto found = manifestAmong(slice(segment.p_offset, segment.p_filesz), segment.p_align);
      if (!found.empty())
        return found;
    }
    foreign("it has no Ingot manifest");
  }

  IngotManifest parse(std::string_view note) const {
    if (note.size() < offsetof(IngotManifest, file_size) ||
        load<uint32_t>(note.data()) > note.size())
      damaged("its manifest is cut short");
    const auto manifest = readSized<IngotManifest>(note.data());
    if (manifest.format_version > INGOT_FORMAT_VERSION)
      failAs<Unsupported>(name, " has format version ", manifest.format_version,
                          ", but this version of Ingot reads up to ", INGOT_FORMAT_VERSION,
                          "; upgrade Ingot or export the model again");
    if (manifest.size < SmallestManifest)
      damaged("its manifest is cut short");
    if (manifest.format_version == 0)
      damaged("its format version is 0");
    return manifest;
  }

  void checkExtents(const IngotManifest &manifest) const {
    const auto check = [&](const char *field, IngotExtent extent) {
      if (extent.size != 0 && !fits(extent.offset, extent.size, bytes.size()))
        damaged("its manifest puts `", field, "` outside the file");
    };
    check("variants", manifest.variants);
    check("weights", manifest.weights);
    check("tokenizer", manifest.tokenizer);
    check("chat_template", manifest.chat_template);
    check("tool_template", manifest.tool_template);
    check("chat_conventions", manifest.chat_conventions);
    check("stop_ids", manifest.stop_ids);
    check("sampling", manifest.sampling);
    check("description", manifest.description);
    check("checksum", manifest.checksum);
    check("pools", manifest.pools);
    check("embedding_prefix", manifest.embedding_prefix);
    check("embedding_suffix", manifest.embedding_suffix);
    check("draft", manifest.draft);
    check("logit_ids", manifest.logit_ids);
    check("digests", manifest.digests);
    check("sparse_reads", manifest.sparse_reads);
    const auto [start, size] = manifest.digests;
    const uint64_t chunks = (start + INGOT_CHUNK_BYTES - 1) / INGOT_CHUNK_BYTES;
    if (size != 0 && (size != chunks * sizeof(uint64_t) || start + size != bytes.size() ||
                      !fits(manifest.weights.offset, manifest.weights.size, start)))
      damaged("its digests do not cover the file");
  }

  void checkGeometry(const IngotManifest &manifest) const {
    const auto check = [&](const char *field, uint64_t value, uint64_t least, uint64_t most) {
      if (value < least || value > most)
        damaged("its manifest's `", field, "` is ", value, ", not within ", least, " to ", most);
    };
    check("vocab_size", manifest.vocab_size, 1, limits::MaxIndex);
    check("context_length", manifest.context_length, 1, limits::MaxIndex);
    check("max_rows", manifest.max_rows, 1, limits::MaxIndex);
    check("kv_block_positions", manifest.kv_block_positions, 1, limits::MaxIndex);
    check("kv_block_bytes", manifest.kv_block_bytes, 1, limits::MaxBufferBytes);
    check("arena_bytes", manifest.arena_bytes, 1, limits::MaxBufferBytes);
    check("scratch_bytes", manifest.scratch_bytes, 0, limits::MaxBufferBytes);
    check("state_bytes", manifest.state_bytes, 0, limits::MaxStateBytes);
    check("logits_type", manifest.logits_type, INGOT_F32, INGOT_BF16);
    check("lookup_bytes", manifest.lookup_bytes, 0, manifest.weights.size);
    check("rank", manifest.rank, 0, std::max(manifest.ranks, 1U) - 1);

    const auto checkOutput = [&](const char *rows, const char *strideField, uint64_t offset,
                                 uint64_t stride, uint64_t count, uint64_t width) {
      const uint64_t rowBytes = count * width;
      check(strideField, stride, rowBytes, limits::MaxBufferBytes);
      if (offset % width != 0 || stride % width != 0)
        damaged("its ", rows, " are misaligned");
      uint64_t lastRow = 0;
      if (__builtin_mul_overflow(stride, manifest.max_rows - 1, &lastRow) ||
          !fits(lastRow, rowBytes, manifest.arena_bytes) ||
          !fits(offset, lastRow + rowBytes, manifest.arena_bytes))
        damaged("its ", rows, " lie outside its arena");
    };
    const uint64_t scored = manifest.logit_ids.size / sizeof(int32_t);
    checkOutput("logits", "logits_stride", manifest.logits_offset, manifest.logits_stride,
                scored != 0 ? scored : manifest.vocab_size,
                byteWidth(static_cast<FloatType>(manifest.logits_type)));
    checkOutput("hidden states", "hidden_stride", manifest.hidden_offset, manifest.hidden_stride,
                manifest.hidden_size, sizeof(float));
  }

  std::string_view bytes;
  std::string name;
};

} // namespace

bool isGpuFeature(std::string_view feature) {
  return feature.starts_with("sm_") || feature.starts_with("compute_") ||
         feature.starts_with("cuda_");
}

bool Variant::needsGpu() const { return std::ranges::any_of(features, isGpuFeature); }

ModelFile::ModelFile(const std::filesystem::path &path)
    : ModelFile(std::make_shared<const MappedFile>(path)) {}

ModelFile::ModelFile(const std::shared_ptr<const MappedFile> &file)
    : ModelFile(file, Reader(*file).manifest()) {
  if (header.draft.size != 0)
    draftFile = std::make_shared<const ModelFile>(
        ModelFile(file, Reader(*file).draftManifest(view(header.draft), header.digests)));
}

ModelFile::ModelFile(std::shared_ptr<const MappedFile> file, const IngotManifest &manifest)
    : mapped(std::move(file)), header(manifest) {
  const Reader reader(*mapped);
  const auto tokenIds = [&](const char *kind, IngotExtent extent) {
    return reader.tokenIds(kind, view(extent), header.vocab_size);
  };
  codeVariants = reader.variants(view(header.variants));
  statePools = reader.pools(view(header.pools), header);
  stops = tokenIds("stop", header.stop_ids);
  embeddingSettings = {.pooling = header.pooling,
                       .normalizes = header.normalizes != 0,
                       .lacksHead = header.lacks_head != 0,
                       .prefix = std::string(view(header.embedding_prefix)),
                       .suffix = tokenIds("suffix", header.embedding_suffix)};
  scoredIds = tokenIds("logit", header.logit_ids);
  sparse = reader.sparseReads(view(header.sparse_reads), header.weights.size);
}

uint64_t ModelFile::digest(uint64_t chunk) const {
  return load<uint64_t>(view(header.digests).data() + chunk * sizeof(uint64_t));
}

std::string_view ModelFile::view(IngotExtent extent) const {
  return extent.size == 0 ? std::string_view() : mapped->bytes().substr(extent.offset, extent.size);
}

std::string machineName(uint32_t machine) {
  if (machine == EM_X86_64)
    return "x86-64";
  return machine == EM_AARCH64 ? "AArch64" : concat("ELF machine ", machine);
}

} // namespace ingot
