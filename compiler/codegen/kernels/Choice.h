// What both back ends do with a row of `llm.index`.
#pragma once

#include "compiler/codegen/kernels/Emitter.h"

namespace ingot::kernels {

/// Those who make one row together: a thread on a CPU, and a block of threads on a GPU.
struct Team {
  Val member;
  int64_t size;
  /// Each adds up a count that every member has: that of all, or of those before this one.
  llvm::function_ref<Val(Val)> total;
  llvm::function_ref<Val(Val)> before;
};

/// Writes a row of `most` + 1 to `output`, for a position with so many `whole` groups. If those are
/// too many, it calls `score` to fill `scores` with a float of at least 0 for each.
void chooseGroups(Emitter &k, const Team &team, Val whole, int64_t most, Val scores, Val output,
                  llvm::function_ref<void()> score);

/// An i32 whose bit i says whether the position `first + i` lies in a group of such a row. `first`
/// is a multiple of `count`, which is a power of two up to 32.
Val chosenPositions(Emitter &k, Val row, int64_t width, int64_t group, Val first, int64_t count);

/// Minus infinity for each score whose lane has no bit.
Val hideUnchosen(Emitter &k, Val scores, Val bits);

} // namespace ingot::kernels
