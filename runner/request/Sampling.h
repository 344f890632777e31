// The fields about sampling and length that the protocols have in common. All throw Refusal.
#pragma once

#include "runner/request/Fields.h"

namespace ingot::serve {

/// The checkpoint's advice replaces the `defaults`, one of INGOT_DEFAULTS_*, and the request's
/// fields replace both.
IngotRequestOptions readSampling(Fields &fields, const IngotModel &model, uint32_t defaults);

std::vector<std::string> readStops(Fields &fields, const std::string &key);

/// As in llama.cpp, -1 is no limit.
std::optional<uint32_t> readTokenLimit(Fields &fields, const std::string &key, int64_t least = 1);

} // namespace ingot::serve
