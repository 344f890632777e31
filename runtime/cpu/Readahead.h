#pragma once

#include <algorithm>
#include <cstddef>

namespace ingot {

/// Fetches the start of a thread's next run of weights into its cache, while the thread waits.
///
/// In decoding, memory sets the speed, but it stands idle between two matrices: during norms and
/// attention, and while one thread ends a stage. SmolLM2-135M gains 1 to 3% on two cores.
class Readahead {
public:
  /// Fetches a few more lines of these bytes, and returns false if there are none to fetch.
  bool fetchSome(const char *start, size_t bytes) {
    if (start != current) {
      current = start;
      fetched = 0;
    }
    const size_t end = std::min({fetched + BurstBytes, bytes, MostBytes});
    if (fetched >= end)
      return false;
    for (; fetched < end; fetched += LineBytes)
      __builtin_prefetch(start + fetched, 0, /*the second cache*/ 2);
    return true;
  }

private:
  static constexpr size_t LineBytes = 64;
  /// The thread notices new work only between two bursts.
  static constexpr size_t BurstBytes = 2 * LineBytes;
  /// Half of a small second cache.
  static constexpr size_t MostBytes = size_t{256} << 10;

  const char *current = nullptr;
  size_t fetched = 0;
};

} // namespace ingot
