// The instructions of PTX that no op of MLIR's common dialects gives.
#pragma once

#include "compiler/codegen/cuda/Kernel.h"

namespace ingot::cuda {

/// What `mma.sync` multiplies. Int8 sums to i32, and the others to f32.
enum class Factor : uint8_t { Int8, Half, Bfloat, Tf32 };

/// The threads of a warp form 8 groups of 4, and these are a thread's group and its place there.
inline Val groupOf(Kernel &k) { return k.lane() / 4; }
inline Val memberOf(Kernel &k) { return k.lane() % 4; }

/// sums + left * right, for a tile of 16 by 8 that the whole warp holds. Each factor is a vector of
/// one or two i32. Member m of group g has
///
///     upper   the m-th quarter of row g of the left factor
///     lower   the same of row g + 8
///     right   the same of column g of the right factor
///     sums    columns 2m and 2m + 1 of row g, and then of row g + 8
///
/// The hardware takes the two words of a quarter from different halves of a row. That is the same
/// for both factors, and so changes no sum.
Val multiplyTiles(Kernel &k, Factor factor, Val upper, Val lower, Val right, Val sums);
/// The bits of the nearest floats that have 10 bits of mantissa.
Val roundToTf32(Kernel &k, Val values);

/// Starts to copy 16 bytes to shared memory.
void copyAsync(Kernel &k, Val target, Val source);
/// Ends a group of the thread's copies.
void commitCopies(Kernel &k);
/// Waits for all but so many of the latest groups. Other threads see them after a barrier.
void awaitCopies(Kernel &k, int64_t pending);

/// ptxas moves no load of activations across this, and so holds fewer in registers at a time.
void limitLoads(Kernel &k);
/// A bit for each thread of the warp.
Val ballot(Kernel &k, Val condition);
Val countBits(Kernel &k, Val word);
/// Returns the i32 at `counter` and adds 1 to it, or sets it to 0 if it was `last`. It releases
/// what the thread has seen, and acquires what earlier callers had.
Val countUpTo(Kernel &k, Val counter, Val last);

// These need dependent launch. Older GPUs have no use for them, so they stand in the PTX as
// comments, until `withDependentLaunch` makes them instructions.

void awaitEarlierKernels(Kernel &k);
void releaseNextKernel(Kernel &k);
/// Into the L2 cache. The address and the size are multiples of 16.
void prefetch(Kernel &k, Val address, Val bytes);

std::string withDependentLaunch(llvm::StringRef ptx);

} // namespace ingot::cuda
