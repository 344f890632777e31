#include "runtime/model/ModelFile.h"

#include "runtime/support/Bytes.h"
#include "runtime/support/Failures.h"
#include "runtime/support/Float16.h"
#include "runtime/support/Limits.h"
#include "runtime/support/Text.h"

#include "runtime/model/OldFormats.h"
#include <algorithm>
#include <elf.h>
#include <set>
#include <span>

namespace ingot {
namespace {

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

  /// In the present format, whichever the file has. Its entries have yet to be completed.
  ConvertedFile contents() const {
    const Elf64_Ehdr elf = elfHeader();
    const std::vector<Elf64_Phdr> segments = segmentsOf(elf);
    const std::string_view note = findManifest(segments);
    const uint32_t version = versionOf(note);
    checkLength(load<uint64_t>(&note[offsetof(IngotModelManifest, file_size)]));
    const ConvertedFile file = version < FirstFormatWithEntries ? converted(note) : parse(note);
    if (file.manifest.machine != elf.e_machine)
      damaged("its header says ", machineName(elf.e_machine), " and its manifest ",
              machineName(file.manifest.machine));
    for (const Elf64_Phdr &segment : segments)
      if (segment.p_type == PT_LOAD && !fits(segment.p_offset, segment.p_filesz, bytes.size()))
        damaged("a segment lies outside the file");
    check(file.manifest);
    return file;
  }

  /// Reads the lists of an entry, and checks all of it.
  void complete(Entry &entry, IngotExtent digests) const {
    const IngotEntry &header = entry.header;
    checkName("an entry", header.name);
    entry.weights = read("weights", header.weights);
    entry.description = read("description", header.description);
    if (digests.size != 0 && !fits(header.weights.offset, header.weights.size, digests.offset))
      damaged("its digests do not cover the file");
    checkGeometry(header);
    entry.logitIds = tokenIds("logit", read("logit_ids", header.logit_ids), header.vocab_size);
    std::ranges::copy(list<IngotPort>("ports", header.ports), std::back_inserter(entry.ports));
    std::ranges::copy(list<IngotPool>("pools", header.pools), std::back_inserter(entry.pools));
    entry.sparseReads = list<IngotSparseRead>("sparse_reads", header.sparse_reads,
                                              offsetof(IngotSparseRead, port_offset));
    checkPorts(entry);
    checkPools(entry);
    for (const IngotSparseRead &part : entry.sparseReads) {
      const __uint128_t end =
          __uint128_t{part.parts - 1} * part.part_stride + part.offset + part.part_bytes;
      if (part.parts == 0 || part.part_stride == 0 || part.ids_per_part == 0 ||
          end > header.weights.size)
        damaged("a sparse read does not lie within its weights");
      const auto isItsPort = [&](const IngotPort &port) {
        return port.element == INGOT_I32 && port.offset == part.port_offset &&
               port.stride == part.port_stride;
      };
      if (part.port_stride != 0 && std::ranges::none_of(entry.ports, isItsPort))
        damaged("a sparse read takes its ids from no port");
    }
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

  uint32_t versionOf(std::string_view note) const {
    if (note.size() < offsetof(IngotModelManifest, identity) ||
        load<uint32_t>(note.data()) > note.size())
      damaged("its manifest is cut short");
    const auto version = load<uint32_t>(&note[offsetof(IngotModelManifest, format_version)]);
    if (version > INGOT_FORMAT_VERSION)
      failAs<Unsupported>(name, " has format version ", version,
                          ", but this version of Ingot reads up to ", INGOT_FORMAT_VERSION,
                          "; upgrade Ingot or export the model again");
    if (version == 0)
      damaged("its format version is 0");
    return version;
  }

  void checkLength(uint64_t exported) const {
    if (bytes.size() < exported)
      fail(name, " is truncated: it has ", bytes.size(), " of its ", exported, " bytes");
    if (bytes.size() > exported)
      damaged("it has ", bytes.size(), " bytes, but was exported with ", exported);
  }

  std::string_view within(const char *field, IngotExtent extent) const {
    if (extent.size != 0 && !fits(extent.offset, extent.size, bytes.size()))
      fail("its manifest puts `", field, "` outside the file");
    return extent.size == 0 ? std::string_view() : bytes.substr(extent.offset, extent.size);
  }

  std::string_view read(const char *field, IngotExtent extent) const try {
    return within(field, extent);
  } catch (const Error &error) {
    damaged(error.what());
  }

  ConvertedFile converted(std::string_view note) const try {
    return convertOldFile(note, std::bind_front(&Reader::within, this));
  } catch (const Error &error) {
    damaged(error.what());
  }

  /// Structs that begin with their size, one after the other. They may have grown since they
  /// had `leastSize`.
  template <typename Struct>
  std::vector<Struct> list(const char *field, IngotExtent extent,
                           size_t leastSize = sizeof(Struct)) const {
    std::vector<Struct> all;
    for (std::string_view rest = read(field, extent); !rest.empty();) {
      const size_t size = rest.size() < leastSize ? 0 : load<uint32_t>(rest.data());
      if (size < leastSize || size > rest.size())
        damaged("its list of ", field, " is cut short");
      all.push_back(readSized<Struct>(rest.data()));
      rest.remove_prefix(size);
    }
    return all;
  }

  ConvertedFile parse(std::string_view note) const {
    ConvertedFile file{.manifest = readSized<IngotModelManifest>(note.data())};
    if (file.manifest.size < sizeof file.manifest)
      damaged("its manifest is cut short");
    for (const IngotEntry &entry :
         list<IngotEntry>("entries", file.manifest.entries, offsetof(IngotEntry, expert_bytes)))
      file.entries.push_back({.header = entry});
    if (file.entries.empty())
      damaged("it has no entry");
    const std::string_view task = read("task", file.manifest.task);
    try {
      file.task = Task::parse(task);
    } catch (const Error &error) {
      damaged("its task cannot be read: ", error.what());
    }
    return file;
  }

  void checkRange(const char *field, uint64_t value, uint64_t least, uint64_t most) const {
    if (value < least || value > most)
      damaged("its manifest's `", field, "` is ", value, ", not within ", least, " to ", most);
  }

  void checkName(const char *owner, std::span<const char> given) const {
    if (given.front() == '\0' || given.back() != '\0')
      damaged("the name of ", owner, " is empty or has no end");
  }

  void check(const IngotModelManifest &manifest) const {
    read("variants", manifest.variants);
    read("weights", manifest.weights);
    read("tokenizer", manifest.tokenizer);
    read("chat_template", manifest.chat_template);
    read("tool_template", manifest.tool_template);
    read("chat_conventions", manifest.chat_conventions);
    read("stop_ids", manifest.stop_ids);
    read("sampling", manifest.sampling);
    read("digests", manifest.digests);
    const auto [start, size] = manifest.digests;
    const uint64_t chunks = (start + INGOT_CHUNK_BYTES - 1) / INGOT_CHUNK_BYTES;
    if (size != 0 && (size != chunks * sizeof(uint64_t) || start + size != bytes.size()))
      damaged("its digests do not cover the file");
    checkRange("scratch_bytes", manifest.scratch_bytes, 0, limits::MaxBufferBytes);
    checkRange("rank", manifest.rank, 0, std::max(manifest.ranks, 1U) - 1);
  }

  void checkGeometry(const IngotEntry &entry) const {
    checkRange("vocab_size", entry.vocab_size, 1, limits::MaxIndex);
    checkRange("context_length", entry.context_length, 1, limits::MaxIndex);
    checkRange("max_rows", entry.max_rows, entry.takes_whole_texts ? entry.context_length : 1,
               limits::MaxIndex);
    checkRange("kv_block_positions", entry.kv_block_positions, 1, limits::MaxIndex);
    checkRange("kv_block_bytes", entry.kv_block_bytes, 1, limits::MaxBufferBytes);
    checkRange("arena_bytes", entry.arena_bytes, 1, limits::MaxBufferBytes);
    checkRange("state_bytes", entry.state_bytes, 0, limits::MaxStateBytes);
    checkRange("lookup_bytes", entry.lookup_bytes, 0, entry.weights.size);
    checkRange("expert_bytes", entry.expert_bytes, 0, entry.weights.size);
  }

  void checkPorts(const Entry &entry) const {
    const IngotEntry &header = entry.header;
    for (const IngotPort &port : entry.ports) {
      checkName("a port", port.name);
      const bool hasIds = port.element == INGOT_I32;
      if (isInput(port))
        checkRange("element", hasIds ? INGOT_F32 : port.element, INGOT_F32, INGOT_F32);
      else
        checkRange("element", port.element, INGOT_F32, INGOT_BF16);
      checkRange("width", port.width, 1, hasIds ? 1 : limits::MaxIndex);
      const uint64_t size = byteWidth(static_cast<FloatType>(hasIds ? INGOT_F32 : port.element));
      const uint64_t rowBytes = port.width * size;
      checkRange("stride", port.stride, rowBytes, limits::MaxBufferBytes);
      if (port.offset % size != 0 || port.stride % size != 0)
        damaged("its port ", port.name, " is misaligned");
      uint64_t lastRow = 0;
      if (__builtin_mul_overflow(port.stride, header.max_rows - 1, &lastRow) ||
          !fits(lastRow, rowBytes, header.arena_bytes) ||
          !fits(port.offset, lastRow + rowBytes, header.arena_bytes))
        damaged("its port ", port.name, " lies outside its arena");
    }
    if (std::ranges::all_of(entry.ports, isInput) ||
        !std::ranges::is_sorted(entry.ports, {}, isInput))
      damaged("the ports of its entry ", entry.name(), " do not start with its outputs");
    if (const IngotPort *logits = entry.findPort(names::Logits)) {
      const size_t scored = entry.logitIds.empty() ? header.vocab_size : entry.logitIds.size();
      checkRange("width", logits->width, scored, scored);
    }
  }

  void checkPools(const Entry &entry) const {
    for (const IngotPool &pool : entry.pools) {
      if (pool.kind > INGOT_POOL_SLIDING)
        failAs<Unsupported>(name, " needs a newer version of Ingot for its pool of kind ",
                            pool.kind);
      if ((pool.kind == INGOT_POOL_SLIDING) != (pool.window != 0))
        damaged("a pool of kind ", pool.kind, " has a window of ", pool.window);
    }
    const size_t count = entry.pools.size();
    if (count == 0 || count > limits::MaxLayers || entry.header.kv_block_bytes % count != 0)
      damaged("its ", count, " pools cannot share a block of ", entry.header.kv_block_bytes,
              " bytes");
  }

  std::string_view bytes;
  std::string name;
};

} // namespace

bool isGpuFeature(std::string_view feature) {
  return feature.starts_with("sm_") || feature.starts_with("compute_") ||
         feature.starts_with("cuda_") || feature == DependentLaunch;
}

bool Variant::needsGpu() const { return std::ranges::any_of(features, isGpuFeature); }

ModelFile::ModelFile(const std::filesystem::path &path)
    : mapped(std::make_shared<const MappedFile>(path)) {
  const Reader reader(*mapped);
  ConvertedFile contents = reader.contents();
  header = contents.manifest;
  functions = std::move(contents.entries);
  ownTask = std::move(contents.task);
  wholeChecksum = contents.checksum;
  for (Entry &entry : functions)
    reader.complete(entry, header.digests);
  codeVariants = reader.variants(view(header.variants));
  stops = reader.tokenIds("stop", view(header.stop_ids), main().header.vocab_size);
}

uint64_t ModelFile::sumOverWeights(uint64_t (*bytesOf)(const Entry &)) const {
  uint64_t bytes = 0;
  std::set<uint64_t> counted;
  for (const Entry &each : entries())
    bytes += counted.insert(each.header.weights.offset).second ? bytesOf(each) : 0;
  return bytes;
}

uint64_t ModelFile::expertBytes() const {
  return sumOverWeights([](const Entry &each) { return each.header.expert_bytes; });
}

uint64_t ModelFile::runningBytes() const {
  uint64_t bytes = sumOverWeights([](const Entry &each) { return each.header.weights.size; });
  for (const Entry &each : entries()) {
    // A tower's arena is for the largest image. A CPU takes only what one touches, and only
    // meanwhile.
    const bool isTaken = each.name() != names::Tower || variants().front().needsGpu();
    bytes += isTaken ? each.header.arena_bytes : 0;
  }
  return bytes;
}

const Entry *ModelFile::findEntry(std::string_view entry) const {
  const auto found = std::ranges::find(functions, entry, &Entry::name);
  return found == functions.end() ? nullptr : &*found;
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
