#pragma once

#include "compiler/diff/Report.h"

#include <string_view>

namespace ingot::diff {

/// One HTML page, with no script and no reference to anything outside it.
std::string toHtml(const Report &report, std::string_view exportName);

} // namespace ingot::diff
