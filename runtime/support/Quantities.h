// Sizes and times, as messages show them.
#pragma once

#include <cstdint>
#include <string>

namespace ingot {

/// Such as "3.4 GB".
std::string describeBytes(uint64_t bytes);

/// Such as ", about 3 min left", if the rest goes at the same rate. Empty unless the work is under
/// way.
std::string describeTimeLeft(double seconds, double done, double left);

} // namespace ingot
