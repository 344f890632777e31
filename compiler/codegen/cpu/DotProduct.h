// Sums of weights times int8 or bf16 activations: the only place where instruction sets differ.
#pragma once

#include "compiler/codegen/cpu/Kernel.h"

namespace ingot::cpu {

/// At most 32 columns of some vectors of rows, and of some tokens.
struct IntegerPiece {
  int64_t vectors;
  int64_t tokens;
  /// Runs of four columns; an even number.
  int64_t quads;
  /// With `levelShift` added, here and below.
  bool hasSignedLevels;
  int64_t highestLevel;
  /// The four levels in each lane of a vector, by vector and quad.
  llvm::function_ref<Val(int64_t, int64_t)> levels;
  /// The address of a token's activations, which are -127 to 127.
  llvm::function_ref<Val(int64_t)> activations;
  /// What a token's sums start from, or null for 0.
  llvm::function_ref<Val(int64_t)> start;
};

/// What must be added to every level of this range, where unsigned ones are needed or are faster.
int64_t levelShift(const CpuTarget &target, int64_t lowest, int64_t highest);

/// The exact sums, as vectors of i32, by token and then vector.
llvm::SmallVector<Val> multiply(Kernel &k, const IntegerPiece &piece);

/// Adds to each f32 of `sums` the products of the two bf16 in that lane of both others.
Val multiplyBf16Pairs(Kernel &k, Val weights, Val activations, Val sums);

} // namespace ingot::cpu
