// A prompt's part of the cache, as a file:
//
//     "IngotKV1" | identity | number of tokens | tokens | pages | recurrent state | checksum
#pragma once

#include "runtime/cache/KvCache.h"

#include <filesystem>

namespace ingot {

class PromptFile {
public:
  /// `identity` tells apart all models whose caches may differ by a bit.
  PromptFile(std::filesystem::path given, uint64_t identity, Backend &model, KvCache &cache);

  void save(std::span<const int32_t> prompt) const;
  /// Returns the number of tokens. A failure adds nothing to the cache.
  size_t load() const;

private:
  std::vector<std::span<char>> memoryOf(const KvCache::Contents &contents) const;

  std::filesystem::path path;
  uint64_t identity;
  ModelShape shape;
  HostCache memory;
  KvCache &cache;
};

} // namespace ingot
