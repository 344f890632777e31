#pragma once

#include "runtime/support/Error.h"

namespace ingot::runner {

/// For a matrix of float32, in version 1.0 of the .npy format, whose data start at a multiple of 64
/// bytes.
inline std::string npyHeader(size_t rows, size_t columns) {
  constexpr std::string_view Magic("\x93NUMPY\x01\x00", 8);
  constexpr size_t Total = 128;
  std::string header =
      concat(Magic, static_cast<char>(Total - Magic.size() - 2), '\0',
             "{'descr': '<f4', 'fortran_order': False, 'shape': (", rows, ", ", columns, "), }");
  header.resize(Total - 1, ' ');
  return header + '\n';
}

} // namespace ingot::runner
