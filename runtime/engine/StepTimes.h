#pragma once

#include <cstddef>

namespace ingot {

/// Learns how long a step of some rows takes.
///
/// The first few rows ride along on the reading of the weights, and then arithmetic takes over. So
/// a step takes a smooth maximum of a fixed time and a time for each row. A Kalman filter follows
/// the logarithms of the two numbers: the level, which drifts with the context and the machine's
/// load, and the share of a row, which hardly does.
class StepTimes {
public:
  bool isMeasured() const { return measured; }
  /// Until it is measured, this is in some unit of its own.
  double seconds(size_t rows) const;
  void record(size_t rows, double taken);

private:
  bool measured = false;
  double level = 0;
  /// A fifth, as for four bits on common CPUs.
  double rowShare = -1.6;
  double levelVariance = 1e4;
  double shareVariance = 0.5;
  double covariance = 0;
};

} // namespace ingot
