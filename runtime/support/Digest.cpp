#include "runtime/support/Digest.h"

// Nothing is then linked, and the runners need no further library.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ingot {

uint64_t digestOf(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

WideDigest wideDigestOf(std::string_view bytes, uint64_t seed) {
  const XXH128_hash_t digest = XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed);
  return {digest.low64, digest.high64};
}

} // namespace ingot
