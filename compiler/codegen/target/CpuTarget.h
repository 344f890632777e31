// What the kernel generators need to know of a CPU. A new target is a row in CpuTarget.cpp.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

enum class Machine : uint8_t { X86, AArch64 };

/// How a CPU multiplies bytes and sums the products.
enum class DotProduct : uint8_t {
  Portable,      ///< 16-bit multiplications and shifts.
  UnsignedPairs, ///< pmaddubsw: two unsigned by two signed bytes, into 16 bits.
  UnsignedQuads, ///< vpdpbusd: four unsigned by four signed bytes, into 32 bits.
  SignedQuads,   ///< sdot
  SignedMatrix,  ///< smmla: 2x8 by 8x2 signed bytes, with sdot for an odd row.
};

/// One variant of a model's code.
struct CpuTarget {
  std::string name;
  Machine machine;
  int64_t vectorBits;
  int64_t registers;
  DotProduct dot;
  /// All that the code may use and the loader must check, in LLVM's spelling.
  std::vector<std::string> features;
  /// Has a quick vdpbf16ps: two products of bf16, added to an f32.
  bool multipliesBf16 = false;
  /// Uses no intrinsic, so that the tiles of any target can run on this machine.
  bool isEmulated = false;
  std::string tuneCpu = "generic";

  int64_t lanes() const { return vectorBits / 32; }
  /// How far ahead to fetch a stream of weights. Zen 3 is fastest at this distance; Zen 4, which
  /// stands in for CPUs with wider vectors, needs the longer one.
  int64_t prefetchBytes() const { return vectorBits == 512 ? 4096 : 768; }
  /// Whether a large panel is read as two streams. Zen 3 gains by it, and Zen 5, which stands in
  /// for CPUs with AVX-512 and VNNI, loses.
  bool readsTwoStreams() const { return vectorBits != 512 || dot != DotProduct::UnsignedQuads; }
  /// Whether large weights are fetched past the outer caches. Zen 5 gains by it; others are
  /// untried.
  bool bypassesCaches() const { return has("avx512bf16"); }
  /// Whether a panel is unpacked before many tokens. It takes more code, and has been timed only
  /// with vectors of 256 bits and more.
  bool unpacksPanels() const { return vectorBits > 128; }
  /// Whether unpacked levels hold their zero point. That takes a product of whole bytes, whose sums
  /// can start from any number at no cost.
  bool centersLevels() const { return vectorBits == 512 && dot == DotProduct::UnsignedQuads; }
  bool has(std::string_view feature) const {
    return std::ranges::find(features, feature) != features.end();
  }
  bool hasFma() const { return machine == Machine::AArch64 || has("fma"); }
  bool convertsF16() const { return machine == Machine::AArch64 || has("f16c"); }
  /// Whether code that asks for no dot product by name comes out the same for both.
  bool addsOnlyDotProductsTo(const CpuTarget &other) const;
  std::string triple() const;
};

/// The variant of exactly this name.
std::optional<CpuTarget> findVariant(std::string_view name);

/// The variants, best first, for the names given to `--target`. Fails on an unknown name, or on
/// names of two machines.
std::vector<CpuTarget> resolveTargets(const std::vector<std::string> &names);

/// Readies LLVM's back ends. Any number of calls is fine, from any thread.
void initializeBackEnds();

} // namespace ingot
