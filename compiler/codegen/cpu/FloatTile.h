#pragma once

#include "compiler/codegen/cpu/Kernel.h"

namespace ingot::cpu {

/// Sums in registers, one for each pair of a scalar and a vector: the core of a float matmul and of
/// both products of attention. Each sum sees its terms in the order of the calls, in any shape.
class FloatTile {
public:
  FloatTile(Kernel &k, int64_t scalars, int64_t vectors, int64_t lanes);

  /// The most scalars that a tile should have on this target.
  static int64_t mostScalars(const CpuTarget &target);
  /// The most vectors that fit beside `scalars`, and divide `available`. Each vector may need
  /// `extra` registers besides its sums.
  static int64_t vectorsFor(const CpuTarget &target, int64_t scalars, int64_t available,
                            int64_t extra = 0);

  /// sum[i][j] += scalar(i) * vector(j), by `multiplyAdd(vector, scalar, sum)` if that is given.
  void accumulate(llvm::function_ref<Val(int64_t)> scalar, llvm::function_ref<Val(int64_t)> vector,
                  llvm::function_ref<Val(Val, Val, Val)> multiplyAdd = nullptr);
  /// Multiplies each sum by its lane of a factor, which `vector` gives as for `accumulate`.
  void scale(llvm::function_ref<Val(int64_t)> vector) const;
  /// Writes the vectors of each scalar one after another, `stride` bytes from those of the last.
  void store(Val address, int64_t stride) const;
  /// Goes on from sums that `store` has written.
  void load(Val address, int64_t stride) const;

private:
  Kernel &k;
  int64_t scalars;
  int64_t vectors;
  int64_t lanes;
  llvm::SmallVector<Var> sums;
};

} // namespace ingot::cpu
