#pragma once

#include "compiler/format/QuantFormat.h"

namespace ingot {

/// Quantizes rows of finite weights to even levels, symmetric or with a zero point, or to a table.
/// A scale that overflows its type comes back infinite. `ingot diff` holds every export to two
/// promises:
///
/// - each code is the nearest to its weight, given the scale and zero point as they are stored;
/// - a group's RMS error is at most half the widest step of levels that span all of its weights,
///   whose scale is rounded up to a multiple of the unit if there are sub-scales.
QuantizedRows quantize(std::span<const float> weights, int64_t columns, const QuantFormat &format);

} // namespace ingot
