#include "compiler/eager/Recurrence.h"

#include "compiler/eager/ErrorModel.h"
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace ingot::eager {
namespace {

/// sums[j] = the sum over i of factors[i] * matrix[i][j].
void weigh(std::span<const double> matrix, std::span<const float> factors, std::span<double> sums) {
  std::ranges::fill(sums, 0);
  for (size_t i = 0; i < factors.size(); ++i)
    for (size_t j = 0; j < sums.size(); ++j)
      sums[j] += factors[i] * matrix[i * sums.size() + j];
}

} // namespace

Rows Convolution::advance(const Operands &operands, int64_t firstPosition, Rows *bound, Workers &) {
  const Rows &input = operands.front();
  putAt(inputs, input, firstPosition);
  const int64_t count = std::ssize(taps) / input.width;
  Rows result = zerosLike(input);
  for (int64_t row = 0; row < input.count; ++row) {
    for (int64_t column = 0; column < input.width; ++column) {
      double sum = 0;
      double sizes = 0;
      for (int64_t age = 0; age < count && age <= firstPosition + row; ++age) {
        const double term = double{taps[(count - 1 - age) * input.width + column]} *
                            inputs[firstPosition + row - age][column];
        sum += term;
        sizes += std::abs(term);
      }
      result[row][column] = static_cast<float>(sum);
      if (bound)
        (*bound)[row][column] = static_cast<float>((count + 2) * Unit * sizes);
    }
  }
  return result;
}

Scan::ExpectedState Convolution::exchangeState(const Rows &) {
  Rows latest(1, std::ssize(taps) - inputs.width);
  const auto known = static_cast<ptrdiff_t>(std::min(latest.values.size(), inputs.values.size()));
  std::copy(inputs.values.end() - known, inputs.values.end(), latest.values.end() - known);
  return {latest, zerosLike(latest)};
}

Scan::Operands Convolution::gradient(const Rows &slope, const Operands &, Workers &) const {
  const int64_t count = std::ssize(taps) / slope.width;
  Rows input = zerosLike(slope);
  for (int64_t row = 0; row < slope.count; ++row)
    for (int64_t age = 0; age < count && age <= row; ++age)
      for (int64_t column = 0; column < slope.width; ++column)
        input[row - age][column] +=
            taps[(count - 1 - age) * slope.width + column] * slope[row][column];
  return {input};
}

DeltaRule::DeltaRule(int64_t keyWidth, int64_t keyDim, int64_t valueWidth, std::vector<float> rates,
                     bool isTiled, bool isAdditive)
    : heads(std::ssize(rates)), keyHeads(keyWidth / keyDim), keyDim(keyDim),
      valueDim(valueWidth / heads), rates(std::move(rates)), isTiled(isTiled),
      recall(isAdditive ? 0 : 1) {}

double DeltaRule::exponentAt(int64_t head, double dt) const {
  return rates[head] * (std::max(dt, 0.0) + std::log1p(std::exp(-std::abs(dt))));
}

void DeltaRule::passRow(std::span<double> own, const Operands &inputs, int64_t row, int64_t head,
                        std::span<double> error) const {
  const std::span key = inputs[Key][row].subspan(keyHeadOf(head) * keyDim, keyDim);
  const double decay = std::exp(exponentAt(head, inputs[Dt][row][head]));
  weigh(own, key, error);
  for (int64_t j = 0; j < valueDim; ++j)
    error[j] = inputs[Value][row][head * valueDim + j] - recall * decay * error[j];
  for (int64_t i = 0; i < keyDim; ++i) {
    const double factor = double{key[i]} * inputs[Beta][row][head];
    for (int64_t j = 0; j < valueDim; ++j)
      own[i * valueDim + j] = decay * own[i * valueDim + j] + factor * error[j];
  }
}

Rows DeltaRule::advance(const Operands &given, int64_t firstPosition, Rows *bound,
                        Workers &workers) {
  const int64_t start = firstPosition == past[Key].count ? firstPosition : 0;
  if (start == 0)
    state.assign(heads * keyDim * valueDim, 0);
  for (const Operand part : {Key, Value, Dt, Beta})
    putAt(past[part], given[part], firstPosition);
  Rows result = zerosLike(given[Value]);
  stateErrors.assign(result.width, 0);
  workers.forEach(heads, [&](int64_t head) {
    const std::span own = std::span(state).subspan(head * keyDim * valueDim, keyDim * valueDim);
    std::vector<double> sums(valueDim);
    for (int64_t position = start; position < firstPosition; ++position)
      passRow(own, past, position, head, sums);
    for (int64_t row = 0; row < result.count; ++row) {
      if (bound)
        boundRow(own, given, row, head, *bound);
      passRow(own, given, row, head, sums);
      weigh(own, given[Query][row].subspan(keyHeadOf(head) * keyDim, keyDim), sums);
      std::ranges::copy(sums, &result[row][head * valueDim]);
    }
  });
  return result;
}

/// A row multiplies each value column of the state by decay * (1 - beta * k k'), and so its error
/// by at most that matrix's norm. To that come the row's own roundings.
void DeltaRule::boundRow(std::span<const double> own, const Operands &inputs, int64_t row,
                         int64_t head, Rows &bound) {
  // Kernels take a decay below e^-40 as 0.
  constexpr double LeastDecay = 5e-18;
  const double query = normOf(inputs[Query][row].subspan(keyHeadOf(head) * keyDim, keyDim));
  const double key = normOf(inputs[Key][row].subspan(keyHeadOf(head) * keyDim, keyDim));
  const double beta = inputs[Beta][row][head];
  const double exponent = exponentAt(head, inputs[Dt][row][head]);
  const double decay = std::exp(exponent);
  const double decayError = decay * (1 + 2 * std::abs(exponent)) * CurveError + LeastDecay;
  const double stretch = std::max(1.0, std::abs(1 - recall * beta * key * key));
  std::vector<double> squares(valueDim);
  for (int64_t i = 0; i < keyDim; ++i)
    for (int64_t j = 0; j < valueDim; ++j)
      squares[j] += own[i * valueDim + j] * own[i * valueDim + j];
  for (int64_t j = 0; j < valueDim; ++j) {
    const int64_t column = head * valueDim + j;
    double &error = stateErrors[column];
    const double before = std::sqrt(squares[j]) + error;
    const double added = std::abs(beta) * key *
                         (std::abs(inputs[Value][row][column]) + recall * key * decay * before);
    error = stretch * (decay * error + decayError * before) +
            (dotError(keyDim) + 4 * Unit) * added + 3 * Unit * (decay * before + added);
    bound[row][column] =
        static_cast<float>(query * (error + dotError(keyDim) * (decay * before + added)));
  }
}

Scan::ExpectedState DeltaRule::exchangeState(const Rows &stored) {
  ExpectedState expected{{1, std::ssize(state)}, {1, std::ssize(state)}};
  if (stored.width != expected.values.width)
    return expected;
  const int64_t strip = std::gcd(valueDim, int64_t{32});
  for (int64_t index = 0; index < stored.width; ++index) {
    const int64_t column = index / (strip * keyDim) * strip + index % strip;
    const int64_t line = column / valueDim * keyDim + index / strip % keyDim;
    double &own = state[line * valueDim + column % valueDim];
    expected.values.values[index] = static_cast<float>(std::exchange(own, stored.values[index]));
    expected.bound.values[index] = static_cast<float>(stateErrors[column]);
  }
  return expected;
}

void DeltaRule::addGradient(const Rows &result, const Operands &given, int64_t head,
                            Operands &slopes) const {
  const int64_t size = keyDim * valueDim;
  // The state before each row, and after the last.
  std::vector<double> states((result.count + 1) * size);
  std::vector<double> errors(result.count * valueDim);
  for (int64_t row = 0; row < result.count; ++row) {
    std::copy_n(&states[row * size], size, &states[(row + 1) * size]);
    passRow(std::span(states).subspan((row + 1) * size, size), given, row, head,
            std::span(errors).subspan(row * valueDim, valueDim));
  }

  const int64_t keyColumn = keyHeadOf(head) * keyDim;
  std::vector<double> ofState(size);
  std::vector<double> ofChange(valueDim);
  for (int64_t row = result.count - 1; row >= 0; --row) {
    const double *before = &states[row * size];
    const double *after = &states[(row + 1) * size];
    const double *error = &errors[row * valueDim];
    const std::span ofResult = result[row].subspan(head * valueDim, valueDim);
    const std::span key = given[Key][row].subspan(keyColumn, keyDim);
    const double dt = given[Dt][row][head];
    const double beta = given[Beta][row][head];
    const double decay = std::exp(exponentAt(head, dt));
    for (int64_t i = 0; i < keyDim; ++i) {
      double ofQuery = 0;
      for (int64_t j = 0; j < valueDim; ++j) {
        ofState[i * valueDim + j] += double{given[Query][row][keyColumn + i]} * ofResult[j];
        ofQuery += after[i * valueDim + j] * ofResult[j];
      }
      slopes[Query][row][keyColumn + i] += static_cast<float>(ofQuery);
    }
    weigh(ofState, key, ofChange);
    for (int64_t j = 0; j < valueDim; ++j) {
      slopes[Value][row][head * valueDim + j] = static_cast<float>(beta * ofChange[j]);
      slopes[Beta][row][head] += static_cast<float>(ofChange[j] * error[j]);
    }
    double ofExponent = 0;
    for (int64_t i = 0; i < keyDim; ++i) {
      double ofKey = 0;
      for (int64_t j = 0; j < valueDim; ++j) {
        double &own = ofState[i * valueDim + j];
        const double decayed = decay * before[i * valueDim + j];
        ofKey += beta * (own * error[j] - recall * decayed * ofChange[j]);
        own -= recall * key[i] * beta * ofChange[j];
        ofExponent += own * decayed;
        own *= decay;
      }
      slopes[Key][row][keyColumn + i] += static_cast<float>(ofKey);
    }
    slopes[Dt][row][head] = static_cast<float>(ofExponent * rates[head] / (1 + std::exp(-dt)));
  }
}

Scan::Operands DeltaRule::gradient(const Rows &slope, const Operands &given,
                                   Workers &workers) const {
  Operands slopes{zerosLike(given[Query]), zerosLike(given[Key]), zerosLike(given[Value]),
                  zerosLike(given[Dt]), zerosLike(given[Beta])};
  workers.forEach(keyHeads, [&](int64_t keyHead) {
    for (int64_t head = 0; head < heads; ++head)
      if (keyHeadOf(head) == keyHead)
        addGradient(slope, given, head, slopes);
  });
  return slopes;
}

} // namespace ingot::eager
