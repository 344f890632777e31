#pragma once

#include "compiler/eager/Ops.h"

namespace ingot::calibration {

/// What errors in one matrix cost. If row r is off by the vector e, the text's summed KL divergence
/// grows by about `rowShare(r) * e^T H e / 2`.
///
/// H sums `x x^T` over the matrix's inputs x. Tokens count by the gradient of their outputs: an
/// attention sink has huge inputs and hardly feels an error, and would otherwise decide everything.
class Sensitivity {
public:
  Sensitivity(int64_t rows, int64_t columns);

  /// `slopes` are the gradients of a linear's results for these inputs.
  void addLinear(const eager::Rows &inputs, const eager::Rows &slopes, eager::Workers &workers);
  /// A lookup is a linear turned round: an error in a row meets that token's gradient.
  void addLookup(eager::Integers ids, const eager::Rows &slopes, eager::Workers &workers);

  /// H, scaled to a mean of 1 on its diagonal. With nothing known, that is the identity.
  float at(int64_t i, int64_t j) const {
    if (trace == 0)
      return i == j ? 1 : 0;
    return static_cast<float>(products[std::min(i, j) * columns + std::max(i, j)] *
                              (columns / trace));
  }
  /// What `at` must be multiplied by to give H.
  double unit() const { return total / columns; }
  bool isFinite() const;
  /// So many rows, each standing for an equal share of the cost.
  std::vector<int64_t> typicalRows(int64_t count) const;

  const int64_t columns;
  int64_t samples = 0;

private:
  /// Each row of `vectors` costs its energy times that of `energies`.
  void add(eager::Rows vectors, std::span<const double> energies, eager::Workers &workers);

  std::vector<float> products; ///< The upper triangle of [columns][columns].
  double trace = 0;
  std::vector<double> rowCosts;
  double total = 0;
};

} // namespace ingot::calibration
