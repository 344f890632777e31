#include "runtime/model/LoadedModel.h"

#include "runtime/model/FileCheck.h"
#include "runtime/support/Bytes.h"
#include "runtime/support/Failures.h"
#include "runtime/support/MemoryLimits.h"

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
  const IngotProgram program = queryProgram(modelFile, library.get());
  weightBase = program.weights;
  weightChunks.emplace(modelFile, weightBase, digests == Digests::Check);
  readStages(program);
  if (!modelFile.draft())
    return;
  if (!program.draft || isForGpu())
    fail(modelFile.name(), " is damaged: it has no code for its draft model");
  draftModel.reset(new LoadedModel(*this, readSized<IngotProgram>(program.draft), digests));
}

LoadedModel::LoadedModel(const LoadedModel &owner, const IngotProgram &program, Digests digests)
    : modelFile(*owner.modelFile.draft()), stamp(owner.stamp), variantIndex(owner.variantIndex),
      library(nullptr, dlclose), weightBase(modelFile.weights().data()) {
  if (modelFile.variants().size() != owner.modelFile.variants().size())
    fail(modelFile.name(), " is damaged: its draft model has other variants");
  weightChunks.emplace(modelFile, weightBase, digests == Digests::Check);
  readStages(program);
}

void LoadedModel::readStages(const IngotProgram &program) {
  if (variant().needsGpu())
    gpuImages = program.gpu_code;
  // Weights that must come from the disk then enter the page cache in huge pages, which later
  // starts map several times faster. Populating the mapping ahead of use gains nothing.
  madvise(const_cast<void *>(weightBase), modelFile.weights().size(), MADV_HUGEPAGE);
  for (uint32_t index = 0; index < program.stage_count; ++index) {
    IngotStage &stage = stageTable.emplace_back(readSized<IngotStage>(program.stages[index]));
    if (manifest().format_version == 1)
      stage.reads_lookups = std::string_view(stage.name) == "embedding" ? 1 : 0;
    if (stage.pool >= modelFile.pools().size())
      fail(modelFile.name(), " is damaged: its stage ", stage.name, " names the pool ", stage.pool,
           ", but it has ", modelFile.pools().size());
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

void LoadedModel::releaseLookups() const {
  const uint64_t page = getpagesize();
  const uint64_t end = manifest().weights.size;
  const uint64_t start = (end - manifest().lookup_bytes + page - 1) / page * page;
  if (start < end)
    madvise(static_cast<char *>(const_cast<void *>(weightBase)) + start, end - start,
            MADV_DONTNEED);
}

} // namespace ingot
