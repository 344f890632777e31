#include "runner/request/CacheScope.h"

#include "runtime/support/Digest.h"

namespace ingot::serve {

uint64_t readCacheScope(Fields &fields, std::string_view client) {
  std::string digests = concat(digestOf(client));
  // OpenAI's `safety_identifier` is the successor of `user`.
  for (const char *name : {"user", "safety_identifier", "cache_salt"})
    digests += concat(" ", digestOf(fields.textOrEmpty(name)));
  return digestOf(digests);
}

} // namespace ingot::serve
