#pragma once

#include "runtime/include/ingot.h"
#include "runtime/include/ingot_abi.h"
#include "runtime/support/Error.h"

namespace ingot::runner {

/// What every program prints for `--version`.
inline std::string versionLine(std::string_view program) {
  return concat(program, " ", ingot_version(), ", model format and ABI version ",
                INGOT_FORMAT_VERSION);
}

} // namespace ingot::runner
