#include "runtime/engine/Sampler.h"

#include "runtime/support/Error.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

namespace ingot {
namespace {

// Every x86-64 and AArch64 has vectors of this width.
using Floats = float __attribute__((vector_size(16)));
using Words = uint32_t __attribute__((vector_size(16)));
constexpr size_t Lanes = 4;
constexpr size_t Block = 32;
constexpr size_t MaskBits = 32;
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
float largestLane(Floats v) { return std::max({v[0], v[1], v[2], v[3]}); }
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
  const Floats power = larger(x, splat(LeastExponent)) * std::numbers::log2e_v<float>;
  const Floats rounded = power + Rounder;
  const Floats r = (power - (rounded - Rounder)) * std::numbers::ln2_v<float>;
  const Floats square = r * r;
  const Floats series =
      (1 + r) + square * ((0.5F + r * (1.0F / 6)) + square * (1.0F / 24 + r * (1.0F / 120)));
  return std::bit_cast<Floats>(std::bit_cast<Words>(series) +
                               (std::bit_cast<Words>(rounded) << 23));
}

/// log(x) for a normal x > 0, to a relative 1e-12. Unlike libm's, it is the same on every machine.
double logarithm(double x) {
  int exponent = 0;
  double fraction = std::frexp(x, &exponent);
  if (fraction < std::numbers::sqrt2 / 2) {
    fraction *= 2;
    --exponent;
  }
  // log(f) is 2 * atanh((f - 1) / (f + 1)), whose argument is at most 0.172.
  const double s = (fraction - 1) / (fraction + 1);
  double series = 0;
  for (int n = 15; n > 0; n -= 2)
    series = series * (s * s) + 2.0 / n;
  return exponent * std::numbers::ln2 + s * series;
}

/// Finds the set bits of a mask by their rank, in ascending order. An empty mask has all set.
class SetBits {
public:
  explicit SetBits(std::span<const uint32_t> mask) : mask(mask) {}

  /// The index of the set bit that has `rank` set bits before it.
  int32_t at(size_t rank) {
    if (mask.empty())
      return static_cast<int32_t>(rank);
    for (; rank >= passed + std::popcount(mask[word]); ++word)
      passed += std::popcount(mask[word]);
    uint32_t bits = mask[word];
    for (; rank > passed; --rank)
      bits &= bits - 1;
    return static_cast<int32_t>(word * MaskBits) + std::countr_zero(bits);
  }

private:
  std::span<const uint32_t> mask;
  size_t word = 0;
  size_t passed = 0;
};

} // namespace

/// SplitMix64, started afresh for each token.
class Sampler::Random {
public:
  Random(uint64_t seed, uint64_t position) : state(mix(mix(seed + Gamma) + position * Gamma)) {}

  /// Uniform in [0, 1).
  double next() { return static_cast<double>(mix(state += Gamma) >> 11) * 0x1p-53; }
  /// Uniform in (0, 1), and the same whenever it is asked for this token.
  double forToken(int32_t id) const {
    return (static_cast<double>(mix(state + (id + uint64_t{1}) * Gamma) >> 12) + 0.5) * 0x1p-52;
  }

private:
  static constexpr uint64_t Gamma = 0x9e3779b97f4a7c15;

  static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  uint64_t state;
};

bool SamplingOptions::isGreedy() const { return !std::isfinite(1 / temperature); }

bool SamplingOptions::changesLogits() const {
  return (repeatPenalty != 0 && repeatPenalty != 1) || presencePenalty != 0 ||
         frequencyPenalty != 0 || !biases.empty();
}

void SamplingOptions::verify() const {
  const auto check = [](const char *name, float value, float most, const char *range) {
    if (std::isnan(value) || value < 0 || value > most)
      fail(name, " must be ", range, ", not ", value);
  };
  check("the temperature", temperature, Highest, "finite and at least 0");
  check("top-p", topP, 1, "between 0 and 1");
  check("min-p", minP, 1, "between 0 and 1");
  check("the repeat penalty", repeatPenalty, Highest, "finite and at least 0");
  if (!std::isfinite(presencePenalty) || !std::isfinite(frequencyPenalty))
    fail("the presence and frequency penalties must be finite");
  for (const auto [token, bias] : biases)
    if (!std::isfinite(bias))
      fail("the bias of the token ", token, " must be finite, not ", bias);
}

std::optional<int32_t> Sampler::sample(std::span<const float> logits,
                                       std::span<const int32_t> history,
                                       const SamplingOptions &options,
                                       std::span<const uint32_t> mask) {
  logits = penalize(logits, history, options);
  return choose(mask.empty() ? logits : keepAllowed(logits, mask), options, history.size(), mask);
}

std::optional<Sampler::Guess> Sampler::guess(std::span<const float> logits,
                                             std::span<const int32_t> history,
                                             const SamplingOptions &options) {
  logits = penalize(logits, history, options);
  const auto token = choose(logits, options, history.size(), {});
  if (!token)
    return std::nullopt;
  if (!options.isGreedy())
    return Guess{*token, firmness};
  weigh(logits, logits[*token], 1);
  return Guess{*token, static_cast<float>(1 / massAbove(0))};
}

/// The others are left out, not made unlikely: at some temperature, any finite logit is drawn.
std::span<const float> Sampler::keepAllowed(std::span<const float> logits,
                                            std::span<const uint32_t> mask) {
  allowedLogits.resize(logits.size());
  float *end = allowedLogits.data();
  for (size_t first = 0; first < logits.size(); first += MaskBits) {
    uint32_t bits = mask[first / MaskBits];
    if (bits == UINT32_MAX && first + MaskBits <= logits.size())
      end = std::copy_n(&logits[first], MaskBits, end);
    else
      for (; bits != 0 && first + std::countr_zero(bits) < logits.size(); bits &= bits - 1)
        *end++ = logits[first + std::countr_zero(bits)];
  }
  return {allowedLogits.data(), end};
}

/// `logits` are those that `mask` allows.
std::optional<int32_t> Sampler::choose(std::span<const float> logits,
                                       const SamplingOptions &options, size_t position,
                                       std::span<const uint32_t> mask) {
  const std::optional<float> top = scan(logits);
  if (!top)
    return std::nullopt;
  if (options.isGreedy()) {
    const size_t block = std::ranges::find(blockMaxima, *top) - blockMaxima.begin();
    return SetBits(mask).at(std::ranges::find(logits.subspan(block * Block), *top) -
                            logits.begin());
  }

  const bool hasTopK = options.topK != 0 && options.topK < logits.size();
  if (hasTopK)
    keepLikeliest(logits, options.topK);
  weigh(hasTopK ? keptLogits : logits, *top, 1 / options.temperature);
  const auto rankOf = [&](size_t index) -> size_t { return hasTopK ? keptIds[index] : index; };
  Random random(options.seed, position);
  const size_t drawn = draw(options, [&](float floor, double mass) {
    if (!options.usesGumbel)
      return indexAt(random.next() * mass, floor, mass);
    SetBits ids(mask);
    return race(floor, [&](size_t index) { return random.forToken(ids.at(rankOf(index))); });
  });
  return SetBits(mask).at(rankOf(drawn));
}

std::span<const float> Sampler::penalize(std::span<const float> logits,
                                         std::span<const int32_t> history,
                                         const SamplingOptions &options) {
  const float penalty = options.repeatPenalty;
  const bool scales = penalty != 0 && penalty != 1;
  const bool counts = options.presencePenalty != 0 || options.frequencyPenalty != 0;
  if (!options.changesLogits())
    return logits;
  penalized.assign(logits.begin(), logits.end());
  const auto set = [&](int32_t id, float value) {
    if (std::isfinite(logits[id]))
      penalized[id] = std::clamp(value, Lowest, Highest);
  };
  if (scales) {
    const size_t window = options.repeatWindow != 0 ? options.repeatWindow : history.size();
    for (const int32_t id : history.last(std::min(window, history.size())))
      if (id >= 0) // An image's tokens have no logits.
        set(id, logits[id] > 0 ? logits[id] / penalty : logits[id] * penalty);
  }
  if (counts) {
    isPresent.assign(logits.size(), false);
    for (const int32_t id : history.subspan(options.promptLength)) {
      set(id,
          penalized[id] - options.frequencyPenalty - (isPresent[id] ? 0 : options.presencePenalty));
      isPresent[id] = true;
    }
  }
  for (const auto [id, bias] : options.biases)
    set(id, penalized[id] + bias);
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

void Sampler::keepLikeliest(std::span<const float> logits, size_t count) {
  // The k-th largest of the blocks' maxima is at most the k-th largest logit.
  const auto kept = static_cast<ptrdiff_t>(count);
  float floor = Lowest;
  if (count <= blockMaxima.size()) {
    std::vector<float> maxima = blockMaxima;
    std::ranges::nth_element(maxima, maxima.end() - kept);
    floor = *(maxima.end() - kept);
  }
  keptIds.clear();
  for (size_t block = 0; block < blockMaxima.size(); ++block) {
    if (blockMaxima[block] < floor)
      continue;
    for (size_t id = block * Block; id < std::min((block + 1) * Block, logits.size()); ++id)
      if (logits[id] >= floor)
        keptIds.push_back(static_cast<int32_t>(id));
  }
  std::ranges::nth_element(keptIds, keptIds.begin() + kept, [&](int32_t a, int32_t b) {
    return logits[a] > logits[b] || (logits[a] == logits[b] && a < b);
  });
  keptIds.resize(count);
  // Otherwise a draw would depend on the order that this library's selection leaves.
  std::ranges::sort(keptIds);
  keptLogits.clear();
  for (const int32_t id : keptIds)
    keptLogits.push_back(logits[id]);
}

void Sampler::weigh(std::span<const float> logits, float top, float sharpness) {
  blockMasses.resize((logits.size() + Block - 1) / Block);
  weights.resize(blockMasses.size() * Block);
  float *target = weights.data();
  forEachBlock(logits, [&](size_t index, const float *block) {
    for (size_t i = 0; i < Block; i += Lanes) {
      const Floats values = exponential((load(block + i) - top) * sharpness);
      std::memcpy(target + index * Block + i, &values, sizeof values);
    }
  });
  std::ranges::fill(std::span(weights).subspan(logits.size()), 0);
}

/// Top-p keeps a token if the likelier ones weigh less than p. Rather than sort to find those, this
/// draws from all and tests the token. One that fails rules out every token that is no likelier, so
/// the next draw is among far fewer, and those that top-p keeps remain in proportion.
template <typename Pick>
size_t Sampler::draw(const SamplingOptions &options, Pick pick) {
  const bool hasTopP = options.topP > 0 && options.topP < 1;
  float floor = 0;
  double mass = massAbove(floor);
  const double nucleus = options.topP * mass;
  if (options.minP > 0) {
    floor = std::nextafter(options.minP, 0.0F);
    mass = massAbove(floor);
  }
  while (true) {
    const size_t index = pick(floor, mass);
    if (!hasTopP)
      return index;
    floor = weights[index];
    mass = massAbove(floor);
    if (mass < nucleus)
      return index;
  }
}

/// Of the weights above `floor`, the one that is largest over an exponential number of its own,
/// which is to add Gumbel noise to the logits. `noise` gives a uniform number for an index.
template <typename Noise>
size_t Sampler::race(float floor, Noise noise) {
  // A million tokens below this weight would together be drawn once in a million times.
  constexpr float Negligible = 1e-12F;
  size_t winner = 0;
  double first = 0;
  double second = 0;
  for (size_t index = 0; index < weights.size(); ++index) {
    if (weights[index] <= std::max(floor, Negligible))
      continue;
    const double uniform = noise(index);
    // The logarithm is at least this, so few need it.
    if (weights[index] <= second * (1 - uniform))
      continue;
    const double score = weights[index] / -logarithm(uniform);
    second = std::max(second, std::min(first, score));
    if (score > first) {
      first = score;
      winner = index;
    }
  }
  firmness = static_cast<float>(1 - std::sqrt(second / first));
  return winner;
}

/// Sums the weights above `floor`, into `blockMasses` and in all.
double Sampler::massAbove(float floor) {
  double mass = 0;
  forEachBlock(weights, [&](size_t index, const float *block) {
    Floats sums{};
    for (size_t i = 0; i < Block; i += Lanes) {
      const Floats values = load(block + i);
      sums += values > floor ? values : Floats{};
    }
    blockMasses[index] = sumOfLanes(sums);
    mass += blockMasses[index];
  });
  return mass;
}

/// Where the running sum of the weights above `floor` passes `mass`, which is less than their
/// `total`.
size_t Sampler::indexAt(double mass, float floor, double total) {
  size_t block = 0;
  double sum = 0;
  while (sum + blockMasses[block] <= mass)
    sum += blockMasses[block++];
  // Rounding may keep this sum just short of the block's, and then its last weight is taken.
  size_t found = 0;
  for (size_t index = block * Block; index < (block + 1) * Block && sum <= mass; ++index) {
    if (weights[index] > floor) {
      found = index;
      sum += weights[index];
    }
  }
  // How far the number lies from the ends of the token's stretch.
  const double margin = std::min(sum - mass, mass - (sum - weights[found])) / total;
  firmness = static_cast<float>(std::sqrt(std::clamp(2 * margin, 0.0, 1.0)));
  return found;
}

} // namespace ingot
