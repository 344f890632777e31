#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ingot {

/// The whole numbers, separated by white space, in a text file or pipe.
std::vector<int32_t> readIds(const std::string &path);

} // namespace ingot
