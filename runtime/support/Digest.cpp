#include "runtime/support/Digest.h"

// Nothing is then linked, and the runners need no further library.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ingot {

uint64_t digestOf(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

} // namespace ingot
