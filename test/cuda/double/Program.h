// PTX, parsed. Only what Ingot's kernels use is known; anything else is refused by name.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ingot::ptx {

constexpr unsigned WarpSize = 32;
/// One register, in each thread of a warp.
using Lanes = std::array<uint64_t, WarpSize>;
/// A bit for each thread of a warp.
using Mask = uint32_t;
using Register = uint32_t;

/// Such as .s32. A predicate has the kind 'p' and one bit.
struct Type {
  char kind = 0;
  unsigned bits = 0;

  /// The bits of a register that this type names, extended by its sign or by zeros.
  uint64_t read(uint64_t value) const {
    const uint64_t sign = kind == 's' ? uint64_t{1} << (bits - 1) : 0;
    return ((value & (~uint64_t{0} >> (64 - bits))) ^ sign) - sign;
  }
};

enum class Kind : uint8_t {
  Compute,
  Pack,
  Unpack,
  Load,
  Store,
  Branch,
  Return,
  CopyAsync,
  CommitCopies,
  AwaitCopies,
  Count,
  Prefetch,
  AwaitKernels,
  /// It changes only when things happen.
  Hint,
  // For these, all threads of a warp must meet.
  Barrier,
  Shuffle,
  Vote,
  MultiplyTiles,
  LoadFragment,
  MultiplyFragments,
};

struct Instruction {
  using Function = void (*)(const Instruction &, Lanes *registers, Mask mask);

  bool has(std::string_view modifier) const;

  std::string text;
  /// Such as "mul", "wide" and "s32".
  std::vector<std::string> words;
  /// Those of the words that are types.
  std::vector<Type> types;
  Kind kind = Kind::Compute;
  /// Constants, parameters and special registers are registers too. An address is the first input.
  std::vector<Register> outputs, inputs;
  /// It runs in the threads whose `guard` is `guardValue`.
  Register guard = 0;
  bool guardValue = false;

  Function compute = nullptr;
  std::array<Type, 4> inputTypes;
  bool isShared = false;
  /// It reads through the cache for memory that the kernel does not write.
  bool isReadOnly = false;
  /// Added to an address, or the number of the instruction that a branch leads to.
  int64_t offset = 0;
  /// Added to the second address of a copy.
  int64_t sourceOffset = 0;
};

/// Register 0 is always zero.
enum Special : Register { Zero, ThreadX, BlockX, BlockY, BlockZ, FirstFree };

/// Each shared variable has a window of its own, so that no overrun can land in another.
constexpr unsigned SharedWindowBits = 24;

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  std::vector<Register> parameters;
  std::map<Register, uint64_t> constants;
  Register registerCount = FirstFree;
  /// The variable numbered n is at (n + 1) << SharedWindowBits. That of size 0 has what the launch
  /// gives.
  std::vector<size_t> sharedBytes;
  unsigned mostThreads = 1024;
  /// What a launch may give; a host must ask for more than 48 KiB in all.
  size_t mostDynamicBytes = 0;
  /// It may start before the kernel before it has ended.
  bool startsEarly = false;
};

std::map<std::string, Kernel> parse(std::string_view text);

/// Sets `compute` and `inputTypes`, or fails.
void chooseArithmetic(Instruction &instruction);

} // namespace ingot::ptx
