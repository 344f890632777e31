#include "compiler/codegen/cuda/GpuTarget.h"

#include "compiler/codegen/cuda/Instructions.h"
#include "compiler/codegen/object/TemporaryFolder.h"
#include "runtime/model/ModelFile.h"
#include "runtime/support/Error.h"
#include "runtime/support/MappedFile.h"

#include "llvm/Support/Program.h"

#include <future>
#include <set>

using llvm::StringRef;

namespace ingot::cuda {
namespace {

/// Where CUDA_HOME names a toolkit, no other is considered.
llvm::ErrorOr<std::string> findPtxas() {
  if (const char *home = std::getenv("CUDA_HOME"); home && *home)
    return llvm::sys::findProgramByName("ptxas", {concat(home, "/bin")});
  const auto onPath = llvm::sys::findProgramByName("ptxas");
  return onPath ? onPath : llvm::sys::findProgramByName("ptxas", {"/usr/local/cuda/bin"});
}

/// Returns what the command printed.
std::string run(llvm::ArrayRef<StringRef> words) {
  const TemporaryFolder folder;
  const std::string log = folder.write("log", "");
  std::string problem;
  const int status = llvm::sys::ExecuteAndWait(words.front(), words, std::nullopt,
                                               {std::nullopt, log, log}, 0, 0, &problem);
  std::string output(MappedFile(log).bytes());
  if (status != 0)
    fail(words[0].str(), " ", words[1].str(), " failed: ", problem, StringRef(output).trim().str(),
         "; --target ptx exports without it");
  return output;
}

/// A driver loads the cubins of toolkits up to its own major version.
int majorVersionOf(const std::string &ptxas) {
  const std::string text = run({ptxas, "--version"});
  int major = 0;
  if (StringRef(text).split("release ").second.consumeInteger(10, major))
    fail(ptxas, " --version names no release; --target ptx exports without it");
  return major;
}

GpuCode assembleFor(int capability, const std::string &ptx, const std::string &ptxas, int release) {
  const std::string name = concat("sm_", capability);
  GpuCode code{name, {name, concat("cuda_", release)}};
  const bool hasDependentLaunch = capability >= 90 && release >= 12;
  if (hasDependentLaunch)
    code.features.emplace_back(DependentLaunch);
  const TemporaryFolder folder;
  const std::string source =
      folder.write("model.ptx", hasDependentLaunch ? withDependentLaunch(ptx) : ptx);
  const std::string cubin = folder.path("model.cubin");
  run({ptxas, "-arch=" + name, source, "-o", cubin});
  code.image = MappedFile(cubin).bytes();
  return code;
}

} // namespace

GpuTargets takeGpuTargets(std::vector<std::string> &names) {
  std::set<int, std::greater<>> capabilities;
  const size_t taken = std::erase_if(names, [&](const std::string &given) {
    const std::string lower = StringRef(given).trim().lower();
    StringRef name = lower;
    if (!name.consume_front("sm_"))
      return name == "ptx";
    int capability = 0;
    if (name.getAsInteger(10, capability))
      fail("unknown target '", given, "'; a GPU is named sm_ and a number, such as sm_90");
    if (capability < OldestGpu)
      fail("the target ", lower, " is too old: Ingot needs sm_", OldestGpu, " or newer");
    capabilities.insert(capability);
    return true;
  });
  return taken ? GpuTargets{{capabilities.begin(), capabilities.end()}, /*areNamed=*/true}
               : GpuTargets();
}

std::vector<GpuCode> assemble(const std::string &ptx, const GpuTargets &targets,
                              const std::function<void(std::string_view)> &notify) {
  GpuCode portable{.name = "ptx", .features = {concat("compute_", OldestGpu)}, .image = ptx};
  if (targets.capabilities.empty())
    return {portable};
  const auto ptxas = findPtxas();
  if (!ptxas) {
    notify("ptxas was not found, so the model holds only PTX, which the driver compiles when it "
           "first loads it; CUDA_HOME names a toolkit");
    return {portable};
  }
  const int release = majorVersionOf(*ptxas);
  const std::string help = run({*ptxas, "--help"});
  std::vector<std::future<GpuCode>> jobs;
  for (const int capability : targets.capabilities)
    if (targets.areNamed || StringRef(help).contains(concat("'sm_", capability, "'")))
      jobs.push_back(
          std::async(std::launch::async, assembleFor, capability, std::cref(ptx), *ptxas, release));
  std::vector<GpuCode> variants(jobs.size());
  std::ranges::transform(jobs, variants.begin(), [](auto &job) { return job.get(); });
  variants.push_back(std::move(portable));
  return variants;
}

} // namespace ingot::cuda
