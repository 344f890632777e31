#include "runtime/device/RunnableModel.h"

#include "runtime/cpu/CpuBackend.h"
#include "runtime/cuda/CudaBackend.h"
#include "runtime/host/CpuFeatures.h"
#include "runtime/support/Failures.h"
#include "runtime/support/Quantities.h"
#include "runtime/support/Text.h"

#include <algorithm>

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
  const IngotModelManifest &manifest = file.manifest();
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
    failAs<Unsupported>(file.name(), " was exported for ", machineName(file.manifest().machine),
                        ", but this machine is ", machineName(hostMachine()),
                        "; export it again with --target");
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
    failAs<Unsupported>(file.name(), " cannot run on ", cuda::Driver::get().describe(), ": its ",
                        leastDemanding->name, " code needs ", missingFeatures(*leastDemanding));
  failAs<Unsupported>(
      file.name(), " cannot run here: its ", leastDemanding->name, " code needs ",
      missingFeatures(*leastDemanding),
      ", which this CPU or system lacks; export it again with a --target that fits");
}

bool canRun(const Variant &variant) { return missingFeatures(variant).empty(); }

/// Code without one of these takes two to three times as long over a prompt. Other features gain
/// too little to trouble a user with.
std::string describeSlowness(const ModelFile &file, const Variant &variant) {
  for (const std::string feature : {"avx2", "dotprod"})
    if (hostSupports(feature) && std::ranges::count(variant.features, feature) == 0)
      return concat(file.name(), " runs slowly here, in its ", variant.name,
                    " code: it has none that fits this CPU and uses ", feature,
                    "; export it again with --target all");
  return "";
}

} // namespace

RunnableModel::RunnableModel(const std::filesystem::path &path, std::string_view variantName,
                             uint32_t ranks, Digests digests, bool wantsHostExperts)
    : LoadedModel(
          path, [&](const ModelFile &file) { return chooseVariant(file, variantName, ranks); },
          digests) {
  if (isForGpu())
    placeExperts(wantsHostExperts);
  if (!variantName.empty())
    return;
  if (isForGpu())
    loadCubin();
  else
    slowness = describeSlowness(file(), variant());
}

void RunnableModel::placeExperts(bool wantsHost) {
  const uint64_t experts = file().expertBytes();
  if (experts != 0 && !wantsHost) {
    // With less, the cache would not even hold a short chat.
    constexpr uint32_t LeastPositions = 2048;
    const ModelShape shape = shapeOf(main().entry, file().task());
    const uint64_t needed =
        file().runningBytes() + shape.stateBytes +
        shape.cacheBytes(shape.blocksFor(std::min(LeastPositions, shape.contextLength)));
    const uint64_t free = cuda::Driver::get().memory().free;
    if (needed <= free)
      return;
    addNotice(concat(file().name(), " needs ", describeBytes(needed), " and the GPU has ",
                     describeBytes(free), " free, so its experts stay in the host's memory"));
  }
  bytesOnHost = experts;
}

/// A driver may refuse a cubin that suits the GPU, and the next variant is then the way out. PTX
/// waits for the first engine, since compiling it takes long.
void RunnableModel::loadCubin() {
  while (variant().name != "ptx") {
    try {
      cubin = std::make_shared<const cuda::Module>(*this);
      return;
    } catch (const Error &error) {
      if (!takeNextVariant(canRun))
        throw;
      addNotice(concat(error.what(), "\ntaking its ", variant().name, " code instead"));
    }
  }
}

const cuda::DeviceModel &RunnableModel::onGpu() const {
  const std::scoped_lock lock(gpuMutex);
  if (!gpuModel)
    gpuModel = std::make_shared<const cuda::DeviceModel>(
        *this, cubin ? cubin : std::make_shared<const cuda::Module>(*this), bytesOnHost != 0);
  return *gpuModel;
}

bool machineSupports(const std::string &feature) {
  return isGpuFeature(feature) ? cuda::Driver::get().supports(feature) : hostSupports(feature);
}

std::unique_ptr<Backend> makeBackend(const std::shared_ptr<const RunnableModel> &model,
                                     unsigned threads) {
  if (model->isForGpu())
    return std::make_unique<cuda::CudaBackend>(model, model->main(), model->onGpu());
  return std::make_unique<CpuBackend>(model, threads);
}

} // namespace ingot
