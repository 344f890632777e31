// `llm.convolve` and `llm.delta_rule`. Each keeps all of its inputs, so that it can go back to any
// position.
#pragma once

#include "compiler/eager/Scan.h"

namespace ingot::eager {

class Convolution final : public Scan {
public:
  explicit Convolution(std::vector<float> taps) : taps(std::move(taps)) {}

  Operands gradient(const Rows &slope, const Operands &operands, Workers &workers) const override;
  ExpectedState exchangeState(const Rows &stored) override;

private:
  Rows advance(const Operands &operands, int64_t firstPosition, Rows *bound,
               Workers &workers) override;

  std::vector<float> taps;
  Rows inputs;
};

class DeltaRule final : public Scan {
public:
  enum Operand : uint8_t { Query, Key, Value, Dt, Beta };

  DeltaRule(int64_t keyWidth, int64_t keyDim, int64_t valueWidth, std::vector<float> rates,
            bool isTiled, bool isAdditive = false);

  Operands gradient(const Rows &slope, const Operands &given, Workers &workers) const override;
  ExpectedState exchangeState(const Rows &stored) override;

private:
  Rows advance(const Operands &given, int64_t firstPosition, Rows *bound,
               Workers &workers) override;
  size_t operandLikeResult() const override { return Value; }

  int64_t keyHeadOf(int64_t head) const {
    return isTiled ? head % keyHeads : head / (heads / keyHeads);
  }
  /// The logarithm of a head's decay.
  double exponentAt(int64_t head, double dt) const;
  /// Takes one head's state past one row. `error` gets what the state lacked of the value.
  void passRow(std::span<double> own, const Operands &inputs, int64_t row, int64_t head,
               std::span<double> error) const;
  /// Comes before the state passes the row.
  void boundRow(std::span<const double> own, const Operands &inputs, int64_t row, int64_t head,
                Rows &bound);
  void addGradient(const Rows &result, const Operands &given, int64_t head, Operands &slopes) const;

  int64_t heads;
  int64_t keyHeads;
  int64_t keyDim;
  int64_t valueDim;
  std::vector<float> rates;
  bool isTiled;
  /// The weight of what the state already holds for a key: 1, or 0 in an additive rule.
  double recall;
  /// [head][key column][value column], after the latest row.
  std::vector<double> state;
  /// For each value column of the state: how long its error may be.
  std::vector<double> stateErrors;
  /// All but the queries.
  Operands past = Operands(Beta + 1);
};

} // namespace ingot::eager
