#include "compiler/codegen/target/CpuTarget.h"

#include "runtime/support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"

#include <mutex>

namespace ingot {
namespace {

using Features = std::vector<std::string>;

Features operator+(Features base, const Features &more) {
  base.insert(base.end(), more.begin(), more.end());
  return base;
}

bool includes(const Features &all, const Features &some) {
  return llvm::all_of(some, [&](const std::string &name) { return llvm::is_contained(all, name); });
}

/// Best first within each machine.
const std::vector<CpuTarget> &variants() {
  using enum DotProduct;
  using enum Machine;
  static const Features v2 = {"sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"};
  static const Features v3 = v2 + Features{"avx", "avx2", "fma", "f16c", "bmi", "bmi2"};
  static const Features v4 = v3 + Features{"avx512f", "avx512bw", "avx512dq", "avx512vl"};
  static const std::vector<CpuTarget> table = {
      // Only AMD has SSE4a. Intel's vdpbf16ps is reported to be slower than its FMA.
      {"x86-64-v4-zen", X86, 512, 32, UnsignedQuads,
       v4 + Features{"avx512vnni", "avx512bf16", "sse4a"}, /*multipliesBf16=*/true},
      {"x86-64-v4-vnni", X86, 512, 32, UnsignedQuads, v4 + Features{"avx512vnni"}},
      {"x86-64-v4", X86, 512, 32, UnsignedPairs, v4},
      {"x86-64-v3-vnni", X86, 256, 16, UnsignedQuads, v3 + Features{"avxvnni"}},
      {"x86-64-v3", X86, 256, 16, UnsignedPairs, v3},
      {"x86-64-v2", X86, 128, 16, UnsignedPairs, v2},
      {"x86-64", X86, 128, 16, Portable, {"sse2"}},
      {"aarch64-i8mm", AArch64, 128, 32, SignedMatrix, {"neon", "dotprod", "i8mm"}},
      {"aarch64-dotprod", AArch64, 128, 32, SignedQuads, {"neon", "dotprod"}},
      {"aarch64", AArch64, 128, 32, Portable, {"neon"}},
  };
  return table;
}

CpuTarget bestVariant(Machine machine, llvm::function_ref<bool(const std::string &)> hasFeature) {
  for (const CpuTarget &variant : variants())
    if (variant.machine == machine && llvm::all_of(variant.features, hasFeature))
      return variant;
  fail("this CPU lacks even the baseline features; choose a --target");
}

CpuTarget nativeVariant() {
  const bool isArm = llvm::Triple(llvm::sys::getProcessTriple()).isAArch64();
  const llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  CpuTarget variant = bestVariant(isArm ? Machine::AArch64 : Machine::X86,
                                  [&](const std::string &name) { return features.lookup(name); });
  variant.tuneCpu = llvm::sys::getHostCPUName();
  return variant;
}

/// Atoms and Pentiums went without AVX until 2021.
CpuTarget portableVariant() {
  return *findVariant(nativeVariant().machine == Machine::X86 ? "x86-64-v2" : "aarch64");
}

/// From the best down to the portable one. Those with vectors as wide as this CPU's are tuned for
/// it, so that it loses nothing by the kernels that they share.
std::vector<CpuTarget> allVariants() {
  const CpuTarget native = nativeVariant();
  std::vector<CpuTarget> all(
      std::ranges::find(variants(), native.machine, &CpuTarget::machine),
      std::ranges::find(variants(), portableVariant().name, &CpuTarget::name) + 1);
  for (CpuTarget &variant : all)
    if (variant.vectorBits == native.vectorBits)
      variant.tuneCpu = native.tuneCpu;
  return all;
}

/// The tiles of `shape`, built from what this machine has.
CpuTarget emulate(std::string_view name, const CpuTarget &shape) {
  CpuTarget variant = nativeVariant();
  variant.name = name;
  variant.vectorBits = shape.vectorBits;
  variant.registers = shape.registers;
  variant.dot = shape.dot;
  variant.multipliesBf16 = shape.multipliesBf16;
  variant.isEmulated = true;
  return variant;
}

std::optional<CpuTarget> findCpu(const std::string &cpu) {
  initializeBackEnds();
  for (const char *baseline : {"x86-64", "aarch64"}) {
    const CpuTarget base = *findVariant(baseline);
    const llvm::Triple triple(base.triple());
    std::string error;
    const llvm::Target *backEnd = llvm::TargetRegistry::lookupTarget(triple, error);
    using Info = std::unique_ptr<llvm::MCSubtargetInfo>;
    // Asking for an unknown CPU would print a warning.
    if (!Info(backEnd->createMCSubtargetInfo(triple, "", ""))->isCPUStringValid(cpu))
      continue;
    const Info info(backEnd->createMCSubtargetInfo(triple, cpu, ""));
    if (base.machine == Machine::X86 && !info->checkFeatures("+64bit"))
      continue;
    CpuTarget variant = bestVariant(
        base.machine, [&](const std::string &name) { return info->checkFeatures("+" + name); });
    variant.tuneCpu = cpu;
    return variant;
  }
  return std::nullopt;
}

std::vector<CpuTarget> resolve(const std::string &name) {
  if (name == "native")
    return {nativeVariant()};
  if (name == "portable")
    return {portableVariant()};
  if (name == "all")
    return allVariants();
  // A level also brings the variants that add only a better dot product to it.
  std::vector<CpuTarget> found;
  for (const char *suffix : {"", "-vnni", "-dotprod", "-i8mm"})
    if (const auto variant = findVariant(name + suffix))
      found.push_back(*variant);
  if (!found.empty())
    return found;
  if (const auto variant = findCpu(name))
    return {*variant};
  fail("unknown target '", name,
       "'; expected all, native, portable, x86-64, x86-64-v2, x86-64-v3, x86-64-v4, aarch64 or an "
       "LLVM CPU name");
}

} // namespace

bool CpuTarget::addsOnlyDotProductsTo(const CpuTarget &other) const {
  // SSE4a is never used, and only tells AMD from Intel.
  const Features added =
      other.features + Features{"avxvnni", "avx512vnni", "avx512bf16", "sse4a", "dotprod", "i8mm"};
  return tuneCpu == other.tuneCpu && includes(features, other.features) &&
         includes(added, features);
}

std::string CpuTarget::triple() const {
  return machine == Machine::X86 ? "x86_64-unknown-linux-gnu" : "aarch64-unknown-linux-gnu";
}

std::optional<CpuTarget> findVariant(std::string_view name) {
  for (const CpuTarget &variant : variants()) {
    if (name == variant.name)
      return variant;
    if (name == "emulated-" + variant.name)
      return emulate(name, variant);
  }
  for (const int64_t bits : {128, 256, 512})
    if (name == concat("portable-", bits))
      return emulate(name, {.vectorBits = bits, .registers = 16, .dot = DotProduct::Portable});
  return std::nullopt;
}

std::vector<CpuTarget> resolveTargets(const std::vector<std::string> &names) {
  std::vector<CpuTarget> targets;
  for (const std::string &name : names) {
    for (const CpuTarget &variant : resolve(llvm::StringRef(name).trim().lower())) {
      if (!targets.empty() && targets.front().machine != variant.machine)
        fail("one .so cannot hold both ", targets.front().name, " and ", variant.name,
             "; export once for each architecture");
      if (llvm::none_of(targets, [&](const CpuTarget &t) { return t.name == variant.name; }))
        targets.push_back(variant);
    }
  }
  std::ranges::sort(targets, {}, [](const CpuTarget &target) {
    return std::pair(std::ranges::find(variants(), target.name, &CpuTarget::name), target.name);
  });
  return targets;
}

void initializeBackEnds() {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (static bool isDone = false; std::exchange(isDone, true))
    return;
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  LLVMInitializeAArch64AsmParser();
}

} // namespace ingot
