#include "runtime/model/LoadedModel.h"

#include "runtime/model/FileCheck.h"
#include "runtime/support/Bytes.h"
#include "runtime/support/Failures.h"
#include "runtime/support/MemoryLimits.h"

#include "runtime/model/OldFormats.h"
#include <atomic>
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

namespace ingot {
namespace {

/// Leads to the very file that was checked, whatever its own path holds by now; but a bare root has
/// no /proc. glibc returns any loaded library that was once asked for by the same name, so each
/// call spells the path in a new way: a serial number, in binary, made of "./" and "/".
std::string pathToLoad(const ModelFile &file) {
  static std::atomic<uint64_t> calls = 0;
  std::string path = concat("/proc/self/fd/", file.file().descriptor());
  if (!isOpenAs(path, file.file().descriptor()))
    path = std::filesystem::absolute(file.name());
  for (uint64_t serial = calls++; serial != 0; serial /= 2)
    path.insert(path.rfind('/') + 1, serial % 2 != 0 ? "./" : "/");
  return path;
}

void *openLibrary(const ModelFile &file) {
  const std::string path = pathToLoad(file);
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library && isOpenAs(path, file.file().descriptor()))
    return library;
  if (library) {
    dlclose(library);
    fail(file.name(), " was replaced while it was being opened");
  }
  if (struct statvfs mount{};
      fstatvfs(file.file().descriptor(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0)
    fail("cannot load ", file.name(),
         ": a model is code, and its file system is mounted noexec; "
         "copy it to another, or mount that one with exec");
  std::string_view reason = dlerror();
  if (reason.starts_with(path + ": "))
    reason.remove_prefix(path.size() + 2);
  fail("cannot load ", file.name(), ": ", reason, memoryLimitNote());
}

IngotProgram queryProgram(const ModelFile &file, void *library) {
  const auto query = reinterpret_cast<IngotQuery>(dlsym(library, INGOT_QUERY_SYMBOL));
  if (!query)
    fail(file.name(), " is damaged: it does not export " INGOT_QUERY_SYMBOL);
  const IngotProgram *answer = query(INGOT_FORMAT_VERSION);
  if (!answer)
    failAs<Unsupported>(file.name(), " needs a newer version of Ingot");
  const auto program = readSized<IngotProgram>(answer);
  if (program.identity != file.manifest().identity)
    fail(file.name(), " has the manifest of one export and the code of another; was it "
                      "overwritten while in use?");
  return program;
}

/// Damage is reported first, since it may be why no variant seems to fit.
size_t checkAndChoose(const ModelFile &file, const LoadedModel::ChooseVariant &chooseVariant,
                      Digests digests) {
  if (digests == Digests::Check)
    checkCodeAndTables(file);
  return chooseVariant(file);
}

} // namespace

LoadedModel::LoadedModel(const std::filesystem::path &path, const ChooseVariant &chooseVariant,
                         Digests digests)
    : modelFile(path), stamp(modelFile.file().descriptor(), modelFile.name()),
      variantIndex(checkAndChoose(modelFile, chooseVariant, digests)),
      library(openLibrary(modelFile), dlclose) {
  const IngotProgram first = queryProgram(modelFile, library.get());
  if (variant().needsGpu())
    gpuImages = first.gpu_code;
  const IngotProgram *program = &first;
  for (const Entry &entry : modelFile.entries()) {
    if (!program)
      fail(modelFile.name(), " is damaged: it has no code for its entry ", entry.name());
    // What lies outside the segment is read from the mapping of the file.
    const uint64_t offset = entry.header.weights.offset - manifest().weights.offset;
    const void *weights = fits(offset, entry.weights.size(), manifest().weights.size)
                              ? static_cast<const char *>(first.weights) + offset
                              : entry.weights.data();
    // Weights that must come from the disk then enter the page cache in huge pages, which later
    // starts map several times faster. Populating the mapping ahead of use gains nothing.
    madvise(const_cast<void *>(weights), entry.weights.size(), MADV_HUGEPAGE);
    const auto own = readSized<IngotProgram>(program);
    readStages(own, entries.emplace_back(modelFile, entry, weights, digests));
    program = own.next;
  }
}

const LoadedEntry *LoadedModel::findEntry(std::string_view name) const {
  const Entry *entry = modelFile.findEntry(name);
  return entry ? &entries[entry - modelFile.entries().data()] : nullptr;
}

void LoadedModel::readStages(const IngotProgram &program, LoadedEntry &loaded) const {
  const size_t pools = loaded.entry.pools.size();
  for (uint32_t index = 0; index < program.stage_count; ++index) {
    IngotStage &stage = loaded.stages.emplace_back(readSized<IngotStage>(program.stages[index]));
    if (manifest().format_version < FirstFormatWithEntries)
      convertOldStage(stage, manifest().format_version);
    if (stage.pool >= pools)
      fail(modelFile.name(), " is damaged: its stage ", stage.name, " names the pool ", stage.pool,
           ", but it has ", pools);
    if (stage.kind == INGOT_STAGE_COLLECTIVE && modelFile.isShard() && !isForGpu())
      continue;
    if (stage.kind != (isForGpu() ? INGOT_STAGE_GPU : INGOT_STAGE_CPU))
      fail(modelFile.name(), " has a stage, ", stage.name, ", of kind ", stage.kind,
           ", but this version of Ingot runs only ", isForGpu() ? "GPU" : "CPU", " stages in ",
           variant().name, " code");
  }
}

bool LoadedModel::takeNextVariant(const std::function<bool(const Variant &)> &fits) {
  for (size_t next = variantIndex + 1; next < modelFile.variants().size(); ++next) {
    if (fits(modelFile.variants()[next])) {
      variantIndex = next;
      return true;
    }
  }
  return false;
}

void LoadedEntry::releaseLookups(size_t stage) const {
  uint64_t end = entry.weights.size();
  uint64_t start = end - entry.header.lookup_bytes;
  // Unmapping takes time for all of its range, and tables of n-grams have tens of gigabytes.
  if (const auto own = std::ranges::find(entry.sparseReads, stage, &IngotSparseRead::stage);
      own != entry.sparseReads.end()) {
    start = std::max(start, own->offset);
    end = own->offset + (own->parts - 1) * own->part_stride + own->part_bytes;
  }
  const uint64_t page = getpagesize();
  start = (start + page - 1) / page * page;
  if (start < end)
    madvise(static_cast<char *>(const_cast<void *>(weights)) + start, end - start, MADV_DONTNEED);
}

} // namespace ingot
