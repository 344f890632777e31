// Which requests may reuse each other's prompts. One that may can tell what the other has sent.
#pragma once

#include "runner/request/Fields.h"

namespace ingot::serve {

/// Reads the fields that tell end users apart. `key` is the API key as the client sent it, checked
/// or not, since a proxy may hand out keys of its own.
uint64_t readCacheScope(Fields &fields, std::string_view key);

} // namespace ingot::serve
