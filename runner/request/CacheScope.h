// Which requests may reuse each other's prompts. One that may can tell what the other has sent.
#pragma once

#include "runner/request/Fields.h"

namespace ingot::serve {

/// Reads the fields that tell end users apart. `client` is what else does: the API key as it was
/// sent, checked or not, since a proxy may hand out keys of its own.
uint64_t readCacheScope(Fields &fields, std::string_view client);

} // namespace ingot::serve
