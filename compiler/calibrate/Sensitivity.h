#pragma once

#include "compiler/eager/Ops.h"

namespace ingot::calibration {

/// What errors in one matrix cost, from the gradient of the logits on a short text. If a row that
/// is typical of the cost is off by e, and all others alike, the text's summed KL divergence grows
/// by about the sum of `(e . v)^2 / 2` over some vectors v, one for each token and reader.
class Sensitivity {
public:
  /// As many rows as a panel has stand for all.
  static constexpr int64_t TypicalRows = 32;

  class Builder {
  public:
    Builder(int64_t rows, int64_t columns) : rowCosts(rows), lookupEnergies(columns) {}

    /// `slopes` are the gradients of a linear's results for these inputs, or of one expert's.
    void addLinear(const eager::Rows &inputs, const eager::Rows &slopes, int64_t expert = 0);
    /// A lookup is a linear turned round: an error in a row meets that token's gradient.
    void addLookup(eager::Integers ids, const eager::Rows &slopes);

    bool isFinite() const;
    std::string serialize() const;

  private:
    void addVector(std::span<const float> vector, double energy, int64_t expert);

    std::vector<uint16_t> vectors; ///< bf16
    std::vector<int32_t> vectorExperts;
    std::vector<double> rowCosts;
    int64_t expertRows = std::ssize(rowCosts);
    std::vector<float> lookupEnergies;
  };

  /// Takes what `serialize` gave from the front of `bytes`, which must outlive this object.
  Sensitivity(std::string_view &bytes, int64_t columns);

  /// The growth of the summed KL divergence, for these errors of the typical rows.
  double costOf(const eager::Rows &errors) const;

  /// Each stands for an equal share of the cost.
  std::span<const int32_t> typicalRows;
  /// What an error in each column costs through lookups, and their share of all the cost.
  std::span<const float> lookupEnergies;
  float lookupShare;

private:
  /// A row meets only its own expert's vectors, and stands for that expert's share of the cost.
  std::span<const int32_t> rowExperts;
  std::span<const float> expertShares;
  std::span<const int32_t> vectorExperts;
  std::span<const uint16_t> vectors;
};

} // namespace ingot::calibration
