#include "runtime/model/LoadedModel.h"

#include "runtime/cpu/CpuBackend.h"
#include "runtime/cuda/CudaBackend.h"
#include "runtime/model/CpuFeatures.h"
#include "runtime/support/Bytes.h"
#include "runtime/support/Error.h"
#include "runtime/support/Text.h"

#include <atomic>
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

namespace ingot {
namespace {

std::string missingFeatures(const Variant &variant) {
  std::vector<std::string> missing;
  for (const std::string &feature : variant.features)
    if (!machineSupports(feature))
      missing.push_back(feature);
  return listed(missing);
}

void checkRanks(const ModelFile &file, uint32_t ranks) {
  const IngotManifest &manifest = file.manifest();
  if (ranks == 1 && file.isShard())
    fail(file.name(), " holds only rank ", manifest.rank, " of a model that is split over ",
         manifest.ranks, " ranks; run that with `mpirun -n ", manifest.ranks,
         " ingot-run-mpi`, or export it without --tensor-parallel");
  if (ranks > 1 && manifest.ranks != ranks)
    fail(file.name(), " was exported for ",
         file.isShard() ? concat(manifest.ranks, " ranks") : "one process", ", but ", ranks,
         " ranks were started; --tensor-parallel and mpirun's -n must agree");
}

size_t chooseVariant(const ModelFile &file, std::string_view wanted, uint32_t ranks) {
  checkRanks(file, ranks);
  if (file.manifest().machine != hostMachine())
    fail(file.name(), " was exported for ", machineName(file.manifest().machine),
         ", but this machine is ", machineName(hostMachine()), "; export it again with --target");
  const Variant *leastDemanding = nullptr;
  for (size_t index = 0; index < file.variants().size(); ++index) {
    const Variant &variant = file.variants()[index];
    if (!wanted.empty() && variant.name != wanted)
      continue;
    if (missingFeatures(variant).empty())
      return index;
    leastDemanding = &variant;
  }
  if (!leastDemanding)
    fail(file.name(), " has no variant '", wanted, "'; it has ",
         listed(file.variants(), &Variant::name));
  if (leastDemanding->needsGpu())
    fail(file.name(), " cannot run on ", cuda::Driver::get().describe(), ": its ",
         leastDemanding->name, " code needs ", missingFeatures(*leastDemanding));
  fail(file.name(), " cannot run here: its ", leastDemanding->name, " code needs ",
       missingFeatures(*leastDemanding),
       ", which this CPU or system lacks; export it again with a --target that fits");
}

/// Opens the very file that was checked, whatever its path holds by now. glibc returns any loaded
/// library that was once asked for by the same name, and descriptors are reused, so each call
/// spells the path in a new way: a serial number, in binary, made of "./" and "/".
void *openLibrary(const ModelFile &file) {
  static std::atomic<uint64_t> calls = 0;
  std::string path = "/proc/self/fd/";
  for (uint64_t serial = calls++; serial != 0; serial /= 2)
    path += serial % 2 != 0 ? "./" : "/";
  path += std::to_string(file.file().descriptor());
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    fail("cannot load ", file.name(), ": ", dlerror());
  return library;
}

IngotProgram queryProgram(const ModelFile &file, void *library) {
  const auto query = reinterpret_cast<IngotQuery>(dlsym(library, INGOT_QUERY_SYMBOL));
  if (!query)
    fail(file.name(), " is damaged: it does not export " INGOT_QUERY_SYMBOL);
  const IngotProgram *answer = query(INGOT_FORMAT_VERSION);
  if (!answer)
    fail(file.name(), " needs a newer version of Ingot");
  const auto program = readSized<IngotProgram>(answer);
  if (program.identity != file.manifest().identity)
    fail(file.name(), " has the manifest of one export and the code of another; was it "
                      "overwritten while in use?");
  return program;
}

} // namespace

LoadedModel::LoadedModel(const std::filesystem::path &path, std::string_view variantName,
                         uint32_t ranks)
    : modelFile(path), variantIndex(chooseVariant(modelFile, variantName, ranks)),
      library(openLibrary(modelFile), dlclose) {
  const IngotProgram program = queryProgram(modelFile, library.get());
  weightBase = program.weights;
  if (variant().needsGpu() && program.gpu_code)
    gpuImage = program.gpu_code[variantIndex];
  // Weights that must come from the disk then enter the page cache in huge pages, which later
  // starts map several times faster. Populating the mapping ahead of use gains nothing.
  madvise(const_cast<void *>(weightBase), modelFile.weights().size(), MADV_HUGEPAGE);
  for (uint32_t index = 0; index < program.stage_count; ++index) {
    const IngotStage &stage = stageTable.emplace_back(readSized<IngotStage>(program.stages[index]));
    if (stage.kind == INGOT_STAGE_COLLECTIVE && modelFile.isShard() && !isForGpu())
      continue;
    if (stage.kind != (isForGpu() ? INGOT_STAGE_GPU : INGOT_STAGE_CPU))
      fail(modelFile.name(), " has a stage, ", stage.name, ", of kind ", stage.kind,
           ", but this version of Ingot runs only ", isForGpu() ? "GPU" : "CPU", " stages in ",
           variant().name, " code");
  }
}

void LoadedModel::releaseLookups() const {
  const uint64_t page = getpagesize();
  const uint64_t end = manifest().weights.size;
  const uint64_t start = (end - manifest().lookup_bytes + page - 1) / page * page;
  if (start < end)
    madvise(static_cast<char *>(const_cast<void *>(weightBase)) + start, end - start,
            MADV_DONTNEED);
}

const cuda::DeviceModel &LoadedModel::onGpu() const {
  const std::scoped_lock lock(gpuMutex);
  if (!gpuModel)
    gpuModel = std::make_shared<const cuda::DeviceModel>(*this);
  return *gpuModel;
}

bool machineSupports(const std::string &feature) {
  return isGpuFeature(feature) ? cuda::Driver::get().supports(feature) : hostSupports(feature);
}

std::unique_ptr<Backend> makeBackend(std::shared_ptr<const LoadedModel> model, unsigned threads) {
  if (model->isForGpu())
    return std::make_unique<cuda::CudaBackend>(std::move(model));
  return std::make_unique<CpuBackend>(std::move(model), threads);
}

} // namespace ingot
