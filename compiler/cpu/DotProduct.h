// Integer sums of weights times int8 activations: the only place where instruction sets differ.
#pragma once

#include "compiler/cpu/Kernel.h"

namespace ingot::cpu {

/// At most 32 columns of some vectors of rows, and of some tokens.
struct IntegerPiece {
  int64_t vectors;
  int64_t tokens;
  /// Runs of four columns; an even number.
  int64_t quads;
  /// Levels are int8, rather than 0 to 15.
  bool hasSignedLevels;
  /// The four levels in each lane of a vector, by vector and quad.
  llvm::function_ref<Val(int64_t, int64_t)> levels;
  /// The address of a token's activations, which are -127 to 127.
  llvm::function_ref<Val(int64_t)> activations;
};

/// What `multiply` adds to every level, where an instruction wants them unsigned.
int64_t levelShift(const CpuTarget &target, bool hasSignedLevels);

/// The exact sums, as vectors of i32, by token and then vector.
llvm::SmallVector<Val> multiply(Kernel &k, const IntegerPiece &piece);

} // namespace ingot::cpu
