#include "runtime/host/CpuFeatures.h"

#include <algorithm>
#include <elf.h>
#include <vector>

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#else
#error "Ingot runs on x86-64 and AArch64"
#endif

namespace ingot {
namespace {

struct Feature {
  std::string_view name;
  bool supported;
};

#ifdef __x86_64__

constexpr uint32_t Machine = EM_X86_64;

struct Leaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

/// All zero if the CPU has no such leaf.
Leaf cpuid(unsigned leaf, unsigned subleaf = 0) {
  Leaf result;
  __get_cpuid_count(leaf, subleaf, &result.eax, &result.ebx, &result.ecx, &result.edx);
  return result;
}

/// The registers that the operating system saves: XCR0.
unsigned savedState() {
  unsigned low = 0;
  unsigned high = 0;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

std::vector<Feature> detect() {
  const Leaf basic = cpuid(1);
  const Leaf extended = cpuid(7);
  const Leaf extendedMore = extended.eax >= 1 ? cpuid(7, 1) : Leaf();
  const auto has = [](unsigned word, unsigned bits) { return (word & bits) == bits; };
  constexpr unsigned YmmState = 0x06;
  constexpr unsigned ZmmState = 0xe6;
  const unsigned state = has(basic.ecx, bit_OSXSAVE) ? savedState() : 0;
  const bool ymm = has(state, YmmState);
  const bool zmm = has(state, ZmmState);
  return {
      {"sse2", has(basic.edx, bit_SSE2)},
      {"sse3", has(basic.ecx, bit_SSE3)},
      {"ssse3", has(basic.ecx, bit_SSSE3)},
      {"sse4.1", has(basic.ecx, bit_SSE4_1)},
      {"sse4.2", has(basic.ecx, bit_SSE4_2)},
      {"popcnt", has(basic.ecx, bit_POPCNT)},
      {"movbe", has(basic.ecx, bit_MOVBE)},
      {"bmi", has(extended.ebx, bit_BMI)},
      {"bmi2", has(extended.ebx, bit_BMI2)},
      {"lzcnt", has(cpuid(0x80000001).ecx, bit_LZCNT)},
      {"sse4a", has(cpuid(0x80000001).ecx, bit_SSE4a)},
      {"avx", ymm && has(basic.ecx, bit_AVX)},
      {"fma", ymm && has(basic.ecx, bit_FMA)},
      {"f16c", ymm && has(basic.ecx, bit_F16C)},
      {"avx2", ymm && has(extended.ebx, bit_AVX2)},
      {"avxvnni", ymm && has(extendedMore.eax, bit_AVXVNNI)},
      {"avx512f", zmm && has(extended.ebx, bit_AVX512F)},
      {"avx512bw", zmm && has(extended.ebx, bit_AVX512BW)},
      {"avx512cd", zmm && has(extended.ebx, bit_AVX512CD)},
      {"avx512dq", zmm && has(extended.ebx, bit_AVX512DQ)},
      {"avx512vl", zmm && has(extended.ebx, bit_AVX512VL)},
      {"avx512vnni", zmm && has(extended.ecx, bit_AVX512VNNI)},
      {"avx512bf16", zmm && has(extendedMore.eax, bit_AVX512BF16)},
  };
}

#else

constexpr uint32_t Machine = EM_AARCH64;

std::vector<Feature> detect() {
  return {
      {"neon", (getauxval(AT_HWCAP) & HWCAP_ASIMD) != 0},
      {"dotprod", (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0},
      {"i8mm", (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0},
  };
}

#endif

} // namespace

uint32_t hostMachine() { return Machine; }

bool hostSupports(std::string_view feature) {
  static const std::vector<Feature> features = detect();
  const auto found = std::ranges::find(features, feature, &Feature::name);
  return found != features.end() && found->supported;
}

} // namespace ingot
