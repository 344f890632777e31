// `llm.convolve` and `llm.delta_rule` for one sequence, and their gradients. Each keeps all of its
// inputs, so that it can go back to any position: the rows of a call are at consecutive positions
// from `firstPosition`, and any later ones are forgotten.
#pragma once

#include "compiler/eager/Ops.h"

namespace ingot::eager {

class Convolution {
public:
  explicit Convolution(std::vector<float> taps) : taps(std::move(taps)) {}

  Rows operator()(const Rows &input, int64_t firstPosition);
  /// The rows that the next position reads, side by side.
  Rows state() const;
  /// For rows that start at position 0.
  Rows gradient(const Rows &result) const;

private:
  std::vector<float> taps;
  Rows inputs;
};

class DeltaRule {
public:
  struct Inputs {
    Rows query;
    Rows key;
    Rows value;
    Rows pace;
    Rows strength;
  };

  DeltaRule(int64_t keyWidth, int64_t keyDim, int64_t valueWidth, std::vector<float> rates,
            bool isTiled);

  Rows operator()(const Inputs &given, int64_t firstPosition, Workers &workers);
  /// For rows that start at position 0.
  Inputs gradient(const Rows &result, const Inputs &given, Workers &workers) const;

  int64_t keyHeadOf(int64_t head) const {
    return isTiled ? head % keyHeads : head / (heads / keyHeads);
  }
  /// The logarithm of a head's decay.
  double exponentAt(int64_t head, double pace) const;

  const int64_t heads;
  const int64_t keyHeads;
  const int64_t keyDim;
  const int64_t valueDim;
  /// [head][key column][value column], after the latest row.
  std::vector<double> state;
  /// If set, each call leaves here the norm of each value column of the state, before each row.
  std::optional<Rows> norms;

private:
  /// Takes one head's state past one row. `error` gets what the state lacked of the value.
  void advance(std::span<double> own, const Inputs &inputs, int64_t row, int64_t head,
               std::span<double> error) const;
  void addGradient(const Rows &result, const Inputs &given, int64_t head, Inputs &slopes) const;

  std::vector<float> rates;
  bool isTiled;
  /// All but the queries.
  Inputs past;
};

} // namespace ingot::eager
