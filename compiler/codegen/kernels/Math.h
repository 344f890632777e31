// Functions of f32 values, from plain arithmetic, since a model links no libm. All keep NaN.
#pragma once

#include "compiler/codegen/kernels/Emitter.h"
#include "dialects/stage/Layout.h"

namespace ingot::kernels {

/// Added to an f32 below 2^22, this leaves the nearest integer, ties to even, in the low bits.
constexpr double RoundingShift = 0x1.8p23;

/// Exactly 1 at 0, and 0 below -80, so that no subnormal arises. `x` must not exceed 88.
Val exp(Emitter &k, Val x);
Val activate(Emitter &k, llm::Activation function, Val x);
/// log(1 + exp(x))
Val softplus(Emitter &k, Val x);
/// By how much the delta rule lets a state fade at one row.
Val decayOf(Emitter &k, Val rate, Val dt);
/// cap * tanh(x / cap)
Val softcap(Emitter &k, Val x, const llvm::APFloat &cap);
/// Accurate for any angle that a position can give.
std::pair<Val, Val> cosineAndSine(Emitter &k, Val angle);
/// 1 / sqrt(sumOfSquares / count + epsilon)
Val inverseRms(Emitter &k, Val sumOfSquares, int64_t count, const llvm::APFloat &epsilon);

/// The sum of a softmax's weights, which are relative to the score `maximum`, with that of a head's
/// sink. `sinks` is the address of those, or null.
Val withSink(Emitter &k, Val sum, Val maximum, Val sinks, Val head);

/// Loads values of `type`, which is f32, f16, bf16 or a power of two, as f32.
Val loadFloats(Emitter &k, Val address, mlir::Type type, int64_t lanes);
/// Keys or values as f32. Those of int8 come without their scale.
Val loadCached(Emitter &k, Val address, stage::CacheType cache, int64_t lanes);
/// What is stored for these values in `type`: to the nearest, ties to even.
Val narrow(Emitter &k, Val values, mlir::Type type);
Val widen(Emitter &k, Val stored, mlir::Type type);
/// Rounds the values as rows of floats hold them, and stores them from this column on.
void storeFloats(Emitter &k, Val values, stage::RowsType type, Val row, Val column);
/// The bits of |x|. Compared as these, NaN is the largest, and so reaches a scale.
Val sizeOf(Val x);
/// One block of `llm.quantize`: its levels, as i32, and their scale. `largestOf` finds the largest
/// of a block's sizes.
std::pair<Val, Val> quantizeValues(Emitter &k, Val values, llvm::function_ref<Val(Val)> largestOf);

} // namespace ingot::kernels
