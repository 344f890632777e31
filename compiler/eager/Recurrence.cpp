#include "compiler/eager/Recurrence.h"

#include <algorithm>
#include <cmath>

namespace ingot::eager {
namespace {

void putAt(Rows &all, const Rows &rows, int64_t firstPosition) {
  all.width = rows.width;
  all.count = firstPosition + rows.count;
  all.values.resize(firstPosition * rows.width);
  all.values.insert(all.values.end(), rows.values.begin(), rows.values.end());
}

Rows zerosLike(const Rows &rows) { return {rows.count, rows.width}; }

/// sums[j] = the sum over i of factors[i] * matrix[i][j].
void weigh(std::span<const double> matrix, std::span<const float> factors, std::span<double> sums) {
  std::ranges::fill(sums, 0);
  for (size_t i = 0; i < factors.size(); ++i)
    for (size_t j = 0; j < sums.size(); ++j)
      sums[j] += factors[i] * matrix[i * sums.size() + j];
}

} // namespace

Rows Convolution::operator()(const Rows &input, int64_t firstPosition) {
  putAt(inputs, input, firstPosition);
  const int64_t count = std::ssize(taps) / input.width;
  Rows result = zerosLike(input);
  for (int64_t row = 0; row < input.count; ++row) {
    for (int64_t column = 0; column < input.width; ++column) {
      double sum = 0;
      for (int64_t age = 0; age < count && age <= firstPosition + row; ++age)
        sum += double{taps[(count - 1 - age) * input.width + column]} *
               inputs[firstPosition + row - age][column];
      result[row][column] = static_cast<float>(sum);
    }
  }
  return result;
}

Rows Convolution::state() const {
  Rows latest(1, std::ssize(taps) - inputs.width);
  const auto known = static_cast<ptrdiff_t>(std::min(latest.values.size(), inputs.values.size()));
  std::copy(inputs.values.end() - known, inputs.values.end(), latest.values.end() - known);
  return latest;
}

Rows Convolution::gradient(const Rows &result) const {
  const int64_t count = std::ssize(taps) / result.width;
  Rows input = zerosLike(result);
  for (int64_t row = 0; row < result.count; ++row)
    for (int64_t age = 0; age < count && age <= row; ++age)
      for (int64_t column = 0; column < result.width; ++column)
        input[row - age][column] +=
            taps[(count - 1 - age) * result.width + column] * result[row][column];
  return input;
}

DeltaRule::DeltaRule(int64_t keyWidth, int64_t keyDim, int64_t valueWidth, std::vector<float> rates,
                     bool isTiled)
    : heads(std::ssize(rates)), keyHeads(keyWidth / keyDim), keyDim(keyDim),
      valueDim(valueWidth / heads), rates(std::move(rates)), isTiled(isTiled) {}

double DeltaRule::exponentAt(int64_t head, double pace) const {
  return rates[head] * (std::max(pace, 0.0) + std::log1p(std::exp(-std::abs(pace))));
}

void DeltaRule::advance(std::span<double> own, const Inputs &inputs, int64_t row, int64_t head,
                        std::span<double> error) const {
  const std::span key = inputs.key[row].subspan(keyHeadOf(head) * keyDim, keyDim);
  const double decay = std::exp(exponentAt(head, inputs.pace[row][head]));
  weigh(own, key, error);
  for (int64_t j = 0; j < valueDim; ++j)
    error[j] = inputs.value[row][head * valueDim + j] - decay * error[j];
  for (int64_t i = 0; i < keyDim; ++i) {
    const double factor = double{key[i]} * inputs.strength[row][head];
    for (int64_t j = 0; j < valueDim; ++j)
      own[i * valueDim + j] = decay * own[i * valueDim + j] + factor * error[j];
  }
}

Rows DeltaRule::operator()(const Inputs &given, int64_t firstPosition, Workers &workers) {
  const int64_t start = firstPosition == past.key.count ? firstPosition : 0;
  if (start == 0)
    state.assign(heads * keyDim * valueDim, 0);
  for (const auto part : {&Inputs::key, &Inputs::value, &Inputs::pace, &Inputs::strength})
    putAt(past.*part, given.*part, firstPosition);
  Rows result = zerosLike(given.value);
  if (norms)
    *norms = result;
  workers.forEach(heads, [&](int64_t head) {
    const std::span own = std::span(state).subspan(head * keyDim * valueDim, keyDim * valueDim);
    std::vector<double> sums(valueDim);
    for (int64_t position = start; position < firstPosition; ++position)
      advance(own, past, position, head, sums);
    for (int64_t row = 0; row < result.count; ++row) {
      if (norms) {
        std::ranges::fill(sums, 0);
        for (int64_t i = 0; i < keyDim; ++i)
          for (int64_t j = 0; j < valueDim; ++j)
            sums[j] += own[i * valueDim + j] * own[i * valueDim + j];
        std::ranges::transform(sums, &(*norms)[row][head * valueDim],
                               [](double sum) { return static_cast<float>(std::sqrt(sum)); });
      }
      advance(own, given, row, head, sums);
      weigh(own, given.query[row].subspan(keyHeadOf(head) * keyDim, keyDim), sums);
      std::ranges::copy(sums, &result[row][head * valueDim]);
    }
  });
  return result;
}

void DeltaRule::addGradient(const Rows &result, const Inputs &given, int64_t head,
                            Inputs &slopes) const {
  const int64_t size = keyDim * valueDim;
  // The state before each row, and after the last.
  std::vector<double> states((result.count + 1) * size);
  std::vector<double> errors(result.count * valueDim);
  for (int64_t row = 0; row < result.count; ++row) {
    std::copy_n(&states[row * size], size, &states[(row + 1) * size]);
    advance(std::span(states).subspan((row + 1) * size, size), given, row, head,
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
    const std::span key = given.key[row].subspan(keyColumn, keyDim);
    const double pace = given.pace[row][head];
    const double strength = given.strength[row][head];
    const double decay = std::exp(exponentAt(head, pace));
    for (int64_t i = 0; i < keyDim; ++i) {
      double ofQuery = 0;
      for (int64_t j = 0; j < valueDim; ++j) {
        ofState[i * valueDim + j] += double{given.query[row][keyColumn + i]} * ofResult[j];
        ofQuery += after[i * valueDim + j] * ofResult[j];
      }
      slopes.query[row][keyColumn + i] += static_cast<float>(ofQuery);
    }
    weigh(ofState, key, ofChange);
    for (int64_t j = 0; j < valueDim; ++j) {
      slopes.value[row][head * valueDim + j] = static_cast<float>(strength * ofChange[j]);
      slopes.strength[row][head] += static_cast<float>(ofChange[j] * error[j]);
    }
    double ofExponent = 0;
    for (int64_t i = 0; i < keyDim; ++i) {
      double ofKey = 0;
      for (int64_t j = 0; j < valueDim; ++j) {
        double &own = ofState[i * valueDim + j];
        const double decayed = decay * before[i * valueDim + j];
        ofKey += strength * (own * error[j] - decayed * ofChange[j]);
        own -= key[i] * strength * ofChange[j];
        ofExponent += own * decayed;
        own *= decay;
      }
      slopes.key[row][keyColumn + i] += static_cast<float>(ofKey);
    }
    slopes.pace[row][head] = static_cast<float>(ofExponent * rates[head] / (1 + std::exp(-pace)));
  }
}

DeltaRule::Inputs DeltaRule::gradient(const Rows &result, const Inputs &given,
                                      Workers &workers) const {
  Inputs slopes{zerosLike(given.query), zerosLike(given.key), zerosLike(given.value),
                zerosLike(given.pace), zerosLike(given.strength)};
  workers.forEach(keyHeads, [&](int64_t keyHead) {
    for (int64_t head = 0; head < heads; ++head)
      if (keyHeadOf(head) == keyHead)
        addGradient(result, given, head, slopes);
  });
  return slopes;
}

} // namespace ingot::eager
