#include "compiler/codegen/kernels/Math.h"

#include <numbers>

using namespace mlir;

namespace ingot::kernels {
namespace {

/// `coefficients` start at the constant term.
Val polynomial(Emitter &k, Val x, ArrayRef<double> coefficients) {
  Val sum = k.constant(x.element(), coefficients.back(), x.lanes());
  for (const double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = k.fma(sum, x, coefficient);
  return sum;
}

Val timesSigmoid(Emitter &k, Val x, Val argument) { return x / (exp(k, (-argument).min(88)) + 1); }

/// Within 1e-7, relative, for x from -126 to 127.
Val exp2(Emitter &k, Val x) {
  const Val shifted = x + (RoundingShift + 127);
  const Val fraction = x - (shifted - (RoundingShift + 127));
  // NOLINTNEXTLINE(modernize-use-std-numbers): in a minimax fit it is not quite ln 2.
  constexpr double Slope = 0.693146978;
  return polynomial(k, fraction,
                    {1, Slope, 0.24022242, 0.0555073376, 0.00967151798, 0.00132647423}) *
         (shifted.as(I32) << 23).as(F32);
}

/// It is max(x, 0) - |x| * tail, where the tail is the normal distribution's beyond |x|. The
/// polynomial is a minimax fit of its logarithm, which gives it within 4e-8. Beyond 6 it is 1e-9.
Val gelu(Emitter &k, Val x) {
  const Val size = sizeOf(x).as(F32).min(6);
  const Val tail = exp2(k, polynomial(k, size,
                                      {-1, -1.15110884, -0.459164318, -0.0526666268, 0.00736315462,
                                       -0.000407001246, -5.76899813e-5, 8.85751919e-6}));
  return k.fma(-size, tail, x.max(0));
}

Val widenF16InSoftware(Val stored) {
  const Val bits = stored.zeroExtend(I32);
  const Val magnitude = bits & 0x7fff;
  const Val normal = (magnitude << 13) + (112 << 23);
  const Val subnormal = (magnitude.to(F32) * 0x1p-24).as(I32);
  const Val finite = (magnitude < 0x400).select(subnormal, normal);
  return ((magnitude > 0x7bff).select(normal | 0x7f800000, finite) | ((bits & 0x8000) << 16))
      .as(F32);
}

Val narrowToF16InSoftware(Emitter &k, Val values) {
  const Val bits = values.as(I32);
  const Val magnitude = bits & 0x7fffffff;
  const Val special = (magnitude > 0x7f800000).select(k.constant(I32, 0x7e00), 0x7c00);
  const Val subnormal = (magnitude.as(F32) + 0.5).as(I32) - (126 << 23);
  const Val normal = (magnitude - (112 << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  const Val finite = (magnitude < (113 << 23)).select(subnormal, normal);
  return ((magnitude < (143 << 23)).select(finite, special) | ((bits >> 16) & 0x8000)).to(I16);
}

} // namespace

Val exp(Emitter &k, Val x) {
  // x = n * ln(2) + r. The first part of ln(2) is short, so that its product with n is exact.
  constexpr double ShortLn2 = 355. / 512;
  const Val shifted = k.fma(x, std::numbers::log2e, RoundingShift + 127);
  const Val n = shifted - (RoundingShift + 127);
  const Val r = k.fma(n, ShortLn2 - std::numbers::ln2, k.fma(n, -ShortLn2, x));
  const Val series = polynomial(k, r, {1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720});
  return (x < -80).select(0, series * (shifted.as(I32) << 23).as(F32));
}

Val activate(Emitter &k, llm::Activation function, Val x) {
  if (function == llm::Activation::Silu)
    return timesSigmoid(k, x, x);
  if (function == llm::Activation::Sigmoid)
    return timesSigmoid(k, k.constant(F32, 1, x.lanes()), x);
  if (function == llm::Activation::Softplus)
    return softplus(k, x);
  if (function == llm::Activation::SignedRoot) {
    const Val root = sizeOf(x).as(F32).max(llm::LeastRooted).squareRoot();
    return (x > 0).select(root, (x < 0).select(-root, x));
  }
  if (function == llm::Activation::Gelu)
    return gelu(k, x);
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  const double factor = 2 * std::sqrt(2 / std::numbers::pi);
  return timesSigmoid(k, x, x * k.fma(x * x, factor * 0.044715, factor));
}

Val softplus(Emitter &k, Val x) {
  // log(1 + u) is 2 * atanh(u / (2 + u)), whose argument is at most a third.
  const Val u = exp(k, x.min(-x));
  const Val s = u / (u + 2);
  return x.max(0) +
         s * polynomial(k, s * s, {2, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15});
}

Val decayOf(Emitter &k, Val rate, Val dt) {
  // Less is as good as 0, and would fill the state with subnormal numbers, which are slow.
  constexpr double LeastExponent = -40;
  const Val exponent = rate * softplus(k, dt);
  return (exponent < LeastExponent).select(0, exp(k, exponent.min(88)));
}

Val softcap(Emitter &k, Val x, const APFloat &cap) {
  const double limit = cap.convertToDouble();
  const Val z = x * (1 / limit);
  const Val size = z.max(-z);
  // Near 0 the exponential form would cancel most of its digits.
  const Val near =
      x * polynomial(k, z * z, {1, -1. / 3, 2. / 15, -17. / 315, 62. / 2835, -1382. / 155925});
  const Val far = (k.constant(F32, -2) / (exp(k, (size * 2).min(80)) + 1) + 1) * limit;
  return (size < 0.35).select(near, (z < 0).select(-far, far));
}

std::pair<Val, Val> cosineAndSine(Emitter &k, Val angle) {
  constexpr double WideRoundingShift = 0x1.8p52;
  const Val wide = angle.to(F64);
  const Val shifted = k.fma(wide, 2 / std::numbers::pi, WideRoundingShift);
  const Val r = k.fma(shifted - WideRoundingShift, -std::numbers::pi / 2, wide);
  const Val cosine =
      polynomial(k, r * r, {1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800}).to(F32);
  const Val sine =
      (r * polynomial(k, r * r, {1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800}))
          .to(F32);
  const Val quarterTurns = shifted.as(I64).to(I32);
  const Val isOdd = (quarterTurns & 1) > 0;
  const Val sign = ((quarterTurns & 2) > 0).select(k.constant(F32, -1), 1);
  return {isOdd.select(-sine, cosine) * sign, isOdd.select(cosine, sine) * sign};
}

Val inverseRms(Emitter &k, Val sumOfSquares, int64_t count, const APFloat &epsilon) {
  return k.constant(F32, 1) / (sumOfSquares / count + epsilon.convertToDouble()).squareRoot();
}

Val withSink(Emitter &k, Val sum, Val maximum, Val sinks, Val head) {
  // A sink that is so far above every score leaves nothing of the values anyway.
  constexpr double MostLead = 80;
  return sinks ? sum + exp(k, ((sinks + head * FloatBytes).load(F32) - maximum).min(MostLead))
               : sum;
}

Val loadFloats(Emitter &k, Val address, Type type, int64_t lanes) {
  if (isa<Float8E8M0FNUType>(type))
    return (address.load(I8, lanes).zeroExtend(I32) << 23).as(F32);
  return widen(k, address.load(type.isF32() ? F32 : I16, lanes), type);
}

Val loadCached(Emitter &k, Val address, stage::CacheType cache, int64_t lanes) {
  if (stage::CacheLayout(cache).hasScales)
    return address.load(I8, lanes).to(I32).to(F32);
  return loadFloats(k, address, cache.getElement(), lanes);
}

Val widen(Emitter &k, Val stored, Type type) {
  if (type.isF32())
    return stored;
  if (type.isBF16())
    return (stored.zeroExtend(I32) << 16).as(F32);
  return k.convertsF16() ? stored.as(F16).to(F32) : widenF16InSoftware(stored);
}

Val narrow(Emitter &k, Val values, Type type) {
  if (type.isF32())
    return values;
  if (type.isF16())
    return k.convertsF16() ? values.to(F16).as(I16) : narrowToF16InSoftware(k, values);
  const Val bits = values.as(I32);
  const Val rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  return values.equals(values).select(rounded, 0x7fc0).to(I16);
}

void storeFloats(Emitter &k, Val values, stage::RowsType type, Val row, Val column) {
  const bool isRoute = isa<llm::RouteType>(type.getValueElement());
  Val stored = isRoute ? values : narrow(k, values, type.getValueElement());
  if (type.getRounded() && !isRoute)
    stored = widen(k, stored, type.getRounded());
  (row + column * (type.getElement().getIntOrFloatBitWidth() / 8)).store(stored);
}

Val sizeOf(Val x) { return x.as(I32) & 0x7fffffff; }

std::pair<Val, Val> quantizeValues(Emitter &k, Val values, function_ref<Val(Val)> largestOf) {
  const Val largest = largestOf(sizeOf(values)).as(F32);
  const Val inverse = (largest > 1e-36).select(k.constant(F32, 127) / largest, 0);
  const Val levels = (values * inverse + RoundingShift).as(I32) -
                     std::bit_cast<int32_t>(static_cast<float>(RoundingShift));
  return {levels, largest / 127};
}

} // namespace ingot::kernels
