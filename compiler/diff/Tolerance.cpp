#include "compiler/diff/Tolerance.h"

#include "compiler/eager/Experts.h"

#include "compiler/eager/ErrorModel.h"
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace ingot::diff::tolerance {
namespace {

using Values = std::span<const float>;

using eager::CurveError, eager::dotError, eager::normOf, eager::Unit;

/// The absolute error of a sine, a cosine or an error function: the kernel's, and eager's rounding.
constexpr double FunctionError = 4e-7;
/// The relative error of a sink's weight, whose exponent may be as large as 80.
constexpr double SinkError = 80 * Unit + CurveError;
/// Kernels take an exponential below e^-80 as 0.
constexpr double LeastShare = 2e-35;

template <typename Function>
Rows forEachValue(const Rows &shape, const Function &function) {
  Rows bound(shape.count, shape.width);
  for (size_t i = 0; i < bound.values.size(); ++i)
    bound.values[i] = static_cast<float>(function(i));
  return bound;
}

/// For a function that never falls, and may be as steep as it likes.
Rows rising(Operand input, const eager::Curve &curve, const Rows &result) {
  return forEachValue(result, [&](size_t i) {
    const double x = input.value.values[i];
    const double slack = input.bound.values[i];
    return curve.at(x + slack) - curve.at(x - slack) + CurveError * std::abs(result.values[i]);
  });
}

} // namespace

Rows roundings(const Rows &result, float count) {
  return forEachValue(result, [&](size_t i) { return count * Unit * std::abs(result.values[i]); });
}

Rows shiftedRows(eager::Integers ids, Values rowSizes, const Rows &result) {
  // Kernels round the product of scale and zero point by itself, and a weight near zero is the
  // difference of two such products.
  return forEachValue(result, [&](size_t i) {
    return 4 * Unit * (std::abs(result.values[i]) + rowSizes[ids[i / result.width]]);
  });
}

Rows linear(Operand input, Values rowSizes, const Rows &result) {
  const int64_t length = input.value.width;
  // Terms that are all alike round the same way each time.
  Rows bound = roundings(result, static_cast<float>(length) / 2);
  for (int64_t row = 0; row < result.count; ++row) {
    const auto error =
        static_cast<float>(dotError(length) * normOf(input.value[row]) + normOf(input.bound[row]));
    const std::span target = bound[row];
    for (int64_t column = 0; column < result.width; ++column)
      target[column] += error * rowSizes[column];
  }
  return bound;
}

Rows expertLinear(Operand input, int64_t length, Values rowSizes, const Rows &route,
                  const Rows &result) {
  const int64_t part = result.width / (route.width / 2);
  Rows bound(result.count, result.width);
  for (const eager::ExpertRows &own : eager::ExpertRows::of(route))
    own.scatter(linear({own.gather(input.value, length), own.gather(input.bound, length)},
                       rowSizes.subspan(own.expert * part, part), own.gather(result, part)),
                bound);
  return bound;
}

Rows route(Operand scores, const Rows &result) {
  Rows bound(result.count, result.width);
  for (int64_t row = 0; row < result.count; ++row) {
    // Rounding the argument of an exponential changes it by as many units as that is large.
    const auto [lowest, highest] = std::ranges::minmax(scores.value[row]);
    const double relative = (32 + 2 * (highest - lowest) + scores.value.width) * Unit +
                            std::expm1(2 * std::ranges::max(scores.bound[row]));
    for (int64_t column = result.width / 2; column < result.width; ++column)
      bound[row][column] = static_cast<float>(relative * result[row][column] + LeastShare);
  }
  return bound;
}

Rows combine(Operand results, Operand route) {
  const int64_t choices = route.value.width / 2;
  Rows bound(results.value.count, results.value.width / choices);
  for (int64_t row = 0; row < bound.count; ++row)
    for (int64_t column = 0; column < results.value.width; ++column) {
      const int64_t place = choices + column / bound.width;
      const double x = std::abs(results.value[row][column]);
      const double share = route.value[row][place];
      bound[row][column % bound.width] +=
          static_cast<float>((x + results.bound[row][column]) * (share + route.bound[row][place]) *
                                 (1 + (choices + 2) * Unit) -
                             x * share);
    }
  return bound;
}

Rows add(Operand left, Operand right) {
  const bool isVector = right.value.count != left.value.count;
  return forEachValue(left.value, [&](size_t i) {
    const size_t j = isVector ? i % right.value.width : i;
    return left.bound.values[i] + right.bound.values[j] +
           2 * Unit * (std::abs(left.value.values[i]) + std::abs(right.value.values[j]));
  });
}

Rows multiply(Operand left, Operand right) {
  return forEachValue(left.value, [&](size_t i) {
    const double x = std::abs(left.value.values[i]);
    const size_t j = i % right.value.values.size();
    const double y = std::abs(right.value.values[j]);
    return (x + left.bound.values[i]) * (y + right.bound.values[j]) * (1 + 2 * Unit) - x * y;
  });
}

Rows norm(Operand input, const Rows &weight, const Rows *bias, float epsilon) {
  const int64_t length = weight.width;
  const double root = std::sqrt(length);
  Rows bound(input.value.count, input.value.width);
  for (size_t first = 0; first < bound.values.size(); first += length) {
    const Values run = Values(input.value.values).subspan(first, length);
    const Values slack = Values(input.bound.values).subspan(first, length);
    const double mean = bias ? std::accumulate(run.begin(), run.end(), 0.0) / length : 0;
    const double meanError = bias ? (dotError(length) * normOf(run) + normOf(slack)) / root +
                                        length * Unit * std::abs(mean) / 2
                                  : 0;
    double squares = 0;
    for (const double x : run)
      squares += (x - mean) * (x - mean);
    const double deviation = std::sqrt(squares / length + epsilon);
    // The sum of squares has a rounding for each term, and its root halves their effect.
    const double relative =
        (length / 2.0 + 8) * Unit + (normOf(slack) / root + meanError) / deviation;
    for (int64_t i = 0; i < length; ++i)
      bound.values[first + i] =
          static_cast<float>(std::abs(weight.values[i]) / deviation *
                                 (std::abs(run[i] - mean) * relative + slack[i] + meanError) +
                             (bias ? 2 * Unit * std::abs(bias->values[i]) : 0));
  }
  return bound;
}

Rows curve(Operand input, const eager::Curve &curve, const Rows &result) {
  return forEachValue(result, [&](size_t i) {
    return curve.steepestSlope * input.bound.values[i] + CurveError * std::abs(result.values[i]);
  });
}

Rows activation(Operand input, Activation function, const Rows &result) {
  if (function == Activation::SignedRoot)
    return rising(input, eager::activation(function), result);
  const double steepestSlope = eager::activation(function).steepestSlope;
  return forEachValue(result, [&](size_t i) {
    const double x = std::abs(input.value.values[i]);
    // Rounding the argument of an exponential changes it by x units. It ends at about e^-87.
    const double own =
        (12 + x) * Unit * std::abs(result.values[i]) +
        x * (function == Activation::Gelu || function == Activation::GeluTanh ? FunctionError
                                                                              : 1e-37);
    return steepestSlope * input.bound.values[i] + own;
  });
}

Rows angles(float amplitude, const Rows &result) {
  return forEachValue(result, [&](size_t) { return FunctionError * std::abs(amplitude); });
}

Rows rope(Operand input, Operand angles, int64_t headDim) {
  const int64_t half = angles.value.width / 2;
  Rows bound(input.value.count, input.value.width);
  for (int64_t row = 0; row < bound.count; ++row) {
    const auto productError = [&](int64_t column, int64_t angle) {
      const double x = std::abs(input.value[row][column]);
      const double y = std::abs(angles.value[row][angle]);
      return (x + input.bound[row][column]) * (y + angles.bound[row][angle]) * (1 + 3 * Unit) -
             x * y;
    };
    for (int64_t column = 0; column < bound.width; ++column) {
      const int64_t index = column % headDim;
      const int64_t partner = index < half ? column + half : column - half;
      bound[row][column] = index >= 2 * half
                               ? input.bound[row][column]
                               : static_cast<float>(productError(column, index % half) +
                                                    productError(partner, half + index % half));
    }
  }
  return bound;
}

/// A rounding at each of the five levels of sums, one for the factor and its product, and eager's.
Rows hadamard(Operand input, int64_t run) {
  return forEachValue(input.value, [&](size_t i) {
    double sum = 0;
    for (size_t j = i / run * run; j < (i / run + 1) * run; ++j)
      sum += input.bound.values[j] + 8 * Unit * std::abs(input.value.values[j]);
    return sum / std::sqrt(run);
  });
}

Rows cast(Operand input, FloatType type, const Rows &result) {
  // Rounding is monotonic, so this is 0 unless the input may lie on either side of a tie.
  return forEachValue(result, [&](size_t i) {
    const float x = input.value.values[i];
    const float slack = input.bound.values[i];
    return std::max(roundTo(type, x + slack) - result.values[i],
                    result.values[i] - roundTo(type, x - slack));
  });
}

Rows quantize(Operand input, int64_t blockLength) {
  Rows bound(input.value.count, input.value.width);
  for (int64_t row = 0; row < bound.count; ++row) {
    for (int64_t first = 0; first < bound.width; first += blockLength) {
      const int64_t length = std::min(blockLength, bound.width - first);
      const Values block = input.value[row].subspan(first, length);
      const Values slack = input.bound[row].subspan(first, length);
      const double scale =
          std::abs(std::ranges::max(block, {}, [](float x) { return std::abs(x); })) / 127.0;
      // Kernels may multiply by 127 / max, where eager divides by max / 127.
      const double scaleError = std::ranges::max(slack) / 127.0 + 6 * Unit * scale;
      for (int64_t i = 0; i < length; ++i) {
        const double x = std::abs(block[i]);
        if (scale <= scaleError) {
          bound[row][first + i] = static_cast<float>(3 * 127 * scaleError);
          continue;
        }
        // As for a cast, a code may flip only if the input may lie on either side of a tie.
        const double highest = std::floor((x + slack[i]) / (scale - scaleError) + 0.5);
        const double lowest = std::ceil((x - slack[i]) / (scale + scaleError) - 0.5);
        bound[row][first + i] =
            static_cast<float>((highest - lowest) * scale + highest * scaleError);
      }
    }
  }
  return bound;
}

Rows Attention::operator()(Operand query, int64_t firstPosition,
                           std::span<const int32_t> lastVisible) {
  const int64_t length = op.headDim;
  const int64_t keyHeads = std::ssize(op.cache->keys);
  largestKeys.resize(firstPosition * keyHeads);
  for (int64_t position = firstPosition; position < firstPosition + query.value.count; ++position)
    for (const Values keys : op.cache->keys)
      largestKeys.push_back(std::max(normOf(keys.subspan(position * length, length)),
                                     position == 0 ? 0 : largestKeys.end()[-keyHeads]));

  Rows bound = std::exchange(op.magnitudes, Rows()).value_or(Rows());
  for (int64_t row = 0; row < bound.count; ++row) {
    const int64_t position = lastVisible.empty() ? firstPosition + row : lastVisible[row];
    for (int64_t first = 0; first < bound.width; first += length) {
      const int64_t keyHead = first / length / (bound.width / length / keyHeads);
      const double scoreError = op.scale * largestKeys[position * keyHeads + keyHead] *
                                ((dotError(length) + (op.softcap ? CurveError : 0)) *
                                     normOf(query.value[row].subspan(first, length)) +
                                 normOf(query.bound[row].subspan(first, length)));
      // An error in the scores, like a rounding in the sums, reaches both numerator and
      // denominator.
      const double relative = std::expm1(2 * scoreError) + 2 * (position + 16) * Unit +
                              (op.sinks.empty() ? 0 : SinkError);
      for (float &size : bound[row].subspan(first, length))
        size *= static_cast<float>(relative);
    }
  }
  return bound;
}

} // namespace ingot::diff::tolerance
