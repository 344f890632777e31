#include "runtime/engine/Sampler.h"

#include "runtime/support/Error.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace ingot {
namespace {

// Every x86-64 and AArch64 has vectors of this width.
using Floats = float __attribute__((vector_size(16)));
using Words = uint32_t __attribute__((vector_size(16)));
constexpr size_t Lanes = 4;
constexpr size_t Block = 32;
constexpr float Lowest = std::numeric_limits<float>::lowest();
constexpr float Highest = std::numeric_limits<float>::max();
/// exp of this is still a normal float, and too small ever to be drawn.
constexpr float LeastExponent = -80;

Floats load(const float *source) {
  Floats values;
  std::memcpy(&values, source, sizeof values);
  return values;
}

Floats splat(float value) { return Floats{value, value, value, value}; }
Floats larger(Floats a, Floats b) { return a > b ? a : b; }
float largestLane(Floats v) { return std::max(std::max(v[0], v[1]), std::max(v[2], v[3])); }
float sumOfLanes(Floats v) { return (v[0] + v[1]) + (v[2] + v[3]); }

/// Calls `visit(index, values)` for each block; a short last one is filled with the lowest float.
template <typename Visit>
void forEachBlock(std::span<const float> logits, Visit visit) {
  const size_t whole = logits.size() / Block;
  for (size_t index = 0; index < whole; ++index)
    visit(index, logits.data() + index * Block);
  if (logits.size() % Block != 0) {
    std::array<float, Block> padded{};
    padded.fill(Lowest);
    std::ranges::copy(logits.subspan(whole * Block), padded.begin());
    visit(whole, padded.data());
  }
}

/// exp(x) for x <= 0, to a relative 1e-5, as 2^n times a polynomial. Unlike libm's, it is
/// vectorised and the same on every machine.
Floats exponential(Floats x) {
  constexpr float Rounder = 0x1.8p23F; // Adding it leaves the nearest integer in the low bits.
  const Floats power = larger(x, splat(LeastExponent)) * 1.44269504F;
  const Floats rounded = power + Rounder;
  const Floats r = (power - (rounded - Rounder)) * 0.693147181F;
  const Floats square = r * r;
  const Floats series =
      (1 + r) + square * ((0.5F + r * (1.0F / 6)) + square * (1.0F / 24 + r * (1.0F / 120)));
  return std::bit_cast<Floats>(std::bit_cast<Words>(series) +
                               (std::bit_cast<Words>(rounded) << 23));
}

/// SplitMix64's output function.
uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// Uniform in [0, 1).
double randomFraction(uint64_t seed, uint64_t position) {
  constexpr uint64_t Gamma = 0x9e3779b97f4a7c15;
  return static_cast<double>(mix(mix(seed + Gamma) + position * Gamma) >> 11) * 0x1p-53;
}

constexpr auto Likelier = [](const auto &a, const auto &b) {
  return a.logit > b.logit || (a.logit == b.logit && a.id < b.id);
};

template <typename Iterator>
double massOf(Iterator begin, Iterator end) {
  double mass = 0;
  for (; begin != end; ++begin)
    mass += begin->weight;
  return mass;
}

} // namespace

void SamplingOptions::verify() const {
  const auto check = [](const char *name, float value, float most, const char *range) {
    if (std::isnan(value) || value < 0 || value > most)
      fail(name, " must be ", range, ", not ", value);
  };
  check("the temperature", temperature, Highest, "finite and at least 0");
  check("top-p", topP, 1, "between 0 and 1");
  check("min-p", minP, 1, "between 0 and 1");
  check("the repeat penalty", repeatPenalty, Highest, "finite and at least 0");
}

std::optional<int32_t> Sampler::sample(std::span<const float> logits,
                                       std::span<const int32_t> history,
                                       const SamplingOptions &options) {
  logits = penalize(logits, history, options);
  const std::optional<float> top = scan(logits);
  if (!top)
    return std::nullopt;
  const float sharpness = 1 / options.temperature;
  if (!std::isfinite(sharpness)) {
    gather(logits, *top);
    return candidates.front().id;
  }

  const auto weigh = [&](Floats values) { return exponential((values - *top) * sharpness); };
  const auto logitOfWeight = [&](double weight) {
    return static_cast<float>(*top + options.temperature *
                                         std::clamp<double>(std::log(weight), LeastExponent, 0));
  };
  const bool hasTopK = options.topK != 0 && options.topK < logits.size();
  const bool hasTopP = options.topP > 0 && options.topP < 1;
  double total = 0;
  if (hasTopK) {
    // The k-th largest of the blocks' maxima is at most the k-th largest logit.
    float floor = Lowest;
    if (options.topK <= blockMaxima.size()) {
      std::vector<float> maxima = blockMaxima;
      std::ranges::nth_element(maxima, maxima.end() - options.topK);
      floor = *(maxima.end() - options.topK);
    }
    gather(logits, floor);
    keepTopK(options.topK);
  } else {
    double leastWeight = options.minP;
    if (hasTopP) {
      forEachBlock(logits, [&](size_t, const float *block) {
        Floats sums{};
        for (size_t i = 0; i < Block; i += Lanes)
          sums += weigh(load(block + i));
        total += sumOfLanes(sums);
      });
      // Tokens lighter than this cannot together weigh as much as top-p leaves out.
      leastWeight =
          std::max(leastWeight, (1 - options.topP) * total / static_cast<double>(logits.size()));
    }
    gather(logits, logitOfWeight(leastWeight));
  }

  for (Candidate &candidate : candidates)
    candidate.weight = weigh(splat(candidate.logit))[0];
  if (hasTopP)
    keepTopMass(options.topP * (hasTopK ? massOf(candidates.begin(), candidates.end()) : total));
  if (hasTopK)
    dropBelow({.logit = logitOfWeight(options.minP), .id = INT32_MAX});
  return draw(randomFraction(options.seed, history.size()));
}

std::span<const float> Sampler::penalize(std::span<const float> logits,
                                         std::span<const int32_t> history,
                                         const SamplingOptions &options) {
  const float penalty = options.repeatPenalty;
  if (penalty == 0 || penalty == 1)
    return logits;
  if (options.repeatWindow != 0 && options.repeatWindow < history.size())
    history = history.last(options.repeatWindow);
  penalized.assign(logits.begin(), logits.end());
  for (const int32_t id : history)
    if (const float logit = logits[id]; std::isfinite(logit))
      penalized[id] = std::clamp(logit > 0 ? logit / penalty : logit * penalty, Lowest, Highest);
  return penalized;
}

/// Fills `blockMaxima` and returns the largest, unless a logit is not finite.
std::optional<float> Sampler::scan(std::span<const float> logits) {
  blockMaxima.resize((logits.size() + Block - 1) / Block);
  float top = Lowest;
  Words notFinite{};
  forEachBlock(logits, [&](size_t index, const float *block) {
    Floats maxima = splat(Lowest);
    for (size_t i = 0; i < Block; i += Lanes) {
      const Floats values = load(block + i);
      maxima = larger(values, maxima);
      notFinite |= std::bit_cast<Words>(values * 0.0F); // NaN for infinity and NaN, else zero.
    }
    blockMaxima[index] = largestLane(maxima);
    top = std::max(top, blockMaxima[index]);
  });
  if (sumOfLanes(std::bit_cast<Floats>(notFinite)) != 0)
    return std::nullopt;
  return top;
}

/// Makes the tokens whose logit is at least `floor` the candidates.
void Sampler::gather(std::span<const float> logits, float floor) {
  candidates.clear();
  for (size_t index = 0; index < blockMaxima.size(); ++index) {
    if (blockMaxima[index] < floor)
      continue;
    for (size_t id = index * Block; id < std::min((index + 1) * Block, logits.size()); ++id)
      if (logits[id] >= floor)
        candidates.push_back({.logit = logits[id], .id = static_cast<int32_t>(id)});
  }
}

void Sampler::keepTopK(size_t count) {
  reordered = candidates;
  const auto last = reordered.begin() + static_cast<ptrdiff_t>(count) - 1;
  std::nth_element(reordered.begin(), last, reordered.end(), Likelier);
  dropBelow(*last);
}

/// Keeps the fewest of the likeliest candidates that weigh `mass`, by bisection.
void Sampler::keepTopMass(double mass) {
  reordered = candidates;
  auto begin = reordered.begin();
  auto end = reordered.end();
  while (end - begin > 1) {
    const auto middle = begin + (end - begin) / 2;
    std::nth_element(begin, middle, end, Likelier);
    if (const double likelier = massOf(begin, middle); likelier >= mass) {
      end = middle;
    } else {
      mass -= likelier;
      begin = middle;
    }
  }
  dropBelow(*begin);
}

void Sampler::dropBelow(Candidate last) {
  std::erase_if(candidates, [&](const Candidate &candidate) { return Likelier(last, candidate); });
}

int32_t Sampler::draw(double fraction) const {
  double left = fraction * massOf(candidates.begin(), candidates.end());
  for (const Candidate &candidate : candidates) {
    left -= candidate.weight;
    if (left < 0)
      return candidate.id;
  }
  return std::ranges::min(candidates, Likelier).id; // Reached only by rounding.
}

} // namespace ingot
