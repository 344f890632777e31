#include "runtime/support/Quantities.h"

#include "runtime/support/Error.h"

#include <cmath>
#include <iomanip>

namespace ingot {

std::string describeBytes(uint64_t bytes) {
  const double megabytes = static_cast<double>(bytes) / 1e6;
  const bool isLarge = megabytes >= 1000;
  return concat(std::fixed, std::setprecision(1), isLarge ? megabytes / 1000 : megabytes,
                isLarge ? " GB" : " MB");
}

std::string describeTimeLeft(double seconds, double done, double left) {
  // Until a fiftieth is done, the time is mostly that of setting up.
  if (left <= 0 || done < (done + left) / 50)
    return "";
  const double rest = seconds * left / done;
  return rest < 100 ? concat(", about ", std::ceil(rest), " s left")
                    : concat(", about ", std::round(rest / 60), " min left");
}

} // namespace ingot
